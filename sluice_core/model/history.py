"""What the records keep in order to explain themselves, format 1. No landing and no blame rests on any of it."""

from typing import Literal

from msgspec import Struct

from sluice_core.model.states import EventKind

WaitCause = Literal["", "approval", "gate", "admit", "after", "conflict"]


class BranchChange(Struct, frozen=True, kw_only=True, omit_defaults=True):
    """One step along the branch: a submission that landed, or with no `id`, a commit from outside the queue."""

    commit: str
    before: str
    id: str = ""
    subject: str = ""
    by: str = ""
    at: float = 0.0


class Event(Struct, frozen=True, kw_only=True, omit_defaults=True):
    at: float
    event: EventKind
    by: str = ""
    kind: str = ""  # Of a hold; or a run's verdict, which may also be "cancelled".
    reason: str = ""
    until: float = 0.0  # When a run ended, or a pause is to.
    host: str = ""
    commit: str = ""
    run: str = ""
    check: str = ""
    numbers: tuple[tuple[int, int], ...] = ()  # The first and last `number` of each stretch of a run's members.
    files: int = 0  # Of a run that had only a share.
    flaked: bool = False  # This pass showed a failure to have been a flake.


class Wait(Struct, frozen=True, array_like=True):
    """From `at` on, a submission waited for this. With no cause, for nothing of its own."""

    at: float
    cause: WaitCause


class Clash(Struct, frozen=True, kw_only=True, omit_defaults=True):
    """A failed submission is tried on older tips. It fails on `fails_on`, and passes on `passes_on` if that is set."""

    own_base: str
    fails_on: str
    passes_on: str = ""
    is_done: bool = False
    cause: BranchChange | None = None  # What lies between the two, once that is one change.
