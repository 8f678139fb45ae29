"""What the records know of a submission's repairs.

A *round* begins from the author's head. Each repair of it is a *step*, which works on what the last one left. A step's
commit has two parents, what it was made on and the author's head, and what lands is its change from the first.
"""

from msgspec import Struct

from sluice_core.model.outcomes import Failed
from sluice_core.model.runs import RepairResult
from sluice_core.model.suites import FailedTest
from sluice_core.policy.model import TroubleKind


class RepairStep(Struct, frozen=True, kw_only=True, omit_defaults=True):
    name: str
    on: TroubleKind
    host: str
    run: str
    result: RepairResult


class FailedRepair(Struct, frozen=True, kw_only=True, omit_defaults=True):
    name: str
    reason: str
    host: str = ""
    run: str = ""
    is_judged: bool = True  # If not, its run gave no result.
    ahead: tuple[str, ...] = ()  # The waiting submissions that it was made on.


class Mending(Struct, frozen=True, kw_only=True, omit_defaults=True):
    steps: tuple[RepairStep, ...] = ()
    ahead: dict[str, str] = {}  # The waiting submissions that they were made on, each with its own repair's commit.
    tried: tuple[tuple[str, TroubleKind], ...] = ()  # In this round.
    made_for: dict[str, tuple[FailedTest, ...]] = {}  # For each check, the failed tests that this round is to mend.
    failures: tuple[FailedRepair, ...] = ()
    unrun: dict[str, str] = {}  # The repairs for its last trouble that no running host could do, and why not.
    rounds: int = 0
    runs: int = 0
    earned: Failed | None = None  # By the author's head.

    @property
    def commit(self) -> str:
        return self.steps[-1].result.commit if self.steps else ""

    @property
    def changes(self) -> list[RepairStep]:
        """Less those for an overlap that found nothing to do."""
        return [step for step in self.steps if step.result.paths]

    @property
    def note(self) -> str:
        """What was tried in vain, or could not be, in words that go on from an outcome's reason."""
        last = {failure.name: failure.reason for failure in self.failures}
        tried = "".join(f"; the repair {name} was tried: {reason}" for name, reason in last.items())
        return tried + "".join(f"; no host could run the repair {name} ({why})" for name, why in self.unrun.items())


class PlannedRepair(Struct, frozen=True, kw_only=True, omit_defaults=True):
    name: str
    on: TroubleKind
    key: str
    base: str
    ahead: dict[str, str] = {}  # As in `Mending`.
    is_slow: bool = False


class Trouble(Struct, frozen=True, kw_only=True, omit_defaults=True):
    """A submission is out of trials while it is being repaired, or waits for the repairs of those `behind`."""

    failed: Failed | None = None  # What it was last blamed for. Conflicts and overlaps are worked out from git.
    behind: tuple[str, ...] = ()
    planned: PlannedRepair | None = None
