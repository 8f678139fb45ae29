"""Which submissions are suspected, and how likely each trial is to pass.

Each unexplained failed trial starts a bisection, smallest first, unless it holds a suspect of another. Its suspects
are the members that have passed nowhere. If all have passed somewhere, then two of them clash or the check is flaky,
and the suspects are those outside the largest group that passed together.

A submission that has passed, or that narrow probes have found no fault with, is *cleared*, and has a small risk. Any
other's risk is the recent share of bad submissions.
The *front* is the running trial that is expected to land next.
"""

from collections.abc import Iterable
from functools import cached_property
from math import prod

from msgspec import Struct

from sluice_core.plan.bisection import Bisection
from sluice_core.plan.board import Board, PlannedTrial

_CLEARED_RISK = 0.005
_EVEN = 0.5


class FailedBatch(Struct, frozen=True):
    red: PlannedTrial
    suspects: tuple[str, ...]  # In the queue's order.


class Odds:
    def __init__(self, board: Board) -> None:
        self.board = board
        self.open_reds = sorted(
            (planned for planned in board.planned_trials if planned.open_red), key=lambda planned: len(planned.members)
        )
        self.running = [planned for planned in board.planned_trials if planned.state == "open"]
        self.in_green = {id for planned in board.planned_trials if planned.state == "green" for id in planned.members}
        self.failed_batches: list[FailedBatch] = []
        self.suspects: set[str] = set()
        place = {id: index for index, id in enumerate(board.testable)} if self.open_reds else {}
        for red in self.open_reds:
            if red.members.isdisjoint(self.suspects):
                suspects = sorted(red.members - self.in_green or red.members - red.cover, key=place.__getitem__)
                self.suspects.update(suspects)
                self.failed_batches.append(FailedBatch(red, tuple(suspects)))
        self.failed_batches.sort(key=lambda batch: place[batch.suspects[0]])
        self._tested = self.in_green | {id for id, entry in board.testable.items() if entry.screened}
        self.cleared = self._tested - self.suspects
        self.busy = frozenset[str]().union(*(planned.members for planned in self.running))
        self._fronts: dict[int | None, frozenset[str]] = {}

    def risk(self, id: str) -> float:
        return _CLEARED_RISK if id in self._tested else self.board.bad_share

    def of(self, members: Iterable[str]) -> float:
        # Sorted, since a product of floats depends on its order and every peer must get the same.
        return prod(sorted(1 - self.risk(id) for id in members))

    @cached_property
    def fresh(self) -> list[str]:
        """The submissions that have neither passed nor are suspected, in the queue's order."""
        return [id for id in self.board.testable if id not in self._tested and id not in self.suspects]

    def bisection(self, batch: FailedBatch) -> Bisection:
        """Of its suspects. A running trial tries the place that it has so many of."""
        places = {len(planned.members.intersection(batch.suspects)) for planned in self.running}
        return Bisection(0, len(batch.suspects), frozenset(places - {0, len(batch.suspects)}))

    def holds_a_red(self, members: frozenset[str]) -> bool:
        return any(red.members <= members for red in self.open_reds)

    def front(self, rank: int | None = None) -> frozenset[str]:
        """The members of the largest running trial that is likely to land, with no suspect and nobody below `rank`."""
        if rank not in self._fronts:
            live = sorted((planned.members for planned in self.running if planned.live), key=len, reverse=True)
            self._fronts[rank] = next((candidate for candidate in live if self._may_lead(candidate, rank)), frozenset())
        return self._fronts[rank]

    def _may_lead(self, members: frozenset[str], rank: int | None) -> bool:
        return (
            (rank is None or all(self.board.testable[id].rank >= rank for id in members))
            and members.isdisjoint(self.suspects)
            and (members <= self.cleared or self.of(members) >= _EVEN)
        )
