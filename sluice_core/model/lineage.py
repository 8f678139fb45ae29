"""Finding which of a head's commits the branch has been given already, and by which landings.

Ancestry alone cannot say. A squash or a rebase lands a commit's change without the commit, and an undo takes the
change away but leaves the commit. So the landings are read too. Only the branch's own history is used, never the
records or a ref that may be gone, so every host finds the same.
"""

from collections.abc import Collection, Iterable, Mapping
from functools import lru_cache
from typing import Protocol

from msgspec import Struct

from sluice_core.base.limits import MAX_COMMITS, MAX_FIRST_NOTED
from sluice_core.model.trailers import Trailers

_LINEAGES_KEPT, _SPANS_KEPT = 1_024, 32


class Graph(Protocol):
    """Read-only access to commits. Each answer holds for ever."""

    def parents(self, commit: str) -> tuple[str, ...]: ...

    def mark(self, commit: str) -> Trailers | None: ...

    def contains(self, commit: str, ancestor: str) -> bool: ...

    def fork(self, head: str, tip: str) -> str | None:
        """The newest first-parent commit of the tip that the head contains."""

    def commits_beyond(self, head: str, others: Iterable[str]) -> list[str]:
        """The commits of `head` that none of `others` contains, parents before children."""

    def merge_bases(self, ours: Iterable[str], theirs: str) -> list[str]: ...


class Landed(Struct, frozen=True):
    """A landed submission, or one ahead in the same candidate. Only a landed one has a `mark` (its trailers).

    A commit from outside the queue counts as one too, once an undo has named it. Its mark is made up.
    """

    id: str
    commits: frozenset[str]  # The submitted commits whose change it landed.
    undoes: tuple[str, ...] = ()
    mark: Trailers | None = None

    @property
    def is_outside(self) -> bool:
        return self.mark is not None and self.mark.work.is_outside


class Lineage(Struct, frozen=True):
    head: str
    tip: str
    commits: Mapping[str, tuple[str, ...]]  # With their parents, oldest first: all that the head adds to its fork.
    on_branch: frozenset[str]  # Those of them that the tip contains.
    landed: tuple[Landed, ...]  # Oldest first: whatever landed one of those commits, and the undos.


class OutsideChange(Struct, frozen=True):
    """The change from `before` to a commit that was pushed past the queue."""

    before: str
    also_landed_by: tuple[str, ...]  # The submissions that have landed some of its commits.
    within: tuple[str, ...]  # The ids under which undos have named it, or a merge that brought it.


class _Span(Struct, frozen=True):
    """The landings in a stretch of the branch, oldest first, with their places by commit."""

    landed: list[Landed]
    places: dict[str, list[int]]
    undos: list[int]

    def add(self, landed: Landed) -> None:
        for commit in landed.commits:
            self.places.setdefault(commit, []).append(len(self.landed))
        if landed.undoes:
            self.undos.append(len(self.landed))
        self.landed.append(landed)

    def spared(self, commits: Collection[str]) -> set[str]:
        """The direct pushes that were undone while one of these commits was waiting to land."""
        marks = (mark for place in self.undos if (mark := self.landed[place].mark) and mark.undoes_outside)
        return {mark.undoes[0] for mark in marks if not set(mark.bystanders).isdisjoint(commits)}


class Lineages:
    """Traces heads, and keeps the latest answers: many heads share a fork, and each meets many candidates."""

    def __init__(self, graph: Graph) -> None:
        self.graph = graph
        self.trace = lru_cache(_LINEAGES_KEPT)(self._trace)
        self._span = lru_cache(_SPANS_KEPT)(self._read_span)

    def outside(self, commit: str, tip: str, branch: str) -> OutsideChange | None:
        """What a commit brought to the branch from outside its queue. None if that cannot be told from its landings."""
        if (before := self._before_outside(commit, branch)) is None:
            return None
        graph = self.graph
        commits = frozenset(graph.commits_beyond(commit, [before]))
        landed = self._span(tip, before).landed
        also_landed_by = (
            other.id
            for other in landed
            if other.mark and other.mark.branch == branch and not other.undoes and not other.is_outside
            if not commits.isdisjoint(other.commits)
            or (graph.contains(other.mark.commit, commit) and not graph.contains(other.mark.before, commit))
        )
        within = (other.id for other in landed if other.is_outside and commit in other.commits)
        return OutsideChange(before, tuple(also_landed_by), tuple(within))

    def _before_outside(self, commit: str, branch: str) -> str | None:
        """The first parent to which the commit adds no landing of this branch."""
        graph = self.graph
        mark, parents = graph.mark(commit), graph.parents(commit)
        for parent in (mark.before, *parents[1:]) if mark else parents:
            added = map(graph.mark, graph.commits_beyond(commit, [parent]))
            if not any(other and other.branch == branch for other in added):
                return parent
        return None

    def _trace(self, head: str, tip: str) -> Lineage:
        graph = self.graph
        fork = graph.fork(head, tip)
        start = fork and self._below_undone_pushes(head, tip, fork)
        commits = {commit: graph.parents(commit) for commit in graph.commits_beyond(head, [start] if start else [])}
        if not commits:
            return Lineage(head, tip, commits, frozenset(), ())
        on_branch = frozenset(commits.keys() - set(graph.commits_beyond(head, [tip])))
        # A head that merged the branch has commits that are older than its fork, and may have landed before it.
        span = self._span(tip, self._common_ancestor(boundary(commits)))
        places = {place for commit in commits for place in span.places.get(commit, ())}
        landed = [span.landed[place] for place in sorted(places.union(span.undos))] if places else []
        spared = span.spared(commits)
        return Lineage(head, tip, commits, on_branch, tuple(other for other in landed if other.id not in spared))

    def _below_undone_pushes(self, head: str, tip: str, fork: str) -> str | None:
        """Where a head's commits begin. That is below its fork, if an undo has taken the fork back as a direct push."""
        span = self._span(tip, fork)
        if not span.undos:
            return fork
        spared = span.spared(self.graph.commits_beyond(head, [fork]))
        pushes = [other for other in span.landed if other.is_outside and other.id not in spared]
        start: str | None = fork
        while start and any(start in push.commits for push in pushes):
            start = next(iter(self.graph.parents(start)), None)
        return start

    def _common_ancestor(self, commits: list[str]) -> str | None:
        common = commits[0] if commits else None
        for commit in commits[1:]:
            if common and not self.graph.contains(commit, common):
                common = min(self.graph.merge_bases([common], commit), default=None)
        return common

    def _read_span(self, tip: str, since: str | None) -> _Span:
        history = self.graph.commits_beyond(tip, [since] if since else [])
        marks = self._marks(tip, set(history))
        merged_in = set(history) - marks.keys()
        span, by_id = _Span([], {}, []), dict[str, Landed]()
        for mark in filter(None, map(marks.get, history)):
            commits = self._take_reachable(self.graph.parents(mark.commit)[1:], merged_in)
            if mark.commits:
                commits = set(mark.commits)
            elif not mark.undoes:
                commits.add(mark.head)
                commits.update(*(by_id[id].commits for id in mark.restores if id in by_id))
            undoes = mark.undoes
            if push := self._push_undone_by(mark):
                by_id[push.id] = push
                span.add(push)
                # It may have brought landings of another branch, which go with it.
                undoes += tuple(other.id for other in map(self.graph.mark, sorted(push.commits)) if other)
            by_id[mark.id] = Landed(mark.id, frozenset(commits), undoes, mark)
            span.add(by_id[mark.id])
        return span

    def _push_undone_by(self, undo: Trailers) -> Landed | None:
        commit = undo.head
        if not undo.undoes_outside or not self.graph.contains(undo.before, commit):
            return None
        if (before := self._before_outside(commit, undo.branch)) is None:
            return None
        mark = Trailers(id=undo.undoes[0], branch=undo.branch, submitter="", head=commit, commit=commit, before=before)
        return Landed(mark.id, frozenset(self.graph.commits_beyond(commit, [before])), (), mark)

    def _marks(self, tip: str, history: set[str]) -> dict[str, Trailers | None]:
        """The commits that the branch itself has been at or built from, which leaves out the heads merged into it.

        `git pull && git push` moves landings off the first-parent line, so other merges are followed on both sides.
        """
        marks: dict[str, Trailers | None] = {}
        due = [tip]
        while due:
            if (commit := due.pop()) in history and commit not in marks:
                marks[commit] = mark = self.graph.mark(commit)
                due += self.graph.parents(commit)[: 1 if mark else None]
        return marks

    def _take_reachable(self, start: Iterable[str], left: set[str]) -> set[str]:
        taken, due = set(), list(start)
        while due:
            if (commit := due.pop()) in left:
                left.remove(commit)
                taken.add(commit)
                due += self.graph.parents(commit)
        return taken


def added(graph: Graph, commit: str, since: str | None) -> dict[str, tuple[str, ...]]:
    """The answer to `Added`."""
    if since is None:
        found, due = dict[str, tuple[str, ...]](), [commit]
        for one in due:
            if one not in found and len(found) < MAX_FIRST_NOTED:
                found[one] = graph.parents(one)
                due += found[one]
        return found
    commits = {one: graph.parents(one) for one in graph.commits_beyond(commit, [since])}
    return {
        one: parents
        for place, (one, parents) in enumerate(commits.items())
        if not MAX_COMMITS <= place < len(commits) - MAX_COMMITS or commits.keys().isdisjoint(parents)
    }


def boundary(commits: Mapping[str, tuple[str, ...]]) -> list[str]:
    """The commits that these were built on."""
    return list(dict.fromkeys(parent for parents in commits.values() for parent in parents if parent not in commits))
