"""The branch as a row of changes, each a landed submission or a commit from outside the queue."""

from collections.abc import Iterator
from itertools import islice, takewhile

from sluice_core.base.limits import MAX_NAME_CHARS
from sluice_core.base.text import one_line
from sluice_core.model.facts import Contains, Describe, Facts, FromOutside, Marks
from sluice_core.model.history import BranchChange
from sluice_core.model.messages import VOID_MESSAGE, subject_of
from sluice_core.model.trailers import Trailers

MAX_CHANGES_SEARCHED = 256


def back_from(ask: Facts, commit: str, branch: str) -> Iterator[tuple[BranchChange, Trailers | None]]:
    """Newest first, each with its mark if it has one. The root commit is no change.

    What landed on another branch did not pass through this one's queue, so here it is a commit from outside.
    A merge from outside is followed to the side that has the branch's landings, which after `git pull` is the second.
    """
    while (found := ask(Describe(commit))).parents:
        parent = found.parents[0]
        mark = next(iter(ask(Marks(commit, parent))), None)
        if mark and mark.branch == branch and (mark.before == parent or ask(Contains(parent, mark.before))):
            subject, by = mark.subject, mark.submitter
            change = BranchChange(commit=commit, before=mark.before, id=mark.id, subject=subject, by=by)
        else:
            subject = subject_of(found.message.decode(errors="replace"))
            by = mark.submitter if mark else one_line(found.committer, MAX_NAME_CHARS)
            merge = ask(FromOutside(commit, commit, branch)) if len(found.parents) > 1 else None
            change = BranchChange(
                commit=commit, before=merge.before if merge else parent, subject=subject, by=by, at=found.time
            )
        yield change, mark
        commit = change.before


def is_void(change: BranchChange) -> bool:
    """Whether it is the empty commit that cancels a landing."""
    return change.subject == subject_of(VOID_MESSAGE)


def between(ask: Facts, older: str, newer: str, branch: str) -> list[BranchChange]:
    """Oldest first. If there are too many, the newest."""
    changes = (change for change, _ in islice(back_from(ask, newer, branch), MAX_CHANGES_SEARCHED))
    return list(takewhile(lambda change: not ask(Contains(older, change.commit)), changes))[::-1]
