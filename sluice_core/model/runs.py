"""Trials, the runs that test them, and how those have ended."""

from typing import Literal

from msgspec import Struct

from sluice_core.model.duties import Duty
from sluice_core.model.history import LandedChange
from sluice_core.model.lists import ListRef, Owed
from sluice_core.model.suites import FailedTest, Narrowing, Sharding

Verdict = Literal["passed", "failed", "unjudged"]
TrialPurpose = Literal["extend", "screen", "probe"]
# Decide: an outcome or a hold rests on it. Explain: it only finds a cause. Audit: see `runs/audits.py`.
# Repair: see `runs/repairing.py`.
RunPurpose = Literal["decide", "explain", "audit", "repair"]
FOR_AN_OUTCOME: tuple[RunPurpose, ...] = ("decide", "repair")
# What a run's report shows to have run, where its command exited 0.
Ran = Literal["tests", "no test", "no report"]
# Of a check with `guard_tests`, in a trial. Due: its tests are yet to be compared. Doubted: some may have been lost.
GuardState = Literal["due", "doubted"]


class Requirement(Struct, frozen=True, omit_defaults=True):
    """A key that must pass. `tip_key` is the same check's at the tip; None if the candidate brings it."""

    check: str
    key: str
    tip_key: str | None = None
    retries: int = 1


class Trial(Struct, frozen=True, kw_only=True, omit_defaults=True):
    """A batch of submissions under test. It can land while `base` is the tip, and is only evidence afterwards."""

    base: str
    height: int
    members: tuple[str, ...]
    requirements: tuple[Requirement, ...] = ()
    purpose: TrialPurpose = "extend"
    stale: bool = False  # Formed again on a later tip, it had other keys.
    shards: dict[str, Sharding] = {}  # For the key of each split check.
    narrowing: Narrowing | None = None
    guard: dict[str, GuardState] = {}  # By check, until that is clear.


class Slot(Struct, frozen=True, tag="slot"):
    """A host runs the check in one of its slots."""

    duty: Duty


class Ci(Struct, frozen=True, tag="ci"):
    """The forge's CI runs the check. A host only watches it, and the run outlives that host."""

    duty: Duty | None


class Run(Struct, frozen=True, kw_only=True, omit_defaults=True):
    """A claim to run one check on `base` plus `members`. A run of the tip has no members."""

    id: str
    check: str
    key: str
    base: str
    members: tuple[str, ...] = ()
    reverts: LandedChange | None = None  # A change that is taken back from the base, in place of members.
    share: str = ""
    purpose: RunPurpose = "decide"
    executor: Slot | Ci
    lease_s: float
    timeout_s: float
    claimed_in: int
    started_at: float = 0.0
    watched_at: float = 0.0  # When somebody last asked to follow its log.

    @property
    def host(self) -> str:
        """The host that runs or watches it. Empty while a run on the CI waits for one."""
        return self.executor.duty.holder if self.executor.duty else ""

    @property
    def on_ci(self) -> bool:
        return isinstance(self.executor, Ci)

    def takes_a_slot_of(self, host: str) -> bool:
        return isinstance(self.executor, Slot) and self.executor.duty.holder == host


class Failure(Struct, frozen=True, kw_only=True, omit_defaults=True):
    """The run that a submission was rejected on. Its log is kept under `host` and `run`."""

    check: str
    key: str
    base: str
    host: str
    run: str
    log_tail: str = ""
    url: str = ""  # Of the CI's job.
    tests: tuple[FailedTest, ...] = ()
    files: tuple[str, ...] = ()  # Of a split check: the first of those to run to see it fail.
    # Unless those have failed by themselves: all that were in the run. With none, the whole check.
    ran_together: tuple[str, ...] | None = None
    owed: Owed = Owed()  # If it passed: the tests for whose loss the guard rejected it.


class RepairResult(Struct, frozen=True, kw_only=True, omit_defaults=True):
    commit: str
    paths: tuple[str, ...] = ()  # The first of those that it changed, or whose conflict it settled.
    conflicts: tuple[str, ...] = ()  # Those that are left.
    signature: str = ""


class Attempt(Struct, frozen=True, kw_only=True, omit_defaults=True):
    """How one run ended."""

    run: str
    host: str
    verdict: Verdict
    claimed_in: int
    recorded_in: int = 0
    reason: str = ""
    log_tail: str = ""
    signature: str = ""
    on_ci: bool = False  # Then the verdict does not depend on the host.
    url: str = ""  # Of the CI's job that decided it.
    share: str = ""
    failed: str = ""  # The share of files in which its report names a failure, unless that is none or all.
    tests: tuple[FailedTest, ...] = ()  # Those that failed.
    passed: tuple[str, ...] = ()  # The names of those that its job sought, and that passed.
    ran: Ran | None = None
    tree: str = ""  # Where a check has `paths`, since many trees then share a key.
    listed: ListRef | None = None  # Of its tests, if it has a report and has passed, or is a run of the tip.
    repaired: RepairResult | None = None

    def as_failure(self, check: str, key: str, base: str) -> Failure:
        return Failure(
            check=check,
            key=key,
            base=base,
            host=self.host,
            run=self.run,
            log_tail=self.log_tail,
            url=self.url,
            tests=self.tests,
        )


class Result(Struct, frozen=True):
    """The runs of one key, oldest first."""

    check: str
    attempts: tuple[Attempt, ...]


class Pass(Struct, frozen=True, omit_defaults=True):
    """The evidence that a landing carries for one required check, or for one share of it."""

    check: str
    key: str
    host: str
    run: str = ""
    signature: str = ""
    share: str = ""
