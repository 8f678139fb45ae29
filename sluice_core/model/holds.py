"""What keeps a branch from landing work: a hold, which follows from what peers see, or a pause."""

from collections.abc import Collection
from typing import Literal

from msgspec import Struct

from sluice_core.model.duties import Duty
from sluice_core.model.history import BranchChange, LandedChange
from sluice_core.model.runs import Failure

HoldKind = Literal["red", "paused", "policy", "no_host", "push_refused", "rewound", "records_lost"]
# In place of a peer's clock, on a pause that was asked for as a duration, until a peer has timed it.
ASKERS_CLOCK = Duty("", 0)


class Breakage(Struct, frozen=True, kw_only=True, omit_defaults=True):
    """What is known of why a tip is red."""

    failure: Failure
    suspects: tuple[BranchChange, ...] = ()  # The changes that the check was not run on, since it last passed.
    culprit: BranchChange | None = None
    unread: tuple[str, ...] = ()  # What the culprit changed, if all of it is outside the check's `paths`.
    further: tuple[BranchChange, ...] = ()  # Other changes that keep the tip red, and must be taken back as well.


class Hold(Struct, frozen=True, omit_defaults=True):
    kind: HoldKind
    reason: str
    check: str = ""  # The check that failed, or gave no result, on the tip.
    breakage: Breakage | None = None

    @property
    def culprit(self) -> str:
        """The commit that broke the branch, if that is known."""
        return self.breakage.culprit.commit if self.breakage and self.breakage.culprit else ""

    def names(self, works: Collection[LandedChange]) -> bool:
        """Whether one of these changes is among those that are shown to have broken the branch."""
        named = (self.breakage.culprit, *self.breakage.further) if self.breakage else ()
        return any(change and change.commit == work.commit for change in named for work in works)


class Pause(Struct, frozen=True, omit_defaults=True):
    reason: str
    allow: tuple[str, ...] = ()
    by: str = ""
    until: float = 0.0
    freeze_began_at: float | None = None  # If it is the policy's: when the latest of its open windows began.
    follows_a_restore: bool = False
    clock_of: Duty | None = None  # The peer whose clock began it, if one's did.

    @property
    def is_freeze(self) -> bool:
        return self.freeze_began_at is not None


class Pauses(Struct, frozen=True, kw_only=True, omit_defaults=True):
    """`landing/freezes.py` has the rules."""

    current: Pause | None = None
    expired: Pause | None = None  # The last `pause --until` that a clock ended, in case that clock was wrong.
    resumed_at: float = 0.0  # The policy's windows that had begun by then are lifted.
