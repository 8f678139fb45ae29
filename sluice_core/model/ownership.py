"""A submission's own commits. Merging, squashing, rebasing, undo, forecasts and hints all follow from this rule.

A commit of a head is its own unless the branch has that commit's change already:

- The branch has the change of each commit in its history, and of each commit that a landing squashed or rebased.
  A submission that is ahead in the same candidate counts as landed.
- An undo takes that change away, so the commit is the head's own again. But a head that was made from the branch
  after the landing did not ask for that work, and does not bring it back. Nor does a head bring back a commit that
  lies under one which the branch still has.
- A commit that was pushed past the queue has no landing apart from itself. Once it is undone, it is the own commit of
  any head that is built straight on it, except those that were waiting then.

What lands is the difference between the head and the commits that its own ones were built on. The rule never asks
how a commit landed or in whose company, so the tree depends on neither. `dropped` says when a head is refused
because its own commits include work that was taken out of the queue.
"""

from collections.abc import Iterable, Mapping, Sequence

from msgspec import Struct
from msgspec.structs import replace

from sluice_core.model.lineage import Graph, Landed, Lineage, boundary
from sluice_core.model.trailers import Trailers


class Ownership(Struct, frozen=True, kw_only=True):
    commits: Mapping[str, tuple[str, ...]]  # Its own, with their parents, oldest first.
    bases: tuple[str, ...]  # What they were built on. Empty if the head shares no history with the branch.
    # Those of the bases that were squashed or rebased, where the head has since merged the result as well.
    superseded: tuple[str, ...] = ()
    is_plain: bool = True  # Whether plain git would pick the same commits.
    stacked_on: tuple[Trailers, ...] = ()  # Landings, even undone, whose submitted head it has but not their commit.
    shares: tuple[str, ...] = ()  # The submissions that landed commits of it, and whose landing it lacks.
    restorers: tuple[str, ...] = ()  # Those of them that brought undone work back.
    restores: tuple[Trailers, ...] = ()  # The undone landings that it brings back whole.
    revives: tuple[str, ...] = ()  # The undone submissions of which it brings back only some commits.
    pushed: tuple[str, ...] = ()  # The newest of its own commits that were pushed past the queue, and undone.

    @property
    def rebase_from(self) -> tuple[str, ...]:
        """What `git rebase` must be told to leave behind, so that it picks the head's own commits."""
        return () if self.is_plain else self.bases

    @property
    def submitted(self) -> list[str]:
        """Its own commits, oldest first, less those that came from outside the queue."""
        outside = with_ancestors(self.commits, self.pushed)
        return [commit for commit in self.commits if commit not in outside]

    @property
    def has_merges(self) -> bool:
        return any(len(parents) > 1 for parents in self.commits.values())


def ownership(graph: Graph, lineage: Lineage, ahead: Iterable[Landed] = ()) -> Ownership:
    head, commits = lineage.head, lineage.commits
    ahead = (other for other in ahead if other.undoes or not commits.keys().isdisjoint(other.commits))
    landed = {other.id: other for other in (*lineage.landed, *ahead)}
    undone_by = _undone_by(landed)
    # A push that stands adds nothing to what the tip contains, and another undo may have taken some of its commits.
    related = [
        other for other in landed.values() if not other.undoes and (other.id in undone_by or not other.is_outside)
    ]
    undos = [landed[undone_by[other.id]] for other in related if other.id in undone_by]
    pushes = {other.id for other in related if other.is_outside}
    seen = {other.id for other in (*related, *undos) if other.mark and graph.contains(head, other.mark.commit)} - pushes

    given: dict[str, str] = {}  # The commits that are not its own, each with the submission that landed it.
    undone: set[str] = set()
    for other in related:
        shared = commits.keys() & other.commits
        if other.id in undone_by:
            undone |= shared
            # A head that merged in the undo still has work that was squashed, but loses work that was merged.
            if other.id not in seen:
                shared = set()
            elif undone_by[other.id] in seen:
                shared &= lineage.on_branch
        given = dict.fromkeys(shared, other.id) | given
    not_own = with_ancestors(commits, given.keys() | (lineage.on_branch - undone))
    own = {commit: parents for commit, parents in commits.items() if commit not in not_own}

    built_on = boundary(own) if own else [head]
    # Git's own search is exact whatever the commits' dates, so the tip takes part wherever it may.
    with_tip = [lineage.tip] if lineage.on_branch.isdisjoint(own) else []
    known = [commit for commit in built_on if commit in not_own or not with_tip]
    found = graph.merge_bases([*with_tip, *known], head)
    bases = sorted(found, key=lambda base: (base in commits, given.get(base) in seen, base))
    holders = set(given.values()) - seen - pushes
    whole, partial = _brought_back([other for other in related if other.id in undone_by], own)
    pushed = own.keys() & {commit for id in pushes for commit in landed[id].commits}
    pushed -= {parent for commit in pushed for parent in own[commit]}
    return Ownership(
        commits=own,
        bases=tuple(bases),
        superseded=tuple(base for base in bases[1:] if given.get(base) in seen),
        is_plain=not_own == lineage.on_branch,
        stacked_on=tuple(o.mark for o in related if o.mark and o.mark.head in commits and o.id not in seen | pushes),
        shares=tuple(other.id for other in related if other.id in holders),
        restorers=tuple(other.id for other in related if other.id in holders and not undone.isdisjoint(other.commits)),
        restores=whole,
        revives=partial,
        pushed=tuple(commit for commit in own if commit in pushed),
    )


def mark_landing(mark: Trailers, own: Ownership, implied: Iterable[str]) -> Trailers:
    """Note in the trailers what is restored, and list the own commits unless they are exactly those `implied`."""
    listed = () if own.commits.keys() == set(implied) else tuple(own.commits)
    return replace(mark, commits=listed, restores=(*mark.restores, *(undone.id for undone in own.restores)))


def _undone_by(landed: Mapping[str, Landed]) -> dict[str, str]:
    """Which undo keeps each submission off the branch. Undoing an undo gives back only what that undo took."""
    undone_by: dict[str, str] = {}
    for undo in (other for other in landed.values() if other.undoes):
        due = [(undo.id, id) for id in reversed(undo.undoes)]
        while due:
            cause, id = due.pop()
            if id in landed and cause not in undone_by and id not in undone_by:
                undone_by[id] = cause
            elif id in landed and cause in undone_by and undone_by.get(id) == cause:
                del undone_by[id]
            else:
                continue
            due += [(id, other) for other in reversed(landed[id].undoes)]
    return undone_by


def with_ancestors(commits: Mapping[str, tuple[str, ...]], some: Iterable[str]) -> set[str]:
    found = set(some)
    for commit in reversed(list(commits)):
        if commit in found:
            found.update(parent for parent in commits[commit] if parent in commits)
    return found


def _brought_back(undone: Sequence[Landed], own: Mapping[str, object]) -> tuple[tuple[Trailers, ...], tuple[str, ...]]:
    """Those that come back whole, and those that come back in part. One that another had restored comes with it."""
    marks = [other.mark for other in undone if other.mark and not own.keys().isdisjoint(other.commits)]
    inside = {id for mark in marks if mark.head in own for id in mark.restores}
    marks = [mark for mark in marks if mark.id not in inside]
    return tuple(mark for mark in marks if mark.head in own), tuple(mark.id for mark in marks if mark.head not in own)
