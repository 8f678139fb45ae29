"""Lanes: submissions that change no check in common, and are not otherwise tied, are planned apart.

A landing in one lane leaves every key of the others as it was, so lanes never wait for each other.
"""

from collections.abc import Iterable, Mapping

from msgspec.structs import replace

from sluice_core.plan.board import Board


def split(board: Board) -> list[Board]:
    """One board for each lane, in the order of the lanes' first submissions."""
    kinds = {entry.reads for entry in board.testable.values()}
    if len(kinds) == 1 and () not in kinds:
        return [board]
    reads = {id: entry.reads for id, entry in board.testable.items()}
    ties = [
        *((id, *entry.after) for id, entry in board.testable.items()),
        *(planned.members for planned in board.planned_trials),
    ]
    return [
        replace(
            board,
            testable={id: board.testable[id] for id in ids},
            planned_trials=tuple(planned for planned in board.planned_trials if not planned.members.isdisjoint(ids)),
        )
        for ids in apart(reads, ties)
    ]


def apart(reads: Mapping[str, tuple[str, ...]], ties: Iterable[Iterable[str]]) -> list[tuple[str, ...]]:
    """The submissions of `reads`, in groups that no check and no tie joins."""
    leader: dict[str, str] = {}

    def lane(name: str) -> str:
        while leader.setdefault(name, name) != name:
            leader[name] = leader[leader[name]]
            name = leader[name]
        return name

    # Those that no check reads share a lane too, so that they land together.
    by_check = ([id, *(f"check {name}" for name in names or [""])] for id, names in reads.items())
    for names in (*by_check, *ties):
        first, *rest = map(lane, names)
        for other in rest:
            leader[other] = first
    members: dict[str, list[str]] = {}
    for id in reads:
        members.setdefault(lane(id), []).append(id)
    return [tuple(ids) for ids in members.values()]
