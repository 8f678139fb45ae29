"""Restoring lost records from a peer's copy.

The loss is seen only once a peer that remembers the records has looked, and until then others may have begun
again from nothing. Whatever they admitted, decided or passed in the meantime is added to the copy.

What was withdrawn between the copy and the loss cannot be known, and would now land. So the branch is left paused,
with nobody allowed through, and a landing that the copy had decided is called off.
"""

from msgspec.structs import replace

from sluice_core.base.limits import MAX_REASON_CHARS
from sluice_core.base.text import one_line
from sluice_core.model.archive import Archive
from sluice_core.model.holds import Pause
from sluice_core.model.outcomes import Landed
from sluice_core.model.records import Records
from sluice_core.model.runs import Result
from sluice_core.model.submissions import Submission
from sluice_core.queue import lookup
from sluice_core.queue.admit import enqueue
from sluice_core.queue.outcomes import announce, put

_DOUBT = "the records were restored from a copy, and later withdrawals are unknown"


def restored(copy: Records, meantime: Records, epoch: int) -> Records:
    files: dict[str, bytes | None] = dict.fromkeys(meantime.archive.paths())
    files |= {path: copy.archive.get(path) for path in copy.archive.paths()}
    pause = _pause(meantime.pause or copy.pause)
    records = replace(
        copy,
        epoch=epoch,
        runs={},
        pauses=replace(copy.pauses, current=pause),
        intent=copy.intent and copy.intent.called_off(),
        results=_passes(meantime) | copy.results,
        archive=Archive({}, files),
    )
    for submission in (*reversed(list(lookup.finished(meantime))), *lookup.waiting(meantime)):
        known = records.submissions.get(submission.id)
        if known and known.pull_request and not submission.pull_request and submission.request.pin == known.head:
            continue  # That was only the ref which pins its head.
        if lookup.state_of(records, submission.id) is None:
            waiting = replace(submission, stage=submission.progress).unexamined()
            records = enqueue(records, waiting, ahead=len(lookup.waiting(records)))
        if not submission.waiting and lookup.state_of(records, submission.id) == "queued":
            records = _take_outcome(records, submission)
    # A push of the later intent may be in flight, so it is kept until the branch has left its base.
    if meantime.intent and all(lookup.state_of(records, id) == "queued" for id in meantime.intent.members):
        records = replace(records, intent=meantime.intent)
    return announce(records, "paused", pause.reason)


def _pause(earlier: Pause | None) -> Pause:
    if earlier is None:
        return Pause(_DOUBT, follows_a_restore=True)
    reason = earlier.reason if earlier.follows_a_restore else f"{_DOUBT}; it was paused before, too: {earlier.reason}"
    return Pause(one_line(reason, MAX_REASON_CHARS), follows_a_restore=True)


def _take_outcome(records: Records, ended: Submission) -> Records:
    """Its submitter has been told already, so it does not go through `conclude`."""
    queued, number = records.submissions[ended.id], records.counters.outcomes + 1
    outcome = replace(ended.outcome, number=number, given_in=records.seq + 1)
    records = put(records, replace(ended, number=queued.number, admitted_in=queued.admitted_in, stage=outcome))
    records = replace(records, trials={}).with_counters(outcomes=number)
    if isinstance(outcome, Landed):
        records = records.with_counters(landed=records.counters.landed + 1)
        records = records.with_position(last_landing=outcome.arrived.work.commit)
    if records.intent and ended.id in records.landing:
        records = replace(records, intent=records.intent.called_off())
    return records


def _passes(records: Records) -> dict[str, Result]:
    """Without their sequence numbers, which mean nothing in the copy."""
    return {
        key: Result(result.check, (replace(attempt, claimed_in=0, recorded_in=0),))
        for key, result in records.results.items()
        for attempt in result.attempts
        if attempt.verdict == "passed"
    }
