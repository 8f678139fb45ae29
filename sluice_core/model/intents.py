"""A landing that is decided. `landing/intents.py` has the rules."""

from functools import cached_property

from msgspec import Struct
from msgspec.structs import replace

from sluice_core.model.history import LandedChange
from sluice_core.model.outcomes import Withdrawn
from sluice_core.model.runs import Pass


class Preparing(Struct, frozen=True, tag="preparing"):
    """The pull requests of these members must be changed first. Till then nobody pushes."""

    members: tuple[str, ...]


class Inquiry(Struct, frozen=True, kw_only=True, omit_defaults=True):
    """The remote has refused `host` the landing. If it takes the empty commit from that host, a member is the cause."""

    host: str
    suspects: tuple[str, ...]
    are_named: bool = False  # For the first time, by a path in the remote's words.
    is_proven: bool = False  # Its one suspect is then refused.
    is_only_cause: bool = True  # Nothing else has cancelled the landing, so it goes on if that commit is refused too.


class Cancelled(Struct, frozen=True, kw_only=True, omit_defaults=True, tag="cancelled"):
    """Peers push an empty commit in place of the landing."""

    why: str = ""  # If a peer cancelled it, and no command.
    withdrawn: tuple[str, ...] = ()  # These members are `withdrawn`, unless the landing wins after all.
    outcomes: tuple[tuple[str, Withdrawn], ...] = ()  # Which each of those then gets.
    signatures: tuple[str, ...] = ()  # Of the empty commit.
    inquiry: Inquiry | None = None
    began_as_inquiry: bool = False  # The commit says so. It stays the same commit if the inquiry ends.


class Intent(Struct, frozen=True, kw_only=True, omit_defaults=True, dict=True):
    """It ends only when the branch has left `base`."""

    base: str
    commit: str
    works: tuple[LandedChange, ...]
    time: int  # The commits' date.
    passes: tuple[Pass, ...] = ()
    host: str = ""
    committer: str = ""  # The policy's.
    signatures: tuple[str, ...] = ()  # Of its commits, oldest first, so that any peer can build the same ones.
    refusal: str = ""  # The remote's words, if it refused the push.
    refuses_any: bool = False  # It has refused an empty commit too, so no member is the cause.
    stage: Preparing | Cancelled | None = None  # With none, it is to be pushed.

    @cached_property
    def members(self) -> tuple[str, ...]:
        return tuple(work.id for work in self.works)

    @property
    def preparing(self) -> tuple[str, ...]:
        return self.stage.members if isinstance(self.stage, Preparing) else ()

    @property
    def cancelled(self) -> Cancelled | None:
        return self.stage if isinstance(self.stage, Cancelled) else None

    @property
    def withdrawn(self) -> tuple[str, ...]:
        return self.cancelled.withdrawn if self.cancelled else ()

    @property
    def inquiry(self) -> Inquiry | None:
        return self.cancelled.inquiry if self.cancelled else None

    def called_off(self, why: str = "") -> "Intent":
        if not (cancelled := self.cancelled):
            return replace(self, stage=Cancelled(why=why))
        inquiry = cancelled.inquiry and replace(cancelled.inquiry, is_only_cause=False)
        return replace(self, stage=replace(cancelled, inquiry=inquiry))
