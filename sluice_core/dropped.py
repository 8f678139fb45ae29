"""Work that was taken out of the queue must not land as part of another head.

A submission is *dropped* if it was withdrawn, replaced, or rewound off the branch. A head whose own commits include
a dropped one's is refused, unless somebody has asked for that work again. That is so if this submission, or one that
it is built on, names the dropped one in `--including`, took its place, or came later from the same branch. If such a
submission is still waiting, the head lands after it. Work that failed is not dropped: a fix on top carries it.
"""

from collections.abc import Iterable, Sequence

from msgspec import Struct

from sluice_core import lookup, order
from sluice_core.conflicts import name_others
from sluice_core.facts import Contains, Facts
from sluice_core.ownership import Ownership
from sluice_core.records import Records, Submission

_HEADS = "refs/heads/"


class Carried(Struct, frozen=True):
    """The dropped work among a head's own commits. Both maps go from an id to a commit of the head, oldest first."""

    unwanted: dict[str, str]  # Dropped submissions that nobody has asked for again.
    heirs: dict[str, str]  # Waiting submissions that bring a dropped one back.


def is_dropped(submission: Submission) -> bool:
    return submission.state in ("withdrawn", "replaced") or (submission.state == "undone" and not submission.undone_by)


def carried(records: Records, ask: Facts, submission: Submission, own: Ownership) -> Carried:
    found = Carried({}, {})
    by_commit = lookup.by_commit(records, own.commits) if len(own.commits) > 1 else {}
    below = [other for others in by_commit.values() for other in others]
    for commit in own.commits:
        others = by_commit.get(commit, ())
        if commit == submission.head or not others or any(other.waiting for other in others):
            continue
        if not is_dropped(old := max(others, key=lambda other: other.number)):
            continue
        if any(other.id in submission.including for other in others):
            continue
        if _that_want(records, ask, [submission, *below], old, commit):
            continue
        heirs = _that_want(records, ask, lookup.waiting(records), old, commit)
        if not heirs:
            found.unwanted[old.id] = commit
        elif not ask(Contains(heirs[0].head, submission.head)):  # One that is stacked on this head comes after it.
            found.heirs[heirs[0].id] = commit
    return found


def why_refused(records: Records, ids: Sequence[str]) -> str:
    states = {"rewound" if state == "undone" else str(state) for state in (lookup.state_of(records, id) for id in ids)}
    which = f"{'was' if len(ids) == 1 else 'were'} {' or '.join(sorted(states))}"
    meant = f"if that work is meant to land with it, submit with --including {','.join(ids)}"
    return f"it is built on {name_others(records, ids)}, which {which}; {meant}"


def _that_want(
    records: Records, ask: Facts, submissions: Iterable[Submission], old: Submission, commit: str
) -> list[Submission]:
    wanting = (new for new in submissions if new.id != old.id and not new.undoes and _asks_for(records, new, old))
    return [new for new in wanting if ask(Contains(new.head, commit))]


def _asks_for(records: Records, new: Submission, old: Submission) -> bool:
    if old.id in (*new.including, *new.replaces) or order.successor(records, old.id) == new.id:
        return True
    if new.number < old.number:
        return False
    if new.head == old.head or (new.source and new.source == old.source):
        return True
    return old.finished_in < new.admitted_in and _is_same_branch(new, old)


def _is_same_branch(new: Submission, old: Submission) -> bool:
    """One submitter's branch in any clone; or a branch of the remote, which is the same for all."""
    pushed = [side.source.removeprefix(_HEADS) for side in (new, old) if side.source.startswith(_HEADS)]
    names = [*pushed, *(side.source_branch for side in (new, old) if not side.source.startswith(_HEADS))]
    return names[0] == names[1] != "" and (bool(pushed) or new.submitter == old.submitter)
