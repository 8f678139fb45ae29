"""The submission refs, which pin the heads: deleted after the outcome, and pushed again if they go too soon."""

from itertools import islice

from sluice_core.base.limits import MAX_DELETED_PER_PUSH
from sluice_core.model.context import StepContext
from sluice_core.model.envelope import Arrival
from sluice_core.model.outcomes import Refused
from sluice_core.model.records import Records
from sluice_core.model.submissions import Submission
from sluice_core.queue import ids, lookup
from sluice_core.queue.admit import names_submitter
from sluice_core.queue.outcomes import conclude


def spent(records: Records, context: StepContext) -> dict[str, str]:
    """The refs to delete: those of finished submissions, and duplicates of a waiting submission's own ref."""
    there = {arrival.ref for arrival in context.view.arrivals}
    in_use = {(one.request.ref, one.request.pin) for one in lookup.waiting(records)}

    def is_spent(arrival: Arrival) -> bool:
        if (arrival.ref, arrival.pin) in in_use:
            return False
        id = ids.identify(records, arrival).envelope.id
        if (state := lookup.state_of(records, id)) is None or names_submitter(records, arrival):
            return False
        if state != "queued":
            return True
        own = records.submissions[id].request.ref
        return own != arrival.ref and (not own or own in there)

    found = ((arrival.ref, arrival.pin) for arrival in context.view.arrivals if is_spent(arrival))
    return dict(islice(found, MAX_DELETED_PER_PUSH))


def finished(records: Records, arrival: Arrival) -> Submission | None:
    """The submission that this ref pins, if that has its outcome."""
    found = lookup.find(records, ids.identify(records, arrival).envelope.id)
    return found if found and not found.waiting else None


def to_push_again(records: Records, context: StepContext) -> dict[str, str]:
    there = {arrival.ref for arrival in context.view.arrivals}
    landing = records.intent.members if records.intent and not records.intent.refusal else ()
    gone = {
        submission.request.ref: submission.request.pin
        for submission in context.waiting(records)
        if submission.request.ref and submission.request.ref not in there and submission.id not in landing
    }
    return dict(islice(gone.items(), MAX_DELETED_PER_PUSH)) if gone and context.settled() else {}


def refuse_lost_heads(records: Records, context: StepContext) -> Records:
    """A head that this peer lacks is given two leases to be pushed again by a peer that has it."""
    landing = records.landing
    for id in sorted(context.view.missing):
        submission = records.submissions.get(id)
        is_on_the_forge = submission and submission.pull_request and submission.request.pin == submission.head
        if submission and submission.waiting and id not in landing and not is_on_the_forge:
            context.followup.pending = True
            if context.waited(("missing head", id), 2 * context.me.lease_s):
                why = "its ref was deleted from the remote and its head is gone; submit it again"
                records = conclude(records, submission, Refused(reason=why), context.now)
    return records
