"""The outcomes of a submission. Each has only what belongs to it."""

from typing import ClassVar

from msgspec import Struct

from sluice_core.base.text import short
from sluice_core.model.history import BranchChange, LandedChange
from sluice_core.model.runs import Failure
from sluice_core.model.states import State


class _Outcome(Struct, frozen=True, kw_only=True, omit_defaults=True, tag=str.lower):
    """`conclude` fills in the number and the times."""

    reason: str
    number: int = 0  # Its place among the branch's outcomes.
    given_in: int = 0
    at: float = 0.0


class Arrived(Struct, frozen=True, kw_only=True, omit_defaults=True):
    """How a submission reached the branch. That stays true when it is undone."""

    work: LandedChange
    height: int = 0  # The branch's, just after it landed.
    number: int = 0  # Of the outcome with which it first landed.
    failures: tuple[Failure, ...] = ()  # Of checks with `required = false`.
    moved: dict[str, bool] | None = None  # Of an undo: whose work it put back (true), or took off. None if not known.
    drops_tests: str = ""


class Landed(_Outcome, frozen=True, kw_only=True):
    state: ClassVar[State] = "landed"

    arrived: Arrived
    unrun_drivers: dict[str, str] = {}  # Files that others changed too, and the merge driver that is named for each.


class Undone(_Outcome, frozen=True, kw_only=True):
    state: ClassVar[State] = "undone"

    arrived: Arrived
    by: str | None = None  # The undo. With none, the branch was rewound past it.
    undone_at: float = 0.0  # Format 1 did not note it.


class Rejected(_Outcome, frozen=True, kw_only=True):
    """An outcome after which its submitter still needs the head."""

    dropped_with: str = ""  # Since this one was withdrawn, which may be itself, the remote is not to keep its head.


class ClashSearch(Struct, frozen=True, kw_only=True, omit_defaults=True, tag="search"):
    """A failed submission is being tried on its own base, and on what has landed since."""

    own_base: str
    passes_there: bool = False


class Clash(Struct, frozen=True, kw_only=True, omit_defaults=True, tag="found"):
    """A failed submission passes on its own base. With no `cause`, no one change could be shown to make it fail."""

    own_base: str
    cause: BranchChange | None = None


class Failed(Rejected, frozen=True, kw_only=True):
    state: ClassVar[State] = "failed"

    failures: tuple[Failure, ...]
    clash: ClashSearch | Clash | None = None
    is_by_guard: bool = False  # Its run passed, with too few tests.

    @property
    def finding(self) -> str:
        """What is known of a clash, in words that go on from the reason."""
        match self.clash:
            case ClashSearch(own_base=base, passes_there=True):
                search = "sluice is still looking for the change that it clashes with"
                return f"; what failed passes on its own base, {short(base)}, and {search}"
            case Clash(own_base=base, cause=BranchChange() as cause):
                other = f"{cause.id or short(cause.commit)} ({cause.subject}, {cause.by})"
                return f"; what failed passes on its own base, {short(base)}, and clashes with {other}"
            case Clash(own_base=base):
                return f"; what failed passes on its own base, {short(base)}, so it clashes with what has landed since"
        return ""


class Conflict(Rejected, frozen=True, kw_only=True):
    state: ClassVar[State] = "conflict"

    others: tuple[str, ...] = ()
    paths: tuple[str, ...] = ()
    union_paths: tuple[str, ...] = ()  # Those in which both sides only added lines.
    rebase_from: tuple[str, ...] = ()  # What a rebase must leave behind, where git would not find that by itself.
    bases: tuple[str, ...] = ()  # What its own commits were built on. After a force push, git cannot find that.


class Refused(Rejected, frozen=True, kw_only=True):
    state: ClassVar[State] = "refused"

    failures: tuple[Failure, ...] = ()  # The runs that gave no result, if that is why.
    carries: tuple[str, ...] = ()  # The dropped or rewound submissions that it is built on, if that is why.
    rebase_from: tuple[str, ...] = ()  # What a rebase must then leave behind.
    is_for_good: bool = False  # Of an undo: another would be refused too.
    is_by_remote: bool = False  # The remote will not take its change, as for a protected file.


class Empty(_Outcome, frozen=True, kw_only=True):
    state: ClassVar[State] = "empty"


class Withdrawn(_Outcome, frozen=True, kw_only=True):
    state: ClassVar[State] = "withdrawn"
    is_unasked: bool = False  # Nobody took its request back: something else happened to its pull request.


class Replaced(_Outcome, frozen=True, kw_only=True):
    state: ClassVar[State] = "replaced"

    by: str


class Forgotten(_Outcome, frozen=True, kw_only=True):
    """An outcome so old that only the archive's index has it."""

    state: State


Outcome = Landed | Undone | Failed | Conflict | Refused | Empty | Withdrawn | Replaced | Forgotten
