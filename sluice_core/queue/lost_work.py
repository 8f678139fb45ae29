"""Work that a force push took off the branch, as for a password in it, must not come back as part of another head.

A commit is *lost* if `commit_log` has it, and the branch now has neither it nor a landing of it. So is a copy of one,
as a rebase makes. A head that has such a commit is refused, unless a submission that has it too asks for it:

- by naming in `--including` the submission that landed it; or
- by having as its head a lost commit of that same landing, or for a direct push, of any direct push. A head that is
  a copy asks only for copies, and no head asks for a landing that the branch still has as rewritten.

If the one that asks is still waiting, the head lands after it. If it has been rejected since the last force push, a fix
may go on top.
"""

from collections.abc import Collection, Container, Iterator
from itertools import chain, takewhile

from msgspec import Struct

from sluice_core.base.limits import MAX_AFTER
from sluice_core.base.text import short
from sluice_core.model import changes
from sluice_core.model.facts import Added, Contains, Describe, Facts, IsAtHand, Own
from sluice_core.model.history import NotedCommit
from sluice_core.model.outcomes import Refused
from sluice_core.model.ownership import with_ancestors
from sluice_core.model.records import Records
from sluice_core.model.submissions import Submission
from sluice_core.queue import commit_log, lookup
from sluice_core.queue.naming import name_others


class Carried(Struct, frozen=True):
    """The lost work in a head."""

    unwanted: dict[str, list[NotedCommit]] = {}  # Its commits that nobody asks for, oldest first, with what each is.
    heirs: dict[str, str] = {}  # The waiting submissions that ask for the others, each with the newest of those.
    rebase_from: tuple[str, ...] = ()  # What a rebase must leave behind. Nothing, if more would go than is lost.


def carried(records: Records, ask: Facts, tip: str, submission: Submission, missing: Container[str] = ()) -> Carried:
    """`missing` are the waiting submissions whose head may not be looked at."""
    own = ask(Own(submission.head, tip))
    if not own.commits or not (records.position.forced_in or (len(own.commits) > 1 and _rewound(records, own.commits))):
        return Carried()
    commits, search = ask(Added(submission.head, tip)), _Search(records, ask, tip, own.commits)
    lost = {commit: found for commit in commits if (found := search.originals(commit, is_own=commit in own.commits))}
    if not lost:
        return Carried()
    unwanted, heirs = dict(lost), {}
    for asker in chain([submission], _others(records, ask, submission, missing)):
        for commit in search.asked_for(asker, unwanted):
            del unwanted[commit]
            if asker is not submission and asker.waiting and not ask(Contains(asker.head, submission.head)):
                heirs[asker.id] = commit
    left = with_ancestors(commits, unwanted)
    copies = [commit for commit, found in unwanted.items() if found[0].commit != commit]
    drops_other_work = any(one in own.commits and one not in lost for one in with_ancestors(commits, copies))
    if not unwanted or submission.head in unwanted or drops_other_work:
        return Carried(unwanted, heirs)
    newest = left - {parent for commit in left for parent in commits[commit]}
    start = [commit for commit in unwanted if commit in newest]
    start += [base for base in own.bases if not any(ask(Contains(commit, base)) for commit in start)]
    return Carried(unwanted, heirs, tuple(start))


def is_among(records: Records, ask: Facts, tip: str, commits: Collection[str]) -> bool:
    """Whether any of these very commits is lost, asked for or not."""
    if not records.position.forced_in and not _rewound(records, commits):
        return False
    search = _Search(records, ask, tip, commits)
    return any(search.originals(commit, is_own=False) for commit in commits)


def refusal(records: Records, lost: Carried) -> Refused | None:
    if not lost.unwanted:
        return None
    commit, (original, *_) = list(lost.unwanted.items())[-1]
    ids = list(dict.fromkeys(found[-1].id for found in lost.unwanted.values() if found[-1].id))[-MAX_AFTER:]
    what = short(commit) if original.commit == commit else f"{short(commit)}, a copy of {short(original.commit)}"
    why = f"it is built on {what}, which a force push took off {records.branch}"
    if not lost.rebase_from:
        why += "; git rebase -i can drop that"
    if not original.id:
        why += "; if that work is meant to land, submit that commit first"
    else:
        how = f"submit with --including {','.join(ids)}"
        why += f"; only if the work of {name_others(records, ids)} is meant to come back as it was, {how}"
    rewound = tuple(id for id in ids if lost.rebase_from and lookup.state_of(records, id) == "undone")
    return Refused(reason=why, carries=rewound, rebase_from=lost.rebase_from)


class _Search:
    def __init__(self, records: Records, ask: Facts, tip: str, commits: Collection[str]) -> None:
        self._records, self._ask, self._tip = records, ask, tip
        self._log, self._rewound = commit_log.read(records), _rewound(records, commits)

    def originals(self, commit: str, *, is_own: bool) -> list[NotedCommit]:
        """The notes by which a commit is lost: its own, or else those of what it is a copy of."""
        if noted := self._noted(commit):
            return [] if self._ask(Contains(self._tip, commit)) or any(map(self._stands, noted)) else noted
        versions = self._versions(commit) if is_own and len(self._ask(Describe(commit)).parents) == 1 else []
        lost = [one for one in versions if not self._stands(one)]
        # If the branch has it rewritten, a rebase replays just what the rewrite took out.
        return lost if len(lost) < len(versions) else [one for one in lost if self._may_be_copied(one.commit, commit)]

    def asked_for(self, asker: Submission, lost: dict[str, list[NotedCommit]]) -> list[str]:
        if not lost:
            return []
        exact = self._noted(asker.head)
        sent = {one.id for one in exact or self._versions(asker.head) if not self._stands(one)}
        sent = {id for id in sent if not id or lookup.state_of(self._records, id) != "landed"}

        def asks_for(commit: str, one: NotedCommit) -> bool:
            is_named = one.id in asker.request.including or (one.id in sent and bool(exact or one.commit != commit))
            return is_named and any(self._ask(Contains(asker.head, each)) for each in (commit, one.commit))

        return [commit for commit, found in lost.items() if any(asks_for(commit, one) for one in found)]

    def _noted(self, commit: str) -> list[NotedCommit]:
        return [*self._rewound.get(commit, ()), *self._log.by_commit.get(commit, ())]

    def _versions(self, commit: str) -> list[NotedCommit]:
        return self._log.by_stamp.get(commit_log.stamp(self._ask, commit), [])

    def _stands(self, noted: NotedCommit) -> bool:
        return self._ask(Contains(self._tip, noted.landing or noted.commit))

    def _may_be_copied(self, original: str, commit: str) -> bool:
        """Only a host that has the original can see that an amend has taken something out of it."""
        ask = self._ask
        if not ask(IsAtHand(original)) or not (parents := ask(Describe(original)).parents):
            return True
        return changes.is_made_again(ask, parents[0], [original], ask(Describe(commit)).parents[0], commit)


def _rewound(records: Records, commits: Collection[str]) -> dict[str, list[NotedCommit]]:
    """Outcomes reach further back than the log."""
    found = lookup.by_commit(records, commits)
    notes = {
        commit: [NotedCommit(commit, "", one.id, one.work.commit) for one in same if one.is_rewound and one.work]
        for commit, same in found.items()
    }
    return {commit: noted for commit, noted in notes.items() if noted}


def _others(records: Records, ask: Facts, submission: Submission, missing: Container[str]) -> Iterator[Submission]:
    """Those that may ask for lost work. What was rejected before the force push did not know that it was."""
    since = takewhile(lambda one: one.outcome.given_in >= records.position.forced_in, lookup.latest_finished(records))
    rejected = (one for one in since if one.state in ("failed", "conflict") and not one.is_head_dropped)
    for other in chain(rejected if records.position.forced_in else (), lookup.waiting(records)):
        if other.id != submission.id and other.id not in missing and not other.undoes and ask(IsAtHand(other.head)):
            yield other
