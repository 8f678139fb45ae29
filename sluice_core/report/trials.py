"""The trials as readers are told of them: what each holds, how it stands, and which failure it helps to explain.

The suspects are found by the planner's own rule, applied to all that waits.
"""

from collections.abc import Callable
from typing import Any

from sluice_core.checks import verdict
from sluice_core.model.records import Records
from sluice_core.model.reports import RunReport
from sluice_core.model.runs import Requirement, Run, Trial
from sluice_core.plan import board
from sluice_core.plan.odds import Odds
from sluice_core.policy.model import Policy
from sluice_core.queue import order


def trial_reports(records: Records, describe: Callable[[Run], RunReport]) -> list[dict[str, Any]]:
    """Those with a member that still waits, oldest first."""
    if not records.trials:
        return []
    testable = {id: board.ReadySubmission(rank, frozenset(), ()) for id, rank in order.ranks(records).items()}
    odds = Odds(board.lay_out(records, testable, 1, Policy(checks=())))
    going = records.runs.values()
    return [
        {
            "id": id,
            "base": trial.base,
            "live": trial.base == records.tip,
            "purpose": trial.purpose,
            "state": verdict.trial_state(records, trial),
            "members": list(trial.members),
            "suspects": [member for member in trial.members if member in odds.suspects],
            "case": _case(id, trial, odds),
            "checks": [_check(records, need) for need in trial.requirements],
            "runs": [describe(run) for need in trial.requirements for run in going if run.key == need.key],
        }
        for id, trial in records.trials.items()
        if any(member in testable for member in trial.members)
    ]


def _case(id: str, trial: Trial, odds: Odds) -> str | None:
    """The red trial whose suspects this one bears on, which may be itself."""
    if any(batch.red.id == id for batch in odds.failed_batches):
        return id
    sharing = (batch for batch in odds.failed_batches if not set(batch.suspects).isdisjoint(trial.members))
    return next((batch.red.id for batch in sharing), None)


def _check(records: Records, need: Requirement) -> dict[str, Any]:
    """`host` and `run` name the run that decided the check, or else the last that ended."""
    ended = (
        verdict.unlifted(records, need.key)
        or verdict.attempts(records, need.key, "passed")
        or verdict.attempts(records, need.key)
    )
    return {
        "name": need.check,
        "state": verdict.key_state(records, need.key),
        "host": ended[-1].host if ended else None,
        "run": ended[-1].run if ended else None,
    }
