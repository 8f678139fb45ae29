"""Taking a submission out of the queue for something that happened on the forge."""

from msgspec.structs import replace

from sluice_core.landing import intents
from sluice_core.model.outcomes import Withdrawn
from sluice_core.model.records import Records
from sluice_core.model.submissions import Submission
from sluice_core.pulls import links
from sluice_core.queue.outcomes import conclude


def withdraw(
    records: Records, submission: Submission | None, why: str, now: float, *, is_unasked: bool = False
) -> Records:
    """One that is being pushed is left as it is."""
    if not submission or not submission.waiting:
        return records
    records, outcome = stop_preparing(records, submission, now), Withdrawn(reason=why, is_unasked=is_unasked)
    if (intent := records.intent) and submission.id in intent.members:
        return replace(records, intent=intents.withdraw(intent, submission.id, outcome) or intent)
    return conclude(records, submission, outcome, now)


def stop_preparing(records: Records, submission: Submission, now: float) -> Records:
    """Drop its landing, if nobody may have pushed that yet."""
    return intents.drop(records, now) if links.is_being_prepared(records, submission) else records
