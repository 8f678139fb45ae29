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
from sluice_core.model.records import Hold, Pause, Records, Result, Submission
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
        pause=pause,
        intent=copy.intent and replace(copy.intent, cancelled=True),
        results=_passes(meantime) | copy.results,
        archive=Archive({}, files, copy.archive.foreign),
    )
    for submission in (*reversed(list(lookup.finished(meantime))), *lookup.waiting(meantime)):
        if lookup.state_of(records, submission.id) is None:
            waiting = replace(submission, state="queued", shape=None)
            records = enqueue(records, waiting, ahead=len(lookup.waiting(records)))
        if not submission.waiting and lookup.state_of(records, submission.id) == "queued":
            records = _take_outcome(records, submission)
    # A push of the later intent may be in flight, so it is kept until the branch has left its base.
    if meantime.intent and all(lookup.state_of(records, id) == "queued" for id in meantime.intent.members):
        records = replace(records, intent=meantime.intent)
    return announce(records, Hold("paused", pause.reason))


def _pause(earlier: Pause | None) -> Pause:
    if earlier is None or earlier.reason.startswith(_DOUBT):
        return Pause(earlier.reason if earlier else _DOUBT)
    return Pause(one_line(f"{_DOUBT}; it was paused before, too: {earlier.reason}", MAX_REASON_CHARS))


def _take_outcome(records: Records, ended: Submission) -> Records:
    """Its submitter has been told already, so it does not go through `conclude`."""
    queued, number, intent = records.submissions[ended.id], records.outcomes + 1, records.intent
    ended = replace(
        ended,
        number=queued.number,
        admitted_in=queued.admitted_in,
        outcome_number=number,
        finished_in=records.seq + 1,
    )
    landed = ended.work if ended.state == "landed" else None
    return replace(
        put(records, ended),
        outcomes=number,
        landed=records.landed + bool(landed),
        last_landing=landed.commit if landed else records.last_landing,
        trials={},
        intent=replace(intent, cancelled=True) if intent and ended.id in intent.members else intent,
    )


def _passes(records: Records) -> dict[str, Result]:
    """Without their sequence numbers, which mean nothing in the copy."""
    return {
        key: Result(result.check, (replace(attempt, claimed_in=0, recorded_in=0),))
        for key, result in records.results.items()
        for attempt in result.attempts
        if attempt.verdict == "passed"
    }
