"""What the records know of each check, and the runs that are owed on the branch itself."""

from msgspec import Struct

from sluice_core.model.history import BranchChange
from sluice_core.model.runs import Failure
from sluice_core.model.suites import Suite

MAX_UNAUDITED_LANDINGS = 50


class CheckStats(Struct, frozen=True, kw_only=True, omit_defaults=True):
    """The counters of one check."""

    runs: int = 0
    failures: int = 0
    flakes: int = 0
    total_s: float = 0.0
    typical_s: float = 0.0
    mended_in: int = 0  # When the tip last recovered. Earlier failures count against nobody.


class OptionalRun(Struct, frozen=True, omit_defaults=True):
    """A check with `required = false` that is due on a landed commit, for the submissions that changed it."""

    key: str
    commit: str
    members: tuple[str, ...]
    then: "OptionalRun | None" = None  # For all that landed while this one ran.


class Audit(Struct, frozen=True, kw_only=True, omit_defaults=True):
    """What is owed to a check that landings skipped, or passed in shards: a plain run."""

    since: str  # The tip before the first of those landings.
    landings: int = 0  # How many of them no audit has begun on.
    commit: str = ""  # The tip that is being audited, if one is.
    covers: int = 0  # How many landings that audit answers for.
    begun_in: int = 0
    failure: Failure | None = None  # Of the last audit, if it did not pass.
    is_gate: bool = False  # It has failed, and an earlier commit passes. From then on, every landing must pass it.
    culprit: BranchChange | None = None  # What the failure was shown to come from.
    mended: tuple[str, ...] = ()  # Commits that made the check red until a landing passed it. None may be the culprit.

    @property
    def owed(self) -> int:
        return self.landings + self.covers

    @property
    def is_overdue(self) -> bool:
        """What is left to do for a gate only explains."""
        return self.owed >= MAX_UNAUDITED_LANDINGS and not self.is_gate


class Checks(Struct, frozen=True, kw_only=True, omit_defaults=True):
    """Each table is by the check's name."""

    stats: dict[str, CheckStats] = {}
    suites: dict[str, Suite] = {}
    optional_runs: dict[str, OptionalRun] = {}
    audits: dict[str, Audit] = {}
    recheck_in: int = 0  # The tip is due a run claimed after this.
    untested_since: str = ""  # The tip before a direct push that is yet to be tested.
    searched: tuple[str, ...] = ()  # The keys whose results a search for a cause still needs.

    @property
    def failed_audits(self) -> list[str]:
        """The checks whose audit every landing must pass."""
        return [name for name, audit in self.audits.items() if audit.is_gate]
