"""Recording that a submission has landed, and what that changes for work that was undone."""

from msgspec.structs import replace

from sluice_core.base.text import short
from sluice_core.model.records import LandedChange, Records, Submission
from sluice_core.queue import lookup
from sluice_core.queue.outcomes import conclude, put
from sluice_core.undo import effects


def _follow_up(records: Records, landed: Submission, now: float) -> Records:
    """If the landing undid or brought back work, examine again the waiting heads whose own commits may differ now."""
    if not (landed.undoes or landed.restores or landed.revives):
        return records
    for submission in lookup.waiting(records):
        below = submission.shape.stacked_on if submission.shape else ()
        if (
            submission.restores
            or submission.revives
            or submission.shares
            or any(lookup.state_of(records, id) == "undone" for id in below)
        ):
            records = put(records, replace(submission, shape=None))
    return effects.take_effect(records, landed, now)


def record_landed(records: Records, work: LandedChange, now: float, *, is_unchecked: bool = False) -> Records:
    submission = records.submissions[work.id]
    if submission.state == "landed":
        return records
    reason = f"landed on {records.branch} as {short(work.commit)}"
    if is_unchecked:
        reason += "; no check ran, since none reads what it changes"
    place = {"work": work, "height": records.height, "landed_number": records.outcomes + 1}
    records = conclude(records, submission, "landed", reason, now, failures=(), undone_by=None, **place)
    return _follow_up(records, records.submissions[work.id], now)
