"""Finding the other side of a conflict: whether two changes overlap, and which landings a head conflicts with."""

from collections.abc import Sequence
from functools import lru_cache

from sluice_core.base.limits import MAX_REMERGED
from sluice_core.model.facts import ConflictsWith, Diverge, Facts, Marks, Part


def overlap(ours: frozenset[str], theirs: frozenset[str]) -> bool:
    """Whether two changes meet: in one path, or where a file of one is a directory of the other."""
    return not (ours.isdisjoint(theirs) and ours.isdisjoint(_folders(theirs)) and theirs.isdisjoint(_folders(ours)))


@lru_cache(maxsize=256)
def _folders(paths: frozenset[str]) -> frozenset[str]:
    folders = set()
    for path in paths:
        while (path := path.rpartition("/")[0]) and path not in folders:
            folders.add(path)
    return frozenset(folders)


def landed_on(ask: Facts, tip: str, head: str, part: Part, paths: Sequence[str]) -> dict[str, tuple[str, ...]]:
    """The latest landings since `head` left the branch that `part` conflicts with, each with its share of the paths."""
    fork = ask(Diverge(head, tip)).fork
    marks = ask(Marks(tip, fork))[-MAX_REMERGED:] if fork else ()
    clashing = frozenset(paths)
    near = (mark for mark in marks if overlap(ask(Diverge(mark.commit, mark.before)).paths, clashing))
    found = {mark.id: ask(ConflictsWith(part, mark.before, mark.commit)) for mark in near}
    return {id: shared for id, its in found.items() if (shared := tuple(path for path in its if path in clashing))}
