"""Every reason for which a submission has no outcome yet.

A *bar* keeps it out of trials, so that others go past it: `plan/bars.py` finds those. `report/blockers.py` adds the
*delays*, and `report/reasons.py` has the one sentence for each. A new reason is a new case here.
"""

from typing import Literal, assert_never

from msgspec import Struct

from sluice_core.model.runs import Run


class _Blocker(Struct, frozen=True):
    pass


class ForgeUnasked(_Blocker, frozen=True):
    """No peer can ask the forge."""

    problem: str


class NotLookedFor(_Blocker, frozen=True):
    """Pull requests are optional, and no peer has yet seen whether it has one."""


class NoPullRequest(_Blocker, frozen=True):
    pass


class Unvouched(_Blocker, frozen=True):
    """It comes from a fork."""


class PullRequestsUnder(_Blocker, frozen=True):
    numbers: tuple[int, ...]


class Gate(_Blocker, frozen=True):
    """The forge's rules ask for this, in words that follow "waits for". None while they have not been read."""

    what: str | None


class UndoUnreviewed(_Blocker, frozen=True):
    """An undo lacks approvals on these pull requests. With none, it lacks a `sluicectl approve`."""

    numbers: tuple[int, ...] = ()
    needed: int = 0
    given: int = 0
    has_asker: bool = True
    stand_in: str = ""  # Who stands as its asker, by approving first.


class Unadmitted(_Blocker, frozen=True):
    """The `admit` command has yet to answer."""

    stopped_hosts: tuple[str, ...] = ()  # Those that have the command, if all of them have stopped.


class PutOff(_Blocker, frozen=True):
    """The `admit` command says "not yet"."""

    words: str


class NeedsApproval(_Blocker, frozen=True):
    paths: tuple[str, ...]


class DropsUnapproved(_Blocker, frozen=True):
    """It gives this reason for losing tests, and the policy names approvers."""

    reason: str


class UnknownAfter(_Blocker, frozen=True):
    id: str


class BehindUndo(_Blocker, frozen=True):
    """A waiting undo would change what it depends on."""


class InRepair(_Blocker, frozen=True):
    """It waits for this repair's run, or for the repairs of those `behind`."""

    name: str
    behind: tuple[str, ...]


class Suspected(_Blocker, frozen=True):
    """It is to be tried alone."""


class Untouched(_Blocker, frozen=True):
    """No peer has taken it up."""


class BehindBarred(_Blocker, frozen=True):
    """It lands after the submission `id`, which has this bar."""

    id: str
    bar: "Bar"


class Rivals(_Blocker, frozen=True):
    """It cannot be tested with these, which are ahead of it."""

    ids: tuple[str, ...]
    conflict_paths: tuple[str, ...] | None  # None if it merges with them, and only repeats them.


class BehindPolicy(_Blocker, frozen=True):
    """The submission `id` is ahead of it, and changes the policy that it must meet."""

    id: str


class LandsAlone(_Blocker, frozen=True):
    """It changes only the policy, or the remote has refused a landing of it. So it waits for all that is ahead."""

    was_turned_away: bool = False


class BehindTurnedAway(_Blocker, frozen=True):
    """The submission `id` is ahead of it, and is to be pushed alone."""

    id: str


class ForgeUndecided(_Blocker, frozen=True):
    """It has passed, and the forge does not know yet whether its rules are met."""


class Moving(_Blocker, frozen=True):
    """The records are on their way to this profile."""

    profile: str


class WithdrawalPending(_Blocker, frozen=True):
    pass


class BeingLanded(_Blocker, frozen=True):
    pass


class Running(_Blocker, frozen=True):
    runs: tuple[Run, ...]
    why: Literal["to land", "narrowing", "own base"]


class NoBranch(_Blocker, frozen=True):
    pass


class Held(_Blocker, frozen=True):
    kind: str
    fails_too: bool = False  # The tip is red, and it has been tried there, and does not mend that.


class BehindPaused(_Blocker, frozen=True):
    """It is let through a pause, and these, which it lands after, are not."""

    ids: tuple[str, ...]


class NoPeer(_Blocker, frozen=True):
    pass


class After(_Blocker, frozen=True):
    ids: tuple[str, ...]


class Tried(_Blocker, frozen=True):
    """A trial of it has ended so, and that does not decide it yet."""

    state: Literal["red", "green", "stuck"]


class NoSlot(_Blocker, frozen=True):
    is_on_ci: bool = False


ForgeBar = ForgeUnasked | NotLookedFor | NoPullRequest | Unvouched | PullRequestsUnder | Gate | UndoUnreviewed
LocalBar = (
    Unadmitted | PutOff | NeedsApproval | DropsUnapproved | UnknownAfter | BehindUndo | InRepair | Suspected | Untouched
)
OwnBar = ForgeBar | LocalBar
PlaceBar = BehindBarred | Rivals | BehindPolicy | BehindTurnedAway | LandsAlone
Bar = OwnBar | PlaceBar
BranchDelay = Moving | NoBranch | Held | BehindPaused | NoPeer
Delay = BranchDelay | WithdrawalPending | BeingLanded | Running | ForgeUndecided | After | Tried | NoSlot
Blocker = Bar | Delay


def awaits_someone(blocker: Blocker) -> bool:
    """Whether it ends only when somebody outside the queue does something, so that nobody can say when."""
    match blocker:
        case BehindBarred(bar=bar):
            return awaits_someone(bar)
        case Unadmitted(stopped_hosts):
            return bool(stopped_hosts)
        case ForgeUnasked() | NoPullRequest() | Unvouched() | PullRequestsUnder() | Gate() | PutOff() | NeedsApproval():
            return True
        case DropsUnapproved():
            return True
        case Moving() | NoBranch() | Held() | BehindPaused() | NoPeer() | WithdrawalPending() | UndoUnreviewed():
            return True
        case NotLookedFor() | UnknownAfter() | BehindUndo() | Suspected() | Untouched() | Rivals() | BehindPolicy():
            return False
        case (
            LandsAlone()
            | InRepair()
            | BehindTurnedAway()
            | ForgeUndecided()
            | BeingLanded()
            | Running()
            | After()
            | Tried()
            | NoSlot()
        ):
            return False
        case _:
            assert_never(blocker)
