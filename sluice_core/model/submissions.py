"""A submission: what was asked, and then either its progress through the queue or its outcome."""

from typing import Any, Literal

from msgspec import Struct
from msgspec.structs import replace

from sluice_core.base.names import digest
from sluice_core.base.text import short
from sluice_core.model.forge import Blocked, Heard, Reference, Undecided
from sluice_core.model.history import LandedChange
from sluice_core.model.lists import Lost
from sluice_core.model.outcomes import Arrived, Clash, ClashSearch, Failed, Landed, Outcome, Refused, Rejected, Undone
from sluice_core.model.repairs import Mending, PlannedRepair, Trouble
from sluice_core.model.runs import Failure
from sluice_core.model.states import State
from sluice_core.model.suites import FailedTest, Suspicion


class Request(Struct, frozen=True, kw_only=True, omit_defaults=True):
    """How a submission was sent."""

    at: float = 0.0
    ref: str = ""  # The ref that pins the head; empty where a branch does.
    pin: str = ""  # What that ref pointed to at admission.
    source: str = ""
    source_branch: str = ""  # The name of the submitter's local branch.
    message: str = ""  # The commit message that the submitter gave it, if any.
    including: tuple[str, ...] = ()  # Withdrawn or replaced submissions whose work it is meant to land.
    replaces: tuple[str, ...] = ()
    leaves_out: tuple[str, ...] = ()  # Those that it replaces, and whose work its submitter found missing from it.
    drops_tests: str = ""  # Its submitter's reason for losing tests.
    no_repair: bool = False


class Claim(Struct, frozen=True, omit_defaults=True):
    """How a head has another's work: as a `copy` of its last commit, or a `takeover` of it or of its first `part`."""

    kind: Literal["copy", "takeover", "part"]
    up_to: str = ""  # Its commit where that work ends, if further work follows.


class Descent(Struct, frozen=True, kw_only=True, omit_defaults=True):
    """The earlier heads of its work, and what a later one can know it by once its own head is gone."""

    authored: str = ""  # Of its last commit, as are the `traces`.
    traces: tuple[str, ...] = ()
    first_authored: str = ""  # Of its first commit, if it has several.
    rewrites: tuple[str, ...] = ()  # Those that waited, or had landed as repaired.
    heir_of: dict[str, Claim] = {}


def heir_key(id: str) -> str:
    return digest("heir", id)[:16]


class Relations(Struct, frozen=True, kw_only=True, omit_defaults=True):
    """How a head's commits stand to those of other submissions."""

    stacked_on: dict[str, str] = {}  # Those whose head it contains, but not their landing. Each comes with that head.
    builds_on: tuple[str, ...] = ()  # Rejected ones whose head it contains, so that their work lands with it.
    shares: tuple[str, ...] = ()  # Others that landed commits of its head.
    restores: tuple[LandedChange, ...] = ()  # The undone work that it brings back, oldest first.
    taken_over: tuple[LandedChange, ...] = ()  # That of it which its head has with none of the undone commits.
    revives: tuple[str, ...] = ()  # Undone submissions of which it brings back only some commits.
    pushed: tuple[str, ...] = ()  # The newest of the commits from outside the queue that it brings back.


def brings_back(pushed: tuple[str, ...]) -> str:
    return f"it brings back {', '.join(map(short, pushed))}, which had been pushed past the queue and undone"


class Offer(Struct, frozen=True, omit_defaults=True):
    """A repair that has passed its checks and needs a review. It has no commit until what it was made on has landed."""

    repair: str
    base: str = ""
    commit: str = ""  # The repaired change on `base`, as a child of the author's head.


class RepairReview(Struct, frozen=True, kw_only=True, omit_defaults=True):
    """How a pull request's repair stood when its gates were last judged."""

    judged: str = ""  # The repair's commit.
    has_reviews: bool = False  # Whether the pull request needs any.
    offer: Offer | None = None  # The latest, which may be of an earlier repair.


class Aftermath(Struct, frozen=True, kw_only=True, omit_defaults=True):
    """What more a pull request is to show once it has landed."""

    restored_by: str = ""  # The landed submission that has its work, since that was undone.


class PullRequestLink(Struct, frozen=True, kw_only=True, omit_defaults=True):
    """A submission's pull request."""

    number: int
    url: str
    branch: str = ""  # Its own branch, unless that is in a fork.
    message: str = ""  # Its title, number and body, as a commit message.
    drops_tests: str = ""  # The reason for losing tests that its body gives.
    gate: str | None = None  # What the forge's rules still ask of it, if anything. None until they have been read.
    verdict: Blocked | Undecided | None = None  # The forge's own word, where that keeps it from landing.
    reviewed_above: str = ""  # A head of the one under it. Its approvals were found to cover all that it adds to that.
    shows_all: bool = False  # Its author made it against the branch itself, so its diff shows all its commits.
    depends_on: tuple[Reference, ...] = ()
    untrusted: bool = False  # It is from a fork, and no writer has vouched for this head.
    reviewed: bool = False  # A writer's approval stands for this head, which may count for a change of policy.
    under: tuple[int, ...] = ()  # The pull requests under it that are not queued yet.
    shown: State = "queued"  # The last outcome that the pull request was seen to show.
    is_amended: bool = False  # More has since been found out about that outcome.
    command: Heard | None = None  # The newest that was acted on, if known. Once it has landed, only this one is kept.
    undo: tuple[str, State] | None = None  # The latest undo of it, as the pull request is to show that.
    aftermath: Aftermath = Aftermath()
    repair: RepairReview = RepairReview()


class Analysis(Struct, frozen=True, kw_only=True, omit_defaults=True):
    """What a peer learnt by examining a head against the tip `base`."""

    base: str
    reads: tuple[str, ...] = ()  # The required checks whose key it changes.
    policy_change: Literal["none", "with other files", "alone"] = "none"
    guarded: tuple[str, ...] = ()  # The paths and patterns in which it changes what needs approval.
    judged_on: str = ""  # The latest tip that it was found to merge with.
    repeats: tuple[str, ...] = ()  # It cannot share a trial with these, which are ahead of it.
    compared: bool = False  # Whether it was tried for conflicts against those ahead of it.
    bases: tuple[str, ...] = ()  # What its own commits were built on, if they include a merge.
    drops_tests: str = ""  # The reason for losing tests that its own commits give.

    @property
    def changes_policy(self) -> bool:
        return self.policy_change != "none"


class UndoReviews(Struct, frozen=True, kw_only=True, omit_defaults=True):
    """The approvals of an undo. Each table is by the number of a pull request that it takes back."""

    needed: int | None = None  # None until the branch's protection has been read.
    after: dict[int, Heard] = {}  # Commands later than these are known to be later than the undo.
    given: dict[int, int] = {}
    askers: dict[int, str] = {}  # Who stands as its asker there, if it was asked for from a clone.
    doubted: tuple[int, ...] = ()  # Those with a cancel that may or may not be later than the undo.


class TurnedAway(Struct, frozen=True, kw_only=True, omit_defaults=True):
    """The remote refused a landing that had this submission, and then took an empty commit."""

    times: int
    last_landing: str | None = None  # The branch's, when that last happened.


class Progress(Struct, frozen=True, kw_only=True, omit_defaults=True, tag="queued"):
    """What is known of a submission only while it waits."""

    due: int = 0  # Once the branch has had this many outcomes, no priority overtakes it.
    analysis: Analysis | None = None
    approval: str = ""  # An approver's signature on its head.
    new_url_in: str = ""  # The file of a submodule in which a host found a URL that needs approval.
    allowed_to: Literal["wait", "be tested", "land"] = "wait"  # By the `admit` command, if there is one.
    not_yet: str = ""  # What that command said, if it has put the submission off.
    conflicts_with: tuple[str, ...] = ()  # Those ahead of it that it does not merge with.
    conflict_paths: tuple[str, ...] = ()
    unrun_drivers: dict[str, str] = {}  # As in `Landed`.
    screened: bool = False  # It was in a red trial whose failures all lay with others.
    suspicion: Suspicion | None = None
    acquittals: int = 0  # How often it was suspected, and then passed alone.
    heard_of: tuple[str, ...] = ()  # The events of its wait that `notify` has been told.
    bystanders: tuple[str, ...] = ()  # Of an undo of a commit from outside: the heads that wait beside it.
    is_for_red_tip: bool = False  # Of an undo: the hold named what it takes back, so it is meant to mend the branch.
    reviews: UndoReviews = UndoReviews()  # Of an undo.
    turned_away: TurnedAway | None = None
    trouble: Trouble | None = None


_NO_PROGRESS = Progress()


class Wait(Struct, frozen=True, array_like=True):
    """From `at` on, `status` gave this reason."""

    at: float
    reason: str | None  # Empty while it had a run. None if that was not noted.


class Submission(Struct, frozen=True, kw_only=True, omit_defaults=True):
    id: str
    head: str
    subject: str
    submitter: str
    number: int = 0  # Its place in the order of admission.
    admitted_in: int = 0
    request: Request = Request()
    undoes: tuple[LandedChange, ...] = ()  # Newest first. An undo's `head` is the commit of the first of these.
    priority: int = 0
    after: tuple[str, ...] = ()
    pull_request: PullRequestLink | None = None
    relations: Relations = Relations()
    descent: Descent = Descent()
    waits: tuple[Wait, ...] = ()  # The first is when a peer first saw it.
    flaky_tests: tuple[FailedTest, ...] = ()  # Those that flaked in files which it adds or changes.
    lost: Lost = Lost()
    mending: Mending = Mending()
    stage: Progress | Outcome = _NO_PROGRESS

    @property
    def waiting(self) -> bool:
        return isinstance(self.stage, Progress)

    @property
    def state(self) -> State:
        return "queued" if isinstance(self.stage, Progress) else self.stage.state

    @property
    def progress(self) -> Progress:
        """Nothing is left of it once there is an outcome."""
        return self.stage if isinstance(self.stage, Progress) else _NO_PROGRESS

    @property
    def analysis(self) -> Analysis | None:
        return self.stage.analysis if isinstance(self.stage, Progress) else None

    @property
    def outcome(self) -> Outcome:
        assert not isinstance(self.stage, Progress), f"{self.id} has no outcome yet"
        return self.stage

    @property
    def reason(self) -> str:
        """For its outcome, with whatever has been found out since."""
        outcome = self.outcome
        reason = outcome.reason + outcome.finding if isinstance(outcome, Failed) else outcome.reason
        if isinstance(outcome, Rejected):
            reason += self.mending.note
        elif isinstance(outcome, Landed) and self.mending.changes:
            reason += f"; repaired by {', '.join(dict.fromkeys(step.name for step in self.mending.changes))}"
        if self.relations.pushed and isinstance(outcome, Landed | Rejected):
            reason += f"; {brings_back(self.relations.pushed)}"
        return reason

    @property
    def arrived(self) -> Arrived | None:
        return self.stage.arrived if isinstance(self.stage, Landed | Undone) else None

    @property
    def work(self) -> LandedChange | None:
        """What it did to the branch, if it has ever landed."""
        return self.arrived.work if self.arrived else None

    @property
    def undone_by(self) -> str | None:
        return self.stage.by if isinstance(self.stage, Undone) else None

    @property
    def is_rewound(self) -> bool:
        return self.state == "undone" and not self.undone_by

    @property
    def clash(self) -> ClashSearch | Clash | None:
        return self.stage.clash if isinstance(self.stage, Failed) else None

    @property
    def is_unvouched(self) -> bool:
        """Whether its head is from a fork, and no writer has vouched for it."""
        return self.pull_request is not None and self.pull_request.untrusted

    @property
    def is_head_dropped(self) -> bool:
        return isinstance(self.stage, Rejected) and bool(self.stage.dropped_with)

    @property
    def failures(self) -> tuple[Failure, ...]:
        """The runs that it was rejected on, or the optional checks that failed once it had landed."""
        if isinstance(self.stage, Failed | Refused):
            return self.stage.failures
        return self.arrived.failures if self.arrived else ()

    @property
    def commits_off_the_branch(self) -> list[str]:
        """Where work that is not on the branch may still be found: its head, and a landing that was rewound."""
        if self.state in ("landed", "empty"):
            return []
        heads = [] if self.undoes else [self.head]
        return [*heads, self.work.commit] if self.work and self.is_rewound else heads

    @property
    def descent_keys(self) -> list[str]:
        """What another head of its work finds it by."""
        heir_of = self.descent.heir_of if self.state == "landed" else ()
        return [*filter(None, [self.descent.authored]), *map(heir_key, heir_of)]

    @property
    def landing_message(self) -> str:
        """What it is to land under, if not its commits' own messages."""
        return self.request.message or (self.pull_request.message if self.pull_request else "")

    @property
    def drops_tests(self) -> str:
        """Its reason for losing tests, if it gives one."""
        givers = (self.arrived, self.request, self.pull_request, self.analysis)
        return next((giver.drops_tests for giver in givers if giver and giver.drops_tests), "")

    @property
    def is_unshown(self) -> bool:
        """Whether its pull request has yet to show its outcome."""
        return self.pull_request is not None and (self.pull_request.shown != self.state or self.pull_request.is_amended)

    @property
    def planned_repair(self) -> PlannedRepair | None:
        return self.progress.trouble.planned if self.progress.trouble else None

    @property
    def offer(self) -> Offer | None:
        """That of its present repair."""
        offer = self.pull_request.repair.offer if self.pull_request else None
        return offer if offer and offer.repair == self.mending.commit else None

    @property
    def shown_head(self) -> str:
        """The commit that its pull request is to show, and that the gates are judged on."""
        offer = self.pull_request.repair.offer if self.pull_request else None
        return offer.commit if offer and offer.commit else self.head

    def with_mending(self, **changes: Any) -> "Submission":
        return replace(self, mending=replace(self.mending, **changes))

    def with_trouble(self, **changes: Any) -> "Submission":
        assert self.progress.trouble, f"{self.id} is not being repaired"
        return self.with_progress(trouble=replace(self.progress.trouble, **changes))

    def unrepaired(self) -> "Submission":
        """As its author's head, with no round of repairs begun. What has been tried still counts."""
        if not self.mending.steps and not self.mending.tried:
            return self
        plain = self.with_mending(steps=(), ahead={}, tried=(), made_for={})
        plain = plain if self.mending.earned else replace(plain, lost=Lost())
        if plain.progress.trouble:
            return plain.with_progress(trouble=Trouble(failed=self.mending.earned))
        return plain.with_analysis(judged_on="") if plain.analysis else plain

    def with_request(self, **changes: Any) -> "Submission":
        return replace(self, request=replace(self.request, **changes))

    def with_relations(self, **changes: Any) -> "Submission":
        return replace(self, relations=replace(self.relations, **changes))

    def with_progress(self, **changes: Any) -> "Submission":
        assert isinstance(self.stage, Progress), f"{self.id} no longer waits"
        return replace(self, stage=replace(self.stage, **changes))

    def with_analysis(self, **changes: Any) -> "Submission":
        assert self.analysis, f"{self.id} has not been examined"
        return self.with_progress(analysis=replace(self.analysis, **changes))

    def with_arrived(self, **changes: Any) -> "Submission":
        assert isinstance(self.stage, Landed | Undone), f"{self.id} has never landed"
        return replace(self, stage=replace(self.stage, arrived=replace(self.stage.arrived, **changes)))

    def unexamined(self) -> "Submission":
        """As it is when a peer must examine it again."""
        return self.with_progress(analysis=None).with_relations(stacked_on={})
