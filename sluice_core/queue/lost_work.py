"""Work that a force push took off the branch, as for a password in it, must not come back as part of another head.

A commit is *lost* if `commit_log` has it, and the branch now has neither it nor a landing of it. So is a copy of one,
as a rebase makes, unless a version that the branch has makes all of that copy's change. A head that has such a commit
is refused, unless a submission that has it too asks for it:

- by naming in `--including` that commit, or the submission that landed it; or
- by having as its head that commit, or another of the same landing. A head that is a copy asks only for copies, and no
  head asks for an undo, or for what the branch still has as rewritten.

If the one that asks is still waiting, the head lands after it. If it has been rejected since the last force push, a fix
may go on top.
"""

from collections.abc import Collection, Container, Iterator
from itertools import chain, takewhile

from msgspec import Struct

from sluice_core.base.limits import HASH_CHARS, MAX_AFTER
from sluice_core.base.text import one_line, short, some
from sluice_core.model import changes
from sluice_core.model.facts import Added, Contains, Describe, Facts, IsAtHand, Own
from sluice_core.model.history import NotedCommit
from sluice_core.model.messages import subject_of
from sluice_core.model.outcomes import Refused
from sluice_core.model.ownership import with_ancestors
from sluice_core.model.records import Records
from sluice_core.model.submissions import Submission
from sluice_core.queue import commit_log, lookup

_SHORTEST_NAME = 7
_MOST_NAMED, _SUBJECT_CHARS = 6, 40  # So many fit in a reason.


class Carried(Struct, frozen=True):
    """The lost work in a head."""

    unwanted: dict[str, list[NotedCommit]] = {}  # Its commits that nobody asks for, oldest first, with what each is.
    heirs: dict[str, str] = {}  # The waiting submissions that ask for the others, each with the newest of those.
    rebase_from: tuple[str, ...] = ()  # What a rebase must leave behind. Nothing, if more would go than is lost.
    kept: frozenset[str] = frozenset()  # The unwanted commits that it replays: undone work that no rewrite has altered.


def carried(records: Records, ask: Facts, tip: str, submission: Submission, missing: Container[str] = ()) -> Carried:
    """`missing` are the waiting submissions whose head may not be looked at."""
    own = ask(Own(submission.head, tip))
    if not own.commits or not (records.position.forced_in or (len(own.commits) > 1 and _rewound(records, own.commits))):
        return Carried()
    commits = ask(Added(submission.head, tip))
    search = _Search(records, ask, tip, own.commits, absent=commits)
    lost = {commit: found for commit in commits if (found := search.originals(commit, is_own=commit in own.commits))}
    if not lost:
        return Carried()
    unwanted, heirs, wanted = dict(lost), {}, set()
    for asker in chain([submission], _others(records, ask, submission, missing)):
        for commit in search.asked_for(asker, unwanted):
            del unwanted[commit]
            if asker is not submission and asker.waiting and not ask(Contains(asker.head, submission.head)):
                heirs[asker.id] = commit
            else:
                wanted.add(commit)
    if not unwanted:
        return Carried(unwanted, heirs)
    left = with_ancestors(commits, (one for one, found in unwanted.items() if not search.may_be_replayed(one, found)))
    under_copies = with_ancestors(commits, (one for one, found in unwanted.items() if found[0].commit != one))
    others = (one for one in left & under_copies if one in own.commits and one not in lost)
    if submission.head in left or wanted & left or any(others):
        return Carried(unwanted, heirs)
    newest = left - {parent for commit in left for parent in commits[commit]}
    start = [commit for commit in unwanted if commit in newest]
    start += [base for base in own.bases if not any(ask(Contains(commit, base)) for commit in start)]
    return Carried(unwanted, heirs, tuple(start), frozenset(unwanted.keys() - left))


def is_among(records: Records, ask: Facts, tip: str, commits: Collection[str]) -> bool:
    """Whether any of these very commits is lost, asked for or not."""
    if not records.position.forced_in and not _rewound(records, commits):
        return False
    search = _Search(records, ask, tip, commits)
    return any(search.originals(commit, is_own=False) for commit in commits)


def refusal(records: Records, ask: Facts, submission: Submission, lost: Carried) -> Refused | None:
    """It advises `--including` only for what it names, so whatever else is lost leads to another refusal."""
    if not lost.unwanted:
        return None
    works = {found[-1].id or commit[:HASH_CHARS]: commit for commit, found in lost.unwanted.items()}
    named, given = list(works)[:_MOST_NAMED], submission.request.including
    what = ", ".join(_describe(records, ask, works[name], lost.unwanted[works[name]][-1]) for name in named)
    what += f" and {len(works) - len(named)} more" * (len(works) > len(named))
    why = f"it is built on {what}, which a force push took off {records.branch}"
    ids = dict.fromkeys(found[-1].id for commit, found in lost.unwanted.items() if commit not in lost.kept)
    undone = [id for id in ids if id and lost.rebase_from and lookup.state_of(records, id) == "undone"]
    if not lost.rebase_from:
        why += "; git rebase -i can drop that"
    elif undone:
        why += f"; the rebase drops that, though {records.branch} does not have the work of {some(undone)}"
    else:
        why += f"; the rebase drops that{', but for the work that was undone' * bool(lost.kept)}"
    if len(given) + len(works) > MAX_AFTER:
        how = "squash it into a new commit"
    elif given:
        how = f"give --including {','.join(named)} in one list with those given before"
    else:
        how = f"{'say /sluice queue' if submission.pull_request else 'submit with'} --including {','.join(named)}"
    why += f"; only if it is all meant to come back as it was, {how}"
    return Refused(reason=why, carries=tuple(undone[-MAX_AFTER:]), rebase_from=lost.rebase_from)


def _describe(records: Records, ask: Facts, commit: str, original: NotedCommit) -> str:
    landed = lookup.find(records, original.id) if original.id else None
    subject = landed.subject if landed else subject_of(ask(Describe(commit)).message.decode(errors="replace"))
    copy = "" if original.commit == commit else f"{short(commit)}, a copy of "
    return f"{copy}{original.id or short(original.commit)} ({one_line(subject, _SUBJECT_CHARS)})"


class _Search:
    """`absent` are commits that the tip is known to lack."""

    def __init__(
        self, records: Records, ask: Facts, tip: str, commits: Collection[str], absent: Container[str] = ()
    ) -> None:
        self._records, self._ask, self._tip, self._absent = records, ask, tip, absent
        self._log, self._rewound = commit_log.read(records), _rewound(records, commits)

    def originals(self, commit: str, *, is_own: bool) -> list[NotedCommit]:
        """The notes by which a commit is lost: its own, or else those of what it is a copy of."""
        if noted := self._noted(commit):
            return [] if self._is_on_branch(commit) or any(map(self._stands, noted)) else noted
        versions = self._versions(commit) if is_own and len(self._ask(Describe(commit)).parents) == 1 else []
        lost = [one for one in versions if not self._stands(one)]
        if not lost or self._is_clean(commit):
            return []
        # If the branch has it rewritten, a rebase replays just what the rewrite took out.
        return lost if len(lost) < len(versions) else [one for one in lost if self._may_be_copied(one.commit, commit)]

    def may_be_replayed(self, commit: str, found: list[NotedCommit]) -> bool:
        """Whether it is undone work that the head would bring back. One that has its landing did not ask for it."""
        is_undone = all(one.id and lookup.state_of(self._records, one.id) == "undone" for one in found)
        return is_undone and not any(one.landing in self._absent for one in found) and self._is_clean(commit)

    def asked_for(self, asker: Submission, lost: dict[str, list[NotedCommit]]) -> list[str]:
        if not lost:
            return []
        exact, versions = self._noted(asker.head), self._versions(asker.head)
        is_rewritten = any(map(self._stands, versions))
        sent = {
            one.id or one.commit
            for one in exact or versions
            if not self._stands(one) and (self._may_be_sent_again(one.id) if one.id else not is_rewritten)
        }
        given = tuple(name for name in asker.request.including if len(name) >= _SHORTEST_NAME)

        def asks_for(commit: str, one: NotedCommit) -> bool:
            is_given = any(name.startswith(given) for name in (one.id, one.commit, commit))
            is_sent = (one.id or one.commit) in sent and bool(exact or one.commit != commit)
            is_named = is_given or is_sent or one.id in asker.request.including
            return is_named and any(self._ask(Contains(asker.head, each)) for each in (commit, one.commit))

        return [commit for commit, found in lost.items() if any(asks_for(commit, one) for one in found)]

    def _may_be_sent_again(self, id: str) -> bool:
        found = lookup.find(self._records, id)
        return lookup.state_of(self._records, id) != "landed" and not (found and found.undoes)

    def _is_clean(self, commit: str) -> bool:
        """Whether all of its change and message is seen in a version of it, or of its landing, that the branch has."""
        ask, versions = self._ask, self._versions(commit)
        if len(parents := ask(Describe(commit)).parents) != 1:
            return False
        landings = (landing for one in versions for landing in self._log.landings.get(one.id, ()))
        standing = chain((one.commit for one in versions if self._stands(one)), filter(self._is_on_branch, landings))
        return any(
            changes.is_made_again(ask, parents[0], [commit], before, other)
            for other in dict.fromkeys(standing)
            if ask(IsAtHand(other)) and not _says_more(ask, commit, other)
            for before in ask(Describe(other)).parents[:1]
        )

    def _noted(self, commit: str) -> list[NotedCommit]:
        return [*self._rewound.get(commit, ()), *self._log.by_commit.get(commit, ())]

    def _versions(self, commit: str) -> list[NotedCommit]:
        return self._log.by_stamp.get(commit_log.stamp(self._ask, commit), [])

    def _stands(self, noted: NotedCommit) -> bool:
        return self._is_on_branch(noted.landing or noted.commit)

    def _is_on_branch(self, commit: str) -> bool:
        return commit not in self._absent and self._ask(Contains(self._tip, commit))

    def _may_be_copied(self, original: str, commit: str) -> bool:
        """Only a host that has the original can see that an amend has taken something out of it."""
        ask = self._ask
        if not ask(IsAtHand(original)) or not (parents := ask(Describe(original)).parents):
            return True
        return changes.is_made_again(ask, parents[0], [original], ask(Describe(commit)).parents[0], commit)


def _says_more(ask: Facts, commit: str, other: str) -> bool:
    """Whether a rewrite may have taken words out of its message. A squash that was given a message shows none."""
    its, theirs = (ask(Describe(one)).message.decode(errors="replace") for one in (commit, other))
    return subject_of(its) in theirs and not {*its.split()} <= {*theirs.split()}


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
