"""How long each waiting submission is likely to wait yet, going by past runs. Nothing is decided by it.

One under test waits for what is left of its checks. Any other waits for a slot, and then for one trial after
another, each as large as is more likely than not to pass. A failed trial adds a round for each halving of it.
"""

import math
from collections.abc import Collection, Sequence

from sluice_core.base.limits import MAX_TRIAL_MEMBERS
from sluice_core.checks import verdict
from sluice_core.model.blockers import awaits_someone
from sluice_core.model.records import Records
from sluice_core.model.runs import Run
from sluice_core.model.submissions import Submission
from sluice_core.policy.model import REPAIR
from sluice_core.queue import order
from sluice_core.report.blockers import Blockers


def estimates(records: Records, queue: Sequence[Submission], blockers: Blockers, now: float) -> dict[str, float]:
    """Seconds, by id. One that awaits someone has none, and with no slot or no past run to go by nobody has."""
    slots = blockers.capacity
    typical_s = {
        check: counters.typical_s
        for check, counters in records.checks.stats.items()
        if counters.runs and not check.startswith(REPAIR)
    }
    if not typical_s or slots < 1:
        return {}

    def left_s(run: Run) -> float:
        return max(0.0, typical_s.get(run.check, 0.0) - max(0.0, now - run.started_at))

    def round_s(checks: Collection[str]) -> float:
        each_s = [typical_s.get(check, 0.0) for check in checks]
        return max([*each_s, sum(each_s) / slots])

    slot_s = min(map(left_s, records.firm_runs)) if len(records.firm_runs) >= slots else 0.0
    passed, halvings = _evidence(records)
    found: dict[str, float] = {}
    untested, size = 0, _trial_size(records)
    for submission in queue:
        if any(map(awaits_someone, blockers.of(submission))):
            continue
        checks = submission.analysis.reads if submission.analysis else typical_s.keys()
        if runs := blockers.runs_of(submission):
            seconds = max(map(left_s, runs))
        elif submission.id in passed:
            seconds = 0.0
        else:
            seconds = slot_s + (untested // size + 1) * round_s(checks)
            untested += 1
        seconds += halvings.get(submission.id, 0) * round_s(checks)
        ahead = (*order.tested_after(records, submission), *submission.progress.conflicts_with)
        found[submission.id] = round(max([seconds, *(found.get(id, 0.0) for id in ahead)]), 3)
    return found


def is_overdue(records: Records, run: Run, now: float) -> bool:
    """Whether it has taken longer than the estimate allowed for."""
    counters = records.checks.stats.get(run.check)
    return counters is not None and counters.runs > 0 and now - run.started_at > counters.typical_s


def _evidence(records: Records) -> tuple[set[str], dict[str, int]]:
    """The ids that passed on the tip and, for the rest, the bisection steps of their smallest failed trial."""
    passed = set(records.landing)
    halvings: dict[str, int] = {}
    for trial in sorted(records.trials.values(), key=lambda trial: -len(trial.members)):
        state = verdict.trial_state(records, trial) if trial.base == records.tip else None
        if state == "green":
            passed.update(trial.members)
        elif state == "red":
            halvings |= dict.fromkeys(trial.members, (len(trial.members) - 1).bit_length())
    return passed, {id: count for id, count in halvings.items() if id not in passed}


def _trial_size(records: Records) -> int:
    rejected, decided = records.counters.rejected, records.counters.decided
    if not 0 < rejected < decided:
        return 1 if rejected else MAX_TRIAL_MEMBERS
    return max(1, min(MAX_TRIAL_MEMBERS, int(math.log(0.5) / math.log1p(-rejected / decided))))
