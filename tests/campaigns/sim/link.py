"""One client's `Remote` and `Store`: a private repository, and an unreliable way to the origin.

A client knows only the commits that it has fetched or made. Asking about any other is damage, as it is with git.
"""

from itertools import starmap
from typing import NamedTuple

from sluice_core.base.names import DEFAULT_PREFIX, records_name
from sluice_core.model import facts
from sluice_core.model.envelope import read_arrival
from sluiced.git.protocol import Fetched, Unknown, Won
from sluiced.records.protocol import Stored
from sluiced.system.errors import Damaged, Unreachable
from tests.campaigns.sim.ci import PREFIX

_COMMITS_READ = {
    facts.TreeOf: lambda query: [query.commit],
    facts.Contains: lambda query: [query.commit],
    facts.Describe: lambda query: [query.commit],
    facts.Diverge: lambda query: [query.head, query.tip],
    facts.Added: lambda query: [query.commit, *filter(None, [query.since])],
    facts.Marks: lambda query: [query.tip],
    facts.Form: lambda query: [query.base, *_commits_of(query.parts)],
    facts.Merging: lambda query: [query.onto, *_commits_of([query.part])],
    facts.Build: lambda query: [query.base, *_commits_of(entry.part for entry in query.entries)],
}


def _commits_of(parts):
    return [commit for part in parts for commit in (part.head, part.repair) if commit]


class Writer(NamedTuple):
    """Who decided on a version of the records, at what true time, and which tip its last fetch had shown."""

    name: str
    time: float
    tip: str | None


class Link:
    prefix = DEFAULT_PREFIX

    def __init__(self, world, name, effect=lambda what: None):
        self._world, self._name, self._effect = world, name, effect
        self._git, self._origin = world.project.git, world.origin
        self.key = None  # What it signs commits with.
        self.cut = False
        self.damaged = self.drops_lists = False
        self.offered = {}  # The logs that wait for a push to ride on, by host and name.
        self.wipe()

    def wipe(self):
        self._objects = 0  # A mask of the model's commits.
        self._records, self._cards, self._arrivals, self.tips = {}, {}, {}, {}

    def fetch(self):
        world, origin = self._world, self._origin
        self._effect("fetch")
        began = world.loop.now
        world.pushes["fetches"] += 1
        world.loop.sleep(world.vary(world.setup.fetch_s) / 2)
        if self.cut:
            raise Unreachable("unreachable", "no route to the remote")
        if self.damaged:
            raise Damaged("damaged", "an object is corrupt")
        branches = list(origin.branches.values())
        reads = {
            "tips": lambda: {branch.name: branch.tip for branch in branches},
            "sources": lambda: (
                {name: head for branch in branches for name, head in branch.sources.items()} | origin.topics
            ),
            "pins": lambda: {branch.name: sorted(branch.pins.items()) for branch in branches if branch.pins},
            **({"ci": lambda: dict(world.ci.branches)} if world.forge else {}),
            **({"repairs": origin.repair_refs} if "policy.repairs" in world.project.settings else {}),
            "cards": lambda: dict(origin.cards),
            "records": lambda: [(branch.name, branch.records, branch.carried) for branch in branches],
        }
        torn, seen = world.strikes("torn fetch"), {}
        for name in world.rng.sample(list(reads), len(reads)) if torn else reads:
            seen[name] = reads[name]()
            if torn:
                world.loop.sleep(world.rng.random() * 2 * world.setup.push_s)
        world.longest_fetch_s = max(world.longest_fetch_s, world.loop.now - began)
        world.loop.sleep(world.vary(world.setup.fetch_s) / 2)
        self._records = {records_name(name): stored for name, stored, _ in seen["records"] if stored}
        self._cards, self.tips, tips = seen["cards"], seen["tips"], seen["tips"] | seen["sources"]
        self._take(*tips.values(), *(carried for _, _, carried in seen["records"]))
        self._take(*(pin for pins in seen["pins"].values() for _, pin in pins))
        self._take(*seen.get("ci", {}).values(), *seen.get("repairs", {}).values())
        arrivals = {name: tuple(starmap(self._arrival, pins)) for name, pins in seen["pins"].items()}
        return Fetched(tips, arrivals, seen.get("ci", {}), seen.get("repairs", {}))

    def answer(self, query):
        if (read := _COMMITS_READ.get(type(query))) and not all(map(self.has, read(query))):
            raise Damaged("damaged", f"a commit is missing for {type(query).__name__}")
        if isinstance(query, facts.IsAtHand):
            return self.has(query.commit)
        if isinstance(query, facts.Build) and self.key:
            answer = self._git.build(query, self.key.sign_commit)
        else:
            answer = self._git.answer(query)
        if isinstance(answer, facts.Formed | facts.Built | facts.Merge):
            self._take(answer.commit)
        elif isinstance(query, facts.CiCommit | facts.OfferCommit):
            self._take(answer)
        return answer

    def take_repair(self, work, change):
        """As a place does with a repair's checkout: its result, or why there is none."""
        if not isinstance(result := self._git.repaired(work, change), str):
            self._take(result.commit)
        return result

    def has(self, oid):
        commit = self._git.commits.get(oid)
        return commit is not None and bool(self._objects >> commit.bit & 1)

    def move(self, branch, old, new):
        target = self._origin.branches[branch]
        return self._push("branch", lambda: target.move(self._name, old, new), ambush=target)

    def swap(self, ref, old, new):
        name = ref.removeprefix("refs/heads/")
        if name.startswith(PREFIX):
            return self._push("trial", lambda: self._world.ci.create(name, new))
        ambush = self._world.main if new else None
        return self._push("topic", lambda: self._origin.swap_topic(self._name, name, old, new), ambush)

    def fetch_commit(self, name):
        self._effect("fetch")
        self._take(None if self.cut else self._world.forge.served.get(name))

    def delete(self, refs):
        if trials := [name for ref in refs if (name := ref.removeprefix("refs/heads/")).startswith(PREFIX)]:
            return self._push("trial's deletion", lambda: self._world.ci.delete(trials))
        updates = {ref: (pin, None) for ref, pin in refs.items()}
        return self._swap_pins("delete", updates)

    def create(self, refs):
        updates = {ref: (None, pin) for ref, pin in refs.items()}
        return self._swap_pins("create", updates)

    def keep(self, group, oids):
        """Nothing is pruned here."""

    def read_kept(self):
        self._effect("fetch")
        if self.cut:
            raise Unreachable("unreachable", "no route to the remote")
        version, kept = self._origin.kept
        self._take(*(one.head for one in kept.heads if one.holder == "shared ref"))
        return version, kept

    def write_kept(self, version, kept):
        return self._push("kept heads", lambda: self._origin.swap_kept(version, kept))

    def repair(self):
        if self.damaged:
            self.damaged = False
            self.wipe()

    def refresh(self):
        """The fetch has brought the records and the cards."""

    def names(self):
        return list(self._records)

    def read(self, name):
        return self._records.get(name)

    def write(self, name, version, change):
        files = self._records[name].files if name in self._records else {}
        branch = self._origin.by_records_name(name)
        writer = Writer(self._name, self._world.time(), self.tips.get(branch.name))
        written = self._push("records", self._with_riders(lambda: branch.write(writer, version, files, change)))
        if isinstance(written, Won):
            kept = {path: data for path, data in {**files, **change.files}.items() if data is not None}
            self._records[name] = Stored(written.version, kept)
        return written

    def cards(self):
        return dict(self._cards)

    def write_card(self, card):
        old = self._cards.get(card.host)
        written = self._push("card", self._with_riders(lambda: self._origin.swap_card(old, card)))
        if isinstance(written, Won):
            self._cards[card.host] = card
        return written

    def offer_log(self, host, run, log):
        if not self.drops_lists:
            self.offered[host, run] = log

    def read_log(self, host, run):
        if self.cut:
            raise Unreachable("unreachable", "no route to the remote")
        return self._origin.read_log(host, run)

    def write_log(self, host, run, log):
        return self._push("log", lambda: self._origin.keep_log(host, run, log))

    def _with_riders(self, land):
        """They are taken even if the lease is lost, since no push is atomic."""
        riders = dict(self.offered)

        def land_all():
            self._origin.logs |= riders
            self.offered = {name: log for name, log in self.offered.items() if name not in riders}
            return land()

        return land_all

    def _swap_pins(self, kind, updates):
        (branch,) = {self._origin.by_ref(ref) for ref in updates}
        return self._push(kind, lambda: branch.swap_pins(self._name, updates))

    def _push(self, kind, land, ambush=None):
        self._effect(f"push of {kind}")
        written = self._send(kind, land, ambush)
        self._world.pushes[f"{kind} {type(written).__name__.lower()}"] += 1
        self._effect(f"answer to the push of {kind}")
        return written

    def _send(self, kind, land, ambush):
        world = self._world
        world.last_push_at = world.loop.now
        if ambush and world.strikes("ambush", self._name):
            world.ambush(ambush)
        world.loop.sleep(world.vary(world.setup.push_s) / 2)
        if self.cut or world.strikes("push is dropped", self._name, kind):
            return Unknown("the connection was cut")
        if world.strikes("push lands late", self._name, kind, boost=4 if kind == "branch" else 1):
            world.in_flight(world.rng.random() ** 2 * 2 * world.setup.pace.lease_s, land)
            return Unknown("timed out")
        written = land()
        world.loop.sleep(world.vary(world.setup.push_s) / 2)
        if isinstance(written, Won) and world.strikes("push lands and reports failure", self._name, kind):
            return Unknown("the connection was cut")
        return written

    def _take(self, *commits):
        for oid in filter(None, commits):
            self._objects |= self._git.commits[oid].history

    def _arrival(self, ref, pin):
        if (ref, pin) not in self._arrivals:
            self._arrivals[ref, pin] = read_arrival(ref, self._git.describe(pin))
        return self._arrivals[ref, pin]
