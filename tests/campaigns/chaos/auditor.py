"""The auditor. It judges from the remote's reflog and objects, the checks' own lines and what submitters were told.

Each rule yields the ways in which its promise was broken.
"""

import functools
import itertools
import json
from collections import Counter, defaultdict
from dataclasses import dataclass, field
from pathlib import Path

import pygit2

from tests.support.repos import WAITING
from tests.support.witness import Sighting, digest_of

BRANCH, RECORDS = "refs/heads/main", "refs/sluice/records/main"


@dataclass
class Offer:
    """An acknowledged submission."""

    head: str
    marker: str  # A file that nothing else adds.
    files: dict[str, str]
    id: str | None = None  # Plain `git push` is told none.
    may_end: tuple[str, ...] = ()  # The outcomes other than `landed` that its submitter gave cause for.
    overwritten: bool = False  # Its submitter pushed over its ref, perhaps before any peer had seen it.


@dataclass
class Evidence:
    remote: Path
    pushed: set[str]  # Tips that went past the queue.
    sightings: list[Sighting]
    offers: list[Offer]
    told: list[tuple[str, str]]
    final: list[dict]  # What `status` says at the end, with no daemon running.
    heads: dict[str, str] = field(default_factory=dict)  # Of each id that `status` has listed.
    repeated: list[str] = field(default_factory=list)  # What a new peer with an empty disk then did.
    unrest: list[str] = field(default_factory=list)  # What was written at rest, or left running.


class Auditor:
    def __init__(self, evidence):
        self.evidence, self.git = evidence, pygit2.Repository(str(evidence.remote))
        self.tips = self.history(BRANCH)
        self.passed = {sighting.digest for sighting in evidence.sightings if sighting.event == "passed"}
        self.files = functools.cache(self._files)
        self.by_head = defaultdict(list)
        for each in evidence.final:
            self.by_head[each["head"]].append(each)

    def verdicts(self):
        """The breaches of each promise, by its name."""
        rules = {
            "1 tested as it lands": self._tested,
            "2 forward only": self._forward,
            "3 nothing lost, nothing twice": self._once,
            "4 outcomes are true": self._true,
            "5 blame needs evidence": self._blame,
            "6 one writer per version": self._one_writer,
            "7 the records are enough": lambda: self.evidence.repeated,
            "8 it ends": self._ends,
        }
        return {name: list(rule()) for name, rule in rules.items()}

    @property
    def repaired(self):
        return self._trailers("Sluice-Repair").total()

    def history(self, ref):
        """Each value that a ref has had. Git logs a move first, so a killed server may log one that it never made."""
        moves = [line.split()[:2] for line in (self.evidence.remote / "logs" / ref).read_bytes().splitlines()]
        values = [old.decode() for old, _ in moves if old.strip(b"0")] + [str(self.git.references[ref].target)]
        return [value for value, _ in itertools.groupby(values)]

    def _tested(self):
        for before, tip in itertools.pairwise(self.tips):
            changed = self.git[tip].tree_id != self.git[before].tree_id
            if changed and tip not in self.evidence.pushed and self._digest(tip) not in self.passed:
                yield f"{tip} landed, but no check passed on its files"

    def _forward(self):
        for before, tip in itertools.pairwise(self.tips):
            if not self.git.descendant_of(tip, before):
                yield f"{tip} drops commits of {before}"

    def _once(self):
        for offer in self.evidence.offers:
            ids = [each["id"] for each in self.by_head[offer.head]]
            if (offer.id and offer.id not in ids) or not (ids or offer.overwritten):
                yield f"{offer.marker} was acknowledged, and is lost"
        for name in ("Sluice-Submission", "Sluice-Head"):
            yield from (f"{value} landed {times} times" for value, times in self._trailers(name).items() if times > 1)
        final = {each["id"]: each["state"] for each in self.evidence.final}
        unseen = {offer.head for offer in self.evidence.offers if offer.overwritten and not self.by_head[offer.head]}
        for id, state in sorted(set(self.evidence.told)):
            if state == "queued" and self.evidence.heads.get(id) in unseen:
                continue  # `status` lists a ref at once, and its submitter pushed over it before any peer came.
            if id not in final or state not in (*WAITING, final[id]):
                yield f"{id} was {state}, and then {final.get(id, 'unknown')}"

    def _true(self):
        named, files = self._trailers("Sluice-Submission"), self.files(self.tips[-1])
        for each in self.evidence.final:
            if (each["state"] == "landed") != (each["id"] in named):
                yield f"{each['id']} is {each['state']}, but the branch's trailers say otherwise"
        for offer in self.evidence.offers:
            states = [each["state"] for each in self.by_head[offer.head]]
            if ("landed" in states) != (offer.marker in files):
                yield f"{offer.marker} is {states}, but the branch's files say otherwise"
            # A command that could not tell whether its push arrived was run again, and may have made a second one.
            allowed = {"landed", *WAITING, *offer.may_end, *(("empty", "replaced") if len(states) > 1 else ())}
            if not allowed.issuperset(states):
                yield f"{offer.marker} is {states} without cause: {self.by_head[offer.head][-1].get('reason')}"
        yield from self._repaired(files)

    def _repaired(self, files):
        """A log has the lines of those that landed, each once, and no others. No repair has left anything else."""
        owed = defaultdict(list)
        for offer in self.evidence.offers:
            if any(each["state"] == "landed" for each in self.by_head[offer.head]):
                for path, text in offer.files.items():
                    owed[path] += text.split()
        for path in sorted(path for path in {*owed, *files} if path.startswith(("log/", "stray"))):
            if (lines := sorted(files.get(path, b"").decode().split())) != sorted(owed[path]):
                yield f"{path} has {lines}, and those that landed wrote {owed[path]}"
        said = sum(bool(each.get("repairs")) for each in self.evidence.final if each["state"] == "landed")
        if said != self.repaired:
            yield f"{said} are said to have landed as repaired, and the branch's trailers name {self.repaired}"

    def _blame(self):
        for offer in self.evidence.offers:
            failed = any(each["state"] == "failed" for each in self.by_head[offer.head])
            if failed and not any(self._convicts(tip, offer) for tip in self.tips):
                yield f"{offer.marker} was blamed without a passing tip on which it alone fails"

    def _convicts(self, tip, offer):
        """Two hosts failed the tip plus this offer, or one did and then passed the tip."""
        alone, together, accusers = self._digest(tip), self._digest(tip, offer.files), set()
        for each in self.evidence.sightings if alone in self.passed else ():
            if (each.event, each.digest) == ("failed", together):
                accusers.add(each.host)
            if len(accusers) > 1 or ((each.event, each.digest) == ("passed", alone) and each.host in accusers):
                return True
        return False

    def _one_writer(self):
        versions = [json.loads(self.git[oid].tree["records.json"].data) for oid in self.history(RECORDS)]
        for before, after in itertools.pairwise(
            (version.get("epoch", 0), version.get("seq", 0)) for version in versions
        ):
            if after != (before[0], before[1] + 1):
                yield f"version {after} of the records replaced {before}"

    def _ends(self):
        yield from (f"{each['id']} is still waiting" for each in self.evidence.final if each["state"] in WAITING)
        passing = ("refs/sluice/for/", "refs/sluice/repairs/")
        yield from (f"{ref} was left behind" for ref in self.git.references if ref.startswith(passing))
        yield from self.evidence.unrest

    def _trailers(self, name):
        line = self.git.walk(self.tips[-1])
        line.simplify_first_parent()
        rows = (row.partition(": ") for commit in line for row in commit.message.splitlines())
        return Counter(value for key, _, value in rows if key == name)

    def _digest(self, commit, more=None):
        files = self.files(commit) | {path: text.encode() for path, text in (more or {}).items()}
        return digest_of([(path, False, content) for path, content in files.items()])

    def _files(self, commit):
        index = pygit2.Index()
        index.read_tree(self.git[commit].tree)
        return {entry.path: self.git[entry.id].data for entry in index}
