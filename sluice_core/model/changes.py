"""The branch as a row of changes, each a landed submission or a commit from outside the queue."""

from collections.abc import Iterator
from itertools import islice, takewhile

from sluice_core.base.limits import MAX_NAME_CHARS
from sluice_core.base.text import one_line
from sluice_core.model.facts import Contains, Describe, Diverge, Facts, Marks
from sluice_core.model.history import BranchChange
from sluice_core.model.messages import VOID_MESSAGE, subject_of
from sluice_core.model.trailers import Trailers

MAX_CHANGES_SEARCHED = 256


def back_from(ask: Facts, commit: str) -> Iterator[tuple[BranchChange, Trailers | None]]:
    """Newest first, each with its mark if it has one. The root commit is no change."""
    while (found := ask(Describe(commit))).parents:
        mark = next(iter(ask(Marks(commit, found.parents[0]))), None)
        if mark and (mark.before == found.parents[0] or ask(Contains(found.parents[0], mark.before))):
            subject, by = mark.subject, mark.submitter
            change = BranchChange(commit=commit, before=mark.before, id=mark.id, subject=subject, by=by)
        else:
            subject, by = subject_of(found.message.decode(errors="replace")), one_line(found.committer, MAX_NAME_CHARS)
            change = BranchChange(commit=commit, before=found.parents[0], subject=subject, by=by, at=found.time)
        yield change, mark
        commit = change.before


def is_void(change: BranchChange) -> bool:
    """Whether it is the empty commit that cancels a landing."""
    return change.subject == subject_of(VOID_MESSAGE)


def between(ask: Facts, older: str, newer: str) -> list[BranchChange]:
    """Oldest first. If there are too many, the newest."""
    fork = ask(Diverge(older, newer)).fork
    changes = (change for change, _ in islice(back_from(ask, newer), MAX_CHANGES_SEARCHED))
    return list(takewhile(lambda change: change.commit != fork, changes))[::-1] if fork else []
