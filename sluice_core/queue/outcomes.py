"""Giving a submission its outcome. Every outcome goes through `conclude`."""

from typing import Any

from msgspec.structs import replace

from sluice_core.base.limits import MAX_REASON_CHARS
from sluice_core.base.text import one_line
from sluice_core.model.records import Callback, Hold, Records, Submission
from sluice_core.model.states import MOVES, Outcome

MAX_NOTICES = 1_000

# The share of bad submissions is taken over about this many recent ones.
_RECENT = 400


def put(records: Records, submission: Submission) -> Records:
    return replace(records, submissions={**records.submissions, submission.id: submission})


def conclude(
    records: Records, submission: Submission, state: Outcome, reason: str, now: float, **details: Any
) -> Records:
    assert state in MOVES[submission.state], f"{submission.id} cannot go from {submission.state} to {state}"
    number = records.outcomes + 1
    if state != "conflict":
        details = {"conflicts_with": (), "conflict_paths": (), **details}
    ended = replace(
        submission,
        state=state,
        reason=one_line(reason, MAX_REASON_CHARS),
        outcome_number=number,
        finished_in=records.seq + 1,
        finished_at=now,
        screened=False,
        suspicion=None,
        acquittals=0,
        heard_of=(),
        **details,
    )
    decided = records.decided + (submission.waiting and state in ("landed", "failed"))
    rejected = records.rejected + (state == "failed")
    by_name = records.rejected_by_name + (state == "failed" and any(one.tests and one.files for one in ended.failures))
    if decided >= _RECENT:
        decided, rejected, by_name = decided // 2, rejected // 2, by_name // 2
    trials = records.trials
    if state not in ("landed", "undone"):
        trials = {id: trial for id, trial in trials.items() if ended.id not in trial.members}
    records = replace(
        put(records, ended),
        outcomes=number,
        landed=records.landed + (state == "landed") - (submission.state == "landed"),
        decided=decided,
        rejected=rejected,
        rejected_by_name=by_name,
        trials=trials,
    )
    # An undo can give a submission the same outcome twice, and the second notice needs its own name.
    name = f"{ended.id}-{state}" if submission.waiting else f"{ended.id}-{state}-{number}"
    return notice(records, name, Callback(kind="notify", submission=ended.id, state=state))


def announce(records: Records, hold: Hold) -> Records:
    """Sequence numbers begin again after a loss, so the epoch is part of the notice's name."""
    version = f"{records.epoch}.{records.seq + 1}" if records.epoch else records.seq + 1
    return notice(records, f"{hold.kind}-{version}", Callback(kind="notify", hold=hold))


def notice(records: Records, id: str, callback: Callback) -> Records:
    chores = {**records.chores, id: callback}
    if len(chores) > MAX_NOTICES:
        notices = [id for id, callback in chores.items() if callback.kind == "notify"]
        for old in notices[:-MAX_NOTICES]:
            del chores[old]
    return replace(records, chores=chores)
