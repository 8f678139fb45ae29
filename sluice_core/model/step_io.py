"""What goes into a step, and what comes out."""

from collections.abc import Mapping
from typing import Literal

from msgspec import Struct

from sluice_core.model.cards import Card, Finished, NewUrl, Published
from sluice_core.model.envelope import Arrival
from sluice_core.model.facts import Merge
from sluice_core.model.forge import ForgeView, ForgeWork
from sluice_core.model.records import Records
from sluice_core.model.runs import Ran, RepairResult, Verdict
from sluice_core.model.suites import FailedTest
from sluice_core.policy.model import Check, Policy, Repair, TroubleKind

TimerKind = Literal[
    "silence",
    "overtime",
    "sick",
    "leave",
    "tip",
    "push",
    "missing head",
    "callback",
    "no admitter",
    "signer",
    "forge",
    "stray",
    "shards",
    "clock",
    "slow repair",
]
# What a peer is timing: its kind, then whatever identifies it. A change in any part starts a new timer.
Timer = tuple[TimerKind, *tuple[str | int, ...]]


class Remembered(Struct, frozen=True):
    """The newest sound version of the records that this peer has seen."""

    epoch: int
    seq: int
    first_id: str


class View(Struct, frozen=True, kw_only=True):
    """What one fetch showed of a branch."""

    tip: str | None
    # A fetch is not atomic. True if this one began after the current version of the records was first read.
    settled: bool = False
    arrivals: tuple[Arrival, ...] = ()
    branches: Mapping[str, str] = {}
    ci_branches: Mapping[str, str] = {}  # Those under `sluice-ci/`, which are not among the others.
    cards: Mapping[str, Card] = {}
    # Waiting submissions whose ref is gone and whose head this peer does not have.
    missing: frozenset[str] = frozenset()
    unexplainable: frozenset[str] = frozenset()  # Likewise, failed ones whose clash is being searched for.
    repairs: frozenset[str] = frozenset()  # The commits of repairs that this peer has.
    remembered: Remembered | None = None
    forge: ForgeView | None = None  # On a peer that has a token.
    crowded: bool = False  # Whether versions have lately come so fast that writes are likely to collide.
    # For each timer that the last decision named: the seconds spanned by successful fetches since it began.
    waited_s: Mapping[Timer, float] = {}
    now: float = 0.0  # The wall clock, for dates only.


class Unapproved(Struct, frozen=True):
    """A member of a candidate that moves a submodule with no approval, and the trees before and after it."""

    id: str
    before: str
    after: str


class Tested(Struct, frozen=True, kw_only=True):
    """What a run's reports say."""

    failed: tuple[FailedTest, ...] = ()
    failed_files: frozenset[str] = frozenset()
    passed: frozenset[str] = frozenset()  # The names of those that were sought, and passed.
    seconds: Mapping[str, float] = {}  # By file. Every file in which a test ran is here.
    ran: int | None = None  # How many tests ran, not counting the skipped. None if no report was found.
    listed: bytes | None = b""  # All its tests, as `checks/lists.py` writes them. None if they are too many to read.


class Ended(Struct, frozen=True):
    """How a run ended, as the place where it ran tells it."""

    verdict: Verdict
    reason: str
    log: bytes
    duration_s: float
    new_url: NewUrl | None = None
    url: str = ""  # Of the CI's job.
    tested: Tested = Tested()
    setup_s: float = 0.0  # Until `run` began.
    ran: Ran | None = None  # Once it is judged: see `endings`.
    repaired: RepairResult | None = None


class PushRefusal(Struct, frozen=True):
    """The remote has refused this peer's push of `commit` to the branch, `times` times."""

    commit: str
    words: str
    times: int = 1


class Peer(Struct, frozen=True, kw_only=True):
    """The peer that takes the step."""

    card: Card
    lease_s: float = 30.0
    poll_s: float = 1.0
    free_slots: int = 0
    is_needed_elsewhere: bool = False  # Another queue of this host waits for a slot.
    running: Mapping[str, str] = {}  # The key of each run it has going on this branch, by the run's id.
    watching: frozenset[str] = frozenset()  # The branches of the runs on the CI that it has watched.
    finished: tuple[Finished, ...] = ()
    callbacks_done: Mapping[str, str] = {}  # By the callback's id: "" or, from `admit`, why it refuses.
    not_yet: Mapping[str, str] = {}  # Likewise, why `admit` puts a submission off. It goes on being asked.
    push_refusal: PushRefusal | None = None

    @property
    def slots(self) -> int:
        """Those that this branch has or may take."""
        return self.free_slots + len(self.running)


class RepairJob(Struct, frozen=True, kw_only=True):
    """What the run of a repair needs besides. Its checkout is the `merge` of `head` with `onto`."""

    repair: Repair
    on: TroubleKind
    policy: Policy
    onto: str
    head: str
    merge: Merge
    files: frozenset[str]  # What it may change, if it has no `paths`.
    brief: str


class Job(Struct, frozen=True, kw_only=True):
    """All that a place needs for one run."""

    run: str
    key: str
    check: Check
    commit: str
    branch: str
    base: str
    submissions: tuple[str, ...] = ()
    claimed_in: int = 0
    candidate: str = ""  # It holds the submitted heads, which the `commit` of a check of history may not.
    unapproved: tuple[Unapproved, ...] = ()  # To be looked into before anything is checked out.
    tree: str = ""
    suite: tuple[str, ...] = ()  # What its share is a share of: see `keys.suite`.
    share: str = ""
    files: tuple[str, ...] = ()  # The command's arguments.
    watched: tuple[str, ...] = ()  # Those of the files that have a flaky test.
    sought: frozenset[str] = frozenset()  # The names of tests that have failed elsewhere, and may pass here.
    needs_tests: bool = False  # Whether it fails if its report shows that no test ran.
    is_as_sent: bool = False  # It is of a repaired submission, without its repairs.
    repair: RepairJob | None = None

    @property
    def commits(self) -> tuple[str, ...]:
        """What must be kept while it runs."""
        return (self.commit, self.candidate) if self.candidate else (self.commit,)


class CiJob(Struct, frozen=True):
    """A run on the forge's CI: the job's commit is to be on `branch`, and its statuses are to be watched."""

    job: Job
    branch: str
    started_at: float
    is_pushed: bool


class CiWork(Struct, frozen=True):
    jobs: tuple[CiJob, ...] = ()
    spent: Mapping[str, str] = {}  # Branches to delete, with their commits. What still runs on them is cancelled.


class Move(Struct, frozen=True):
    """Push the branch to `new`, leased on `old`."""

    old: str
    new: str


class Decision(Struct, frozen=True, kw_only=True):
    """The next records, if any, and what should be true once they are written."""

    records: Records | None = None
    jobs: tuple[Job, ...] = ()  # Runs to start.
    keep: frozenset[str] = frozenset()  # Runs that are going and still of use. The others are to end.
    reported: tuple[str, ...] = ()  # Finished runs that need not be kept any longer.
    callbacks: tuple[str, ...] | None = None  # Those to do. None leaves them as they are.
    move: Move | None = None
    forge: ForgeWork | None = None
    ci: CiWork | None = None  # None leaves it as it is.
    delete: Mapping[str, str] = {}  # Submission refs to delete, each leased on what it points to.
    # Those of them that may go in the same push as the records, because the branch already shows the outcome.
    delete_with_write: Mapping[str, str] = {}
    repin: Mapping[str, str] = {}  # Submission refs that went missing, to push again.
    renew: bool = False  # Renew the card, unless a write of the records does that job.
    # How many other peers should get the chance to make these writes first.
    turn: int = 0
    patience_s: float = 0.0  # How long to wait before those turns begin.
    timers: Mapping[Timer, float] = {}  # The timers to keep running, and the seconds that each has left.
    again: bool = False  # Fetch and step again at once.
    hungry: bool = False  # It would claim more, given a slot.
    idle: bool = False  # Nothing is left that this peer could advance, short of a hold or a back-off.
    trouble: str = ""  # Why this peer should claim nothing, as this branch has found it sick.
    left_out: str = ""  # Why it claims nothing on this branch alone: its results would not count.

    @property
    def pushes(self) -> bool:
        return bool(self.records or self.move or self.delete or self.repin)


class Following(Struct, frozen=True, kw_only=True):
    """What a peer does on a crowded branch with the records as they are. It takes no write."""

    decision: Decision
    published: Published  # What its card should say of the branch.
    rest_s: float  # It takes no step until this version of the records is that old.
    poll_s: float
