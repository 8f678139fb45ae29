"""The records: everything sluice knows about one branch.

In these and all their parts, fields at their default are not stored, so a default is part of the format. A field whose
name ends in `_in` is a sequence number of the records. One that ends in `at` is some host's wall clock, and only
pauses go by one.
"""

from typing import Any, Literal, assert_never

from msgspec import Struct
from msgspec.structs import replace

from sluice_core.model.archive import NO_ARCHIVE, Archive
from sluice_core.model.callbacks import Callback
from sluice_core.model.checks import Checks
from sluice_core.model.duties import Duty
from sluice_core.model.forge import Heard
from sluice_core.model.history import Event, NotedCommit
from sluice_core.model.holds import Hold, HoldKind, Pause, Pauses
from sluice_core.model.intents import Intent
from sluice_core.model.runs import Result, Run, RunPurpose, Trial
from sluice_core.model.states import EventKind
from sluice_core.model.submissions import Submission

FORMAT = 2


class Position(Struct, frozen=True, kw_only=True, omit_defaults=True):
    """Where the branch was last seen."""

    tip: str | None = None
    height: int = 0  # How often the tip has moved.
    last_landing: str | None = None
    cancelled_in_a_row: int = 0  # Landings, since the last that reached the branch.
    accepted: bool = False  # An operator took the branch as it is, and no peer has acted on that yet.
    noted: str | None = None  # The tip up to which its commits are in the log. Unlike `tip`, it moves during a hold.
    forced_in: int = 0  # When it was last seen to have lost commits.
    cut_in: int = 0  # The latest version that keeps none before it, since those hold commits that the branch has not.
    sources: dict[str, str] = {}  # Where each of its `submit_from` branches was.


class HostState(Struct, frozen=True, kw_only=True, omit_defaults=True):
    """What this branch has seen of one incarnation of a host."""

    incarnation: int
    wrote_in: int = 0
    silent_at_renewal: int | None = None  # It counts as silent until its card's `renewal` changes.
    contradicted: int = 0  # Its latest failures in a row that another host passed.


class TrackedPullRequest(Struct, frozen=True, kw_only=True, omit_defaults=True):
    """What must be remembered of an open pull request, so that nothing on it is acted on twice."""

    head: str
    base: str
    submission: str = ""  # The latest one.
    label_event: int = 0  # The newest adding of the label, and the newest command, that were acted on.
    command: Heard = Heard()
    retargeting: int = 0  # Likewise, of the changes of its base that void a request.
    closing: int = 0  # Likewise.
    label_event_at_head: int | None = None  # The newest adding of the label when this head was first seen.
    trusted: bool = False  # A writer has vouched for this head.
    asked_by: Literal["", "a merger", "auto", "stop"] = ""  # What last put it in the queue, or keeps it out.
    stopped_at: str = ""  # Its branch's head when it was turned down. Only a push from there is known to be later.
    labelling: bool = False  # sluice is to add the label, and has not yet seen that it did.
    priority: int = 0
    moves: tuple[str, ...] = ()  # Commits that sluice may have moved its branch to. None of them is a new head.
    retargeted: bool = False  # sluice may have changed its base from `base` to this branch.

    @property
    def is_stopped(self) -> bool:
        return self.asked_by == "stop"


class KeptStop(Struct, frozen=True, omit_defaults=True):
    """What is remembered of a pull request that was stopped, while it is not tracked."""

    stands: bool = False
    head: str = ""  # As `stopped_at`.
    cancels: tuple[int, ...] = ()  # Those that were heard, and so stop nothing anew.


class Answer(Struct, frozen=True):
    """Why a request on a pull request was not carried out."""

    marker: str  # The first line of the comment that says so.
    to: str  # Empty if it came from sluice's own account.
    why: str


class ForgeState(Struct, frozen=True, kw_only=True, omit_defaults=True):
    talker: Duty | None = None  # The one host that now talks to the forge for this branch.
    listed_in: int = 0  # Pull requests were looked for, for each submission that was admitted by this version.
    pull_requests: dict[int, TrackedPullRequest] = {}
    stops: dict[int, KeptStop] = {}
    answers: dict[int, tuple[Answer, ...]] = {}  # By pull request: those that it has not been seen to show.
    outsiders_answered: dict[int, int] = {}  # How many, in the last hour that had any.


class History(Struct, frozen=True, kw_only=True, omit_defaults=True):
    events: tuple[Event, ...] = ()  # The latest. Older ones are in the archive.
    attendance: dict[str, tuple[int, EventKind]] = {}  # Each host's incarnation, and its latest event.
    told_hold: HoldKind | None = None  # The hold whose lifting `notify` is to hear of.
    pages: int = 0  # Of submissions in the archive.
    event_pages: int = 0
    commits: tuple[NotedCommit, ...] = ()  # The latest that the branch has had. Older ones are in the archive.
    commit_pages: int = 0
    edits: int = 0  # With `pages`, it rises whenever the archive changes.


class Counters(Struct, frozen=True, kw_only=True, omit_defaults=True):
    first_id: str = ""  # The first ever admitted. It tells records begun again from the ones that they replace.
    admitted: int = 0
    outcomes: int = 0
    landed: int = 0
    decided: int = 0  # With `rejected`, the recent share of bad submissions.
    rejected: int = 0
    rejected_by_name: int = 0  # Those of them for which a report named the files.
    cut_short_s: float = 0.0  # The time of all runs that ended with no verdict.


class Records(Struct, frozen=True, kw_only=True, omit_defaults=True):
    format: int  # That in which they were found. They are always written in `FORMAT`.
    branch: str
    epoch: int = 0
    seq: int = 0
    moved_to: str | None = None  # Another profile, which now has the records.

    position: Position = Position()
    intent: Intent | None = None
    hold: Hold | None = None
    pauses: Pauses = Pauses()

    submissions: dict[str, Submission] = {}
    trials: dict[str, Trial] = {}
    runs: dict[str, Run] = {}
    results: dict[str, Result] = {}
    checks: Checks = Checks()

    hosts: dict[str, HostState] = {}
    callbacks: dict[str, Callback] = {}
    forge: ForgeState = ForgeState()

    counters: Counters = Counters()
    history: History = History()
    archive: Archive = NO_ARCHIVE  # Not in `records.json`: the other files of this version, which `codec` attaches.

    @property
    def tip(self) -> str | None:
        return self.position.tip

    @property
    def pause(self) -> Pause | None:
        return self.pauses.current

    @property
    def landing(self) -> tuple[str, ...]:
        """The submissions whose landing is decided, and not yet seen on the branch."""
        return self.intent.members if self.intent else ()

    @property
    def firm_runs(self) -> list[Run]:
        """The runs that keep their slot. To the planner, the slots of the others are free."""
        return [run for run in self.runs.values() if not self.gives_way(run.purpose, run.check)]

    def gives_way(self, purpose: RunPurpose, check: str) -> bool:
        """Whether such a run takes only an idle slot, and leaves it to any firm run."""
        match purpose:
            case "decide" | "repair":
                return False
            case "explain":
                return True
            case "audit":
                return not (check in self.checks.audits and self.checks.audits[check].is_overdue)
            case _:
                assert_never(purpose)

    def with_run(self, run: Run) -> "Records":
        return replace(self, runs={**self.runs, run.id: run})

    def without_run(self, id: str) -> "Records":
        return replace(self, runs={other: run for other, run in self.runs.items() if other != id})

    def with_position(self, **changes: Any) -> "Records":
        return replace(self, position=replace(self.position, **changes))

    def cut_off(self) -> "Records":
        """The version that these become is to keep no earlier one, nor the landings that those hold."""
        return self.with_position(cut_in=self.seq + 1)

    def with_pauses(self, **changes: Any) -> "Records":
        return replace(self, pauses=replace(self.pauses, **changes))

    def with_checks(self, **changes: Any) -> "Records":
        return replace(self, checks=replace(self.checks, **changes))

    def with_forge(self, **changes: Any) -> "Records":
        return replace(self, forge=replace(self.forge, **changes))

    def with_counters(self, **changes: Any) -> "Records":
        return replace(self, counters=replace(self.counters, **changes))

    def with_history(self, **changes: Any) -> "Records":
        return replace(self, history=replace(self.history, **changes))


def empty(branch: str) -> Records:
    """The records of a branch that has none yet."""
    return Records(format=FORMAT, branch=branch)
