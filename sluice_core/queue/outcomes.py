"""Giving a submission its outcome. Every outcome goes through `conclude`."""

from msgspec.structs import replace

from sluice_core.base.limits import MAX_REASON_CHARS
from sluice_core.base.text import one_line
from sluice_core.model.callbacks import Callback, HoldNotice, Notice, SubmissionNotice
from sluice_core.model.holds import HoldKind
from sluice_core.model.outcomes import Failed, Outcome, Refused, Rejected, Undone
from sluice_core.model.records import Counters, Records
from sluice_core.model.states import MOVES
from sluice_core.model.submissions import Descent, Submission

MAX_NOTICES = 1_000

# The share of bad submissions is taken over about this many recent ones.
_RECENT = 400


def put(records: Records, submission: Submission) -> Records:
    return replace(records, submissions={**records.submissions, submission.id: submission})


def conclude(records: Records, submission: Submission, outcome: Outcome, now: float) -> Records:
    state, number = outcome.state, records.counters.outcomes + 1
    assert state in MOVES[submission.state], f"{submission.id} cannot go from {submission.state} to {state}"
    reason = one_line(outcome.reason, MAX_REASON_CHARS)
    if submission.waiting:  # Unless it lands as repaired, only the count and the failures of its repairs are kept.
        kept = submission.mending.steps if state == "landed" else ()
        submission = submission.with_mending(steps=kept, ahead={}, tried=(), earned=None)
        goes_on = isinstance(outcome, Rejected) or (state == "replaced" and submission.request.replaces)
        if not goes_on and not submission.mending.changes:  # No rewrite of it matters.
            submission = replace(submission, descent=Descent(heir_of=submission.descent.heir_of))
    at = (submission.arrived and submission.outcome.at) or now  # What has landed keeps the time of that.
    outcome = replace(outcome, undone_at=now) if isinstance(outcome, Undone) else outcome
    ended = replace(submission, stage=replace(outcome, reason=reason, number=number, given_in=records.seq + 1, at=at))
    records = replace(put(records, ended), counters=_counted(records.counters, submission, outcome))
    if not ended.arrived:
        records = without_trials_of(records, ended.id)
    # An undo can give a submission the same outcome twice, and the second notice needs its own name.
    name = f"{ended.id}-{state}" if submission.waiting else f"{ended.id}-{state}-{number}"
    return post(records, name, SubmissionNotice(ended.id, state))


def refuse(records: Records, submission: Submission, why: str, now: float) -> Records:
    return conclude(records, submission, Refused(reason=why), now)


def without_trials_of(records: Records, member: str) -> Records:
    return replace(records, trials={id: trial for id, trial in records.trials.items() if member not in trial.members})


def announce(records: Records, kind: HoldKind, reason: str) -> Records:
    """Tell `notify` of a hold. Sequence numbers begin again after a loss, so the epoch is part of the notice's name."""
    version = f"{records.epoch}.{records.seq + 1}" if records.epoch else records.seq + 1
    return post(records, f"{kind}-{version}", HoldNotice("held", kind, reason))


def post(records: Records, id: str, notice: Notice) -> Records:
    """Have some host call `notify`. If too many notices are due, the oldest are dropped."""
    callbacks = {**records.callbacks, id: Callback(notice)}
    if len(callbacks) > MAX_NOTICES:
        notices = [id for id, callback in callbacks.items() if callback.command == "notify"]
        for old in notices[:-MAX_NOTICES]:
            del callbacks[old]
    return replace(records, callbacks=callbacks)


def _counted(counters: Counters, before: Submission, outcome: Outcome) -> Counters:
    failures = outcome.failures if isinstance(outcome, Failed) else ()
    decided = counters.decided + (before.waiting and outcome.state in ("landed", "failed"))
    rejected = counters.rejected + (outcome.state == "failed")
    by_name = counters.rejected_by_name + any(failure.tests and failure.files for failure in failures)
    if decided >= _RECENT:
        decided, rejected, by_name = decided // 2, rejected // 2, by_name // 2
    return replace(
        counters,
        outcomes=counters.outcomes + 1,
        landed=counters.landed + (outcome.state == "landed") - (before.state == "landed"),
        decided=decided,
        rejected=rejected,
        rejected_by_name=by_name,
    )
