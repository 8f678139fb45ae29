"""The planner's input: which submissions may be tested, and what the trials so far have shown."""

from collections.abc import Iterable, Mapping

from msgspec import Struct

from sluice_core.checks import verdict
from sluice_core.checks.verdict import TrialState
from sluice_core.model.records import Records
from sluice_core.model.runs import Trial
from sluice_core.plan.bars import Bars
from sluice_core.policy.model import Policy
from sluice_core.queue import order

MAX_PLANNED_PER_SLOT = 60
MAX_ACQUITTALS = 2


class ReadySubmission(Struct, frozen=True):
    """A submission that is ready to be tested."""

    rank: int
    after: frozenset[str]  # All the waiting ones that it lands after, directly or not.
    reads: tuple[str, ...]
    screened: bool = False


class PlannedTrial(Struct, frozen=True, kw_only=True):
    """A trial, reduced to its waiting members. One that gives no result counts as red, so that it is bisected."""

    id: str
    members: frozenset[str]
    state: TrialState
    live: bool
    solo: bool = False  # It has one member, so its failure can count towards blame.
    claimed: bool = False  # Some host has a run of it.
    cover: frozenset[str] = frozenset()  # If red: its members that passed together in another trial.
    narrowed: bool = False  # It is red, and narrow probes bisect it.

    @property
    def open_red(self) -> bool:
        return self.state == "red" and self.cover != self.members


class Board(Struct, frozen=True, kw_only=True):
    testable: Mapping[str, ReadySubmission]  # In the queue's order.
    planned_trials: tuple[PlannedTrial, ...]
    slots: int
    free: int
    bad_share: float
    batch: bool = True
    hedge: bool = True
    landable: frozenset[str] | None = None  # During a pause, only these.
    split: frozenset[str] = frozenset()  # The checks that pass in shards.
    unnamed_share: float = 0.0  # Of submissions that fail with no report to name the files.


def ready(records: Records, bars: Bars, slots: int) -> dict[str, ReadySubmission]:
    """The submissions that have no bar, as far back in the queue as is worth planning."""
    in_trials = {id for trial in records.trials.values() for id in trial.members}
    testable: dict[str, ReadySubmission] = {}
    for id, its_bars in bars.of_each.items():
        if its_bars or (len(testable) >= slots * MAX_PLANNED_PER_SLOT and id not in in_trials):
            continue
        submission = records.submissions[id]
        earlier = order.tested_after(records, submission)
        if submission.analysis and all(other in testable for other in earlier):
            after = frozenset(earlier).union(*(testable[other].after for other in earlier))
            testable[id] = ReadySubmission(
                bars.ranks[id], after, submission.analysis.reads, submission.progress.screened
            )
    return testable


def planned_trials(records: Records, *, batch: bool) -> list[PlannedTrial]:
    states = {id: verdict.trial_state(records, trial) for id, trial in records.trials.items()}
    greens = [records.trials[id] for id, state in states.items() if state == "green"]
    going = {run.key for run in records.firm_runs}
    found = []
    for id, trial in records.trials.items():
        members = frozenset(member for member in trial.members if records.submissions[member].waiting)
        red = states[id] in ("red", "stuck")
        solo = len(trial.members) == 1
        # A submission that failed alone is not blamed if it passed in a larger trial that is allowed to land.
        excuses = (green for green in greens if not solo or _may_land_with(records, green, members, batch=batch))
        found.append(
            PlannedTrial(
                id=id,
                members=members,
                state="red" if red else states[id],
                live=trial.base == records.tip,
                solo=solo,
                claimed=any(need.key in going for need in trial.requirements),
                cover=_cover(records, trial, members, excuses) if red else frozenset(),
                narrowed=is_narrowed(records, trial),
            )
        )
    return found


def is_narrowed(records: Records, trial: Trial) -> bool:
    """Once probes have misled twice about a member, only whole trials are sure to find the fault."""
    return (
        bool(trial.shards)
        and len(trial.members) > 1
        and not (trial.narrowing and trial.narrowing.gave_up)
        and verdict.state_of_keys(records, trial) == "red"
        and all(records.submissions[id].progress.acquittals < MAX_ACQUITTALS for id in trial.members)
    )


def lay_out(records: Records, testable: Mapping[str, ReadySubmission], slots: int, policy: Policy) -> Board:
    return Board(
        testable=testable,
        planned_trials=tuple(
            planned
            for planned in planned_trials(records, batch=policy.batch)
            if planned.members and planned.members <= testable.keys()
        ),
        slots=slots,
        free=max(slots - len(records.firm_runs), 0),
        bad_share=(records.counters.rejected + 1) / (records.counters.decided + 20),
        batch=policy.batch,
        hedge=policy.hedge,
        split=frozenset(check.name for check in policy.checks if check.is_sharded),
        unnamed_share=max(records.counters.rejected - records.counters.rejected_by_name, 0)
        / (records.counters.decided + 20),
        landable=frozenset(records.pause.allow) if records.pause else None,
    )


def _may_land_with(records: Records, green: Trial, members: frozenset[str], *, batch: bool) -> bool:
    waiting = {id for id in green.members if records.submissions[id].waiting}
    if records.pause and members.issubset(records.pause.allow) and not waiting.issubset(records.pause.allow):
        return False
    return batch or len(waiting) == 1


def _cover(records: Records, red: Trial, members: frozenset[str], greens: Iterable[Trial]) -> frozenset[str]:
    overlapping = (green for green in greens if not members.isdisjoint(green.members))
    shared = (members.intersection(green.members) for green in overlapping if verdict.holds_landed(records, green, red))
    return max(shared, key=len, default=frozenset())
