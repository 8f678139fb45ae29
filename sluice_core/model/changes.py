"""The branch as a row of changes, each a landed submission or a commit from outside the queue."""

from collections import Counter
from collections.abc import Iterator, Sequence
from itertools import islice, takewhile

from sluice_core.base.limits import MAX_NAME_CHARS
from sluice_core.base.text import one_line
from sluice_core.model.facts import ChangedPaths, Contains, Describe, Facts, FromOutside, LinesIn, Marks, TreeOf
from sluice_core.model.history import BranchChange
from sluice_core.model.messages import INQUIRY_MESSAGE, VOID_MESSAGE, subject_of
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


def is_void(subject: str) -> bool:
    """Whether it is that of the empty commit that takes the place of a landing."""
    return subject in (subject_of(VOID_MESSAGE), subject_of(INQUIRY_MESSAGE))


def between(ask: Facts, older: str, newer: str, branch: str) -> list[BranchChange]:
    """Oldest first. If there are too many, the newest."""
    changes = (change for change, _ in islice(back_from(ask, newer, branch), MAX_CHANGES_SEARCHED))
    return list(takewhile(lambda change: not ask(Contains(older, change.commit)), changes))[::-1]


def is_made_again(ask: Facts, before: str, versions: Sequence[str], base: str, head: str) -> bool:
    """Whether the change from `base` to `head` is seen to have all of the one from `before` to the first version.

    Each file must be as in one of the versions, or gain and lose every line that it did there.
    """
    old, start, end, *trees = (ask(TreeOf(commit)) for commit in (before, base, head, *versions))

    def has(tree: str, path: str) -> bool:
        if path not in ask(ChangedPaths(tree, end)):
            return True
        was, became, had, now = (Counter(map(str.lstrip, ask(LinesIn(one, path)))) for one in (old, tree, start, end))
        return was != became and became - was <= now - had and was - became <= had - now

    paths = ask(ChangedPaths(old, trees[0]))
    changing = [(tree, ask(ChangedPaths(old, tree))) for tree in trees]
    return not paths.isdisjoint(ask(ChangedPaths(start, end))) and all(
        any(path in changed and has(tree, path) for tree, changed in changing) for path in paths
    )
