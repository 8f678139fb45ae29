"""Questions about ancestry. Each walks from the newest commits back only as far as two histories differ."""

import heapq
from collections.abc import Iterable
from itertools import count, islice

from sluice_core.base.limits import MAX_CHANGED_PATHS, MAX_COMMITS, MAX_ENVELOPE_BYTES
from sluice_core.base.names import digest
from sluice_core.model.facts import Divergence
from sluice_core.model.pushed import Pushed
from sluice_core.model.trailers import Trailers, read_mark
from sluiced.git.cache import Cache
from sluiced.git.objects import Objects, show
from sluiced.git.trees import changed_paths
from sluiced.system.limits import MAX_HISTORY_COMMITS

_OURS, _THEIRS, _BEHIND = 1, 2, 4  # The last: an ancestor of a commit that both sides have.
_BOTH = _OURS | _THEIRS
_SHORT_LINE = 16


class History:
    """The core's `Graph`, on real objects."""

    def __init__(self, objects: Objects) -> None:
        self._objects = objects
        self._marks: Cache[str, Trailers | None] = Cache()
        self._lines: Cache[tuple[str, str], list[str]] = Cache()
        self._forks: Cache[tuple[str, str], str | None] = Cache()

    def parents(self, commit: str) -> tuple[str, ...]:
        return self._objects.commit(commit).parents

    def mark(self, commit: str) -> Trailers | None:
        return self._marks.get(commit, lambda: mark_of(self._objects, commit))

    def contains(self, commit: str, ancestor: str) -> bool:
        return contains(self._objects, commit, ancestor)

    def fork(self, head: str, tip: str) -> str | None:
        objects, foot = self._objects, (self._line(head, tip) or [head])[0]
        return self._forks.get((foot, tip), lambda: _split(objects, _paint(objects, [tip], foot), tip, foot)[1])

    def commits_beyond(self, head: str, others: Iterable[str]) -> list[str]:
        line = self._line(head, others[0]) if len(others := list(others)) == 1 else []
        return line[1:] if line else commits_beyond(self._objects, head, others)

    def merge_bases(self, ours: Iterable[str], theirs: str) -> list[str]:
        line = self._line(theirs, ours[0]) if len(ours := list(ours)) == 1 else []
        return line[:1] or merge_bases(self._objects, ours, theirs)

    def _line(self, head: str, tip: str) -> list[str]:
        """Most heads are a few commits in a row on one that the tip has: that one, and then those. Else nothing.

        This spares a walk, for each waiting head, over all that has landed since it was made.
        """

        def follow() -> list[str]:
            line = [head]
            while len(line) <= _SHORT_LINE:
                parents = self.parents(line[-1])
                is_on_tip = line[-1] == tip or self._objects.database.descends(tip, line[-1])
                if is_on_tip:
                    return line[::-1]
                if is_on_tip is None or len(parents) != 1:
                    break
                line += parents
            return []

        return self._lines.get((head, tip), follow)


def contains(objects: Objects, commit: str, ancestor: str) -> bool:
    if commit == ancestor:
        return True
    if not objects.is_commit(ancestor):
        return False
    descends = objects.database.descends(commit, ancestor)
    return ancestor in _common(_paint(objects, [commit], ancestor)) if descends is None else descends


def merge_bases(objects: Objects, ours: Iterable[str], theirs: str) -> list[str]:
    """The best common ancestors, as `git merge-base --all` has them."""
    return _best(objects, _common(_paint(objects, ours, theirs)))


def commits_beyond(objects: Objects, head: str, others: Iterable[str]) -> list[str]:
    """The commits of `head` that none of `others` contains, parents before children."""
    others = list(others)
    colours = _paint(objects, others, head, thorough=True)
    ordered: dict[str, None] = {}
    stack = [(head, False)]
    while stack:
        oid, expanded = stack.pop()
        if expanded:
            # Where dates are out of order, the painting may not have reached the oldest that `others` have too.
            is_oldest = ordered.keys().isdisjoint(objects.commit(oid).parents)
            if not (is_oldest and any(contains(objects, other, oid) for other in others)):
                ordered[oid] = None
        elif colours.pop(oid, None) == _THEIRS:
            stack += [(oid, True), *((parent, False) for parent in reversed(objects.commit(oid).parents))]
    return list(ordered)


def diverge(objects: Objects, head: str, tip: str) -> Divergence:
    colours = _paint(objects, [tip], head)
    bases = _best(objects, _common(colours))
    fork = _split(objects, colours, tip, head)[1]
    commits = commits_beyond(objects, head, [fork] if fork else [])[-MAX_COMMITS - 1 :]
    trees = [objects.commit(oid).tree for oid in (*bases[:1], head)]
    paths = changed_paths(objects, trees[0] if bases else None, trees[-1])
    return Divergence(fork, bool(bases), frozenset(commits), frozenset(islice(paths, MAX_CHANGED_PATHS)))


def marks(objects: Objects, tip: str, since: str | None) -> tuple[Trailers, ...]:
    if since and objects.is_commit(since):
        line = _split(objects, _paint(objects, [tip], since), tip, since)[0]
    else:
        line = [tip]
        while len(line) < MAX_HISTORY_COMMITS and (parents := objects.commit(line[-1]).parents):
            line.append(parents[0])
    found = (mark_of(objects, oid) for oid in reversed(line[:MAX_HISTORY_COMMITS]))
    return tuple(mark for mark in found if mark)


def describe(objects: Objects, oid: str) -> Pushed:
    if (kind := objects.read(oid)[0]) != "commit":
        return Pushed(oid=oid, kind=kind)
    commit, prose = objects.commit(oid), objects.prose(oid)
    return Pushed(
        oid=oid,
        message=prose.message[: MAX_ENVELOPE_BYTES + 1],
        parents=commit.parents,
        committer=prose.committer_email,
        time=commit.time,
        authored=digest(prose.author.hex())[:16],
    )


def mark_of(objects: Objects, oid: str) -> Trailers | None:
    prose = objects.prose(oid)
    message = prose.message.decode(errors="replace")
    headers = {show(name): show(value) for name, value in prose.headers}
    return read_mark(oid, objects.commit(oid).parents, prose.committer_email, message, headers)


def _split(objects: Objects, colours: dict[str, int], tip: str, head: str) -> tuple[list[str], str | None]:
    """The tip's first-parent commits that `head` lacks, newest first, and the next one, which it has."""
    line: list[str] = []
    fork: str | None = tip
    while fork and colours[fork] == _OURS:
        line.append(fork)
        fork = next(iter(objects.commit(fork).parents), None)
    # Where dates are out of order, the painting may have stopped before it reached these.
    while line and contains(objects, head, line[-1]):
        fork = line.pop()
    return line, fork


def _common(colours: dict[str, int]) -> list[str]:
    return [oid for oid, colour in colours.items() if colour == _BOTH]


def _best(objects: Objects, common: list[str]) -> list[str]:
    return [a for a in common if not any(a != b and contains(objects, b, a) for b in common)]


def _paint(objects: Objects, ours: Iterable[str], theirs: str, *, thorough: bool = False) -> dict[str, int]:
    """Colour commits by the sides that reach them, newest first, until only shared history is left.

    Whatever the dates, every best common ancestor ends up `_BOTH`. A `thorough` walk goes on past the oldest
    commit that seemed to be theirs alone, in case ours reaches it too.
    """
    colours: dict[str, int] = {}
    queue: list[tuple[int, int, str]] = []
    order = count()
    open_: set[str] = set()  # In the queue, and not yet known to be behind a shared commit.

    def reach(oid: str, colour: int) -> None:
        before = colours.get(oid, 0)
        if colour & ~before:
            colours[oid] = before | colour
            heapq.heappush(queue, (-objects.commit(oid).time, next(order), oid))
            (open_.discard if colours[oid] & _BEHIND else open_.add)(oid)

    for oid in ours:
        reach(oid, _OURS)
    reach(theirs, _THEIRS)
    oldest = float("inf")
    while queue and (open_ or (thorough and -queue[0][0] >= oldest)):
        oid = heapq.heappop(queue)[2]
        open_.discard(oid)
        commit, colour = objects.commit(oid), colours[oid]
        if colour == _THEIRS:
            oldest = min(oldest, commit.time)
        for parent in commit.parents:
            reach(parent, colour | _BEHIND if colour == _BOTH else colour)
    return colours
