"""Judging a waiting submission by a reading of its pull request: its gates, the verdict, and its dependencies."""

from msgspec.structs import replace

from sluice_core.base.text import some
from sluice_core.model.context import StepContext
from sluice_core.model.forge import Blocked, Readiness, Undecided
from sluice_core.model.outcomes import Refused
from sluice_core.model.records import Records
from sluice_core.model.submissions import Submission
from sluice_core.pulls import coverage, dependencies, events, gates, links, offers, reviews
from sluice_core.pulls.events import COMMAND
from sluice_core.pulls.reading import Reading
from sluice_core.queue import lookup
from sluice_core.queue.outcomes import conclude

MAX_UNDECIDED_S = 120


def is_ready(records: Records, reading: Reading) -> bool:
    """Whether its gates were read, and nothing is known to hold it."""
    if not (readiness := reviews.as_they_stand(records, reading)):
        return False
    return not _unmet(records, reading, readiness) and not isinstance(gates.verdict(readiness, reading.rules), Blocked)


def can_never_land(records: Records, reading: Reading) -> bool:
    return reading.seen.readiness is not None and bool(dependencies.objection(records, reading))


def is_ready_by_itself(records: Records, reading: Reading) -> bool:
    """For `auto`. Nobody asks, so a review that the branch or the policy requires takes the place of a request.

    What the forge's own page does not show is left out. So it joins the queue, and its author is told of that there.
    """
    readiness = reviews.as_they_stand(records, reading)
    is_vouched_for = records.forge.pull_requests[reading.number].trusted
    if not readiness or not (reading.pull.branch or is_vouched_for):
        return False
    lapsed = reviews.lapsed(records, reading)
    given = (replace(one, commit=reading.pull.head) if one.author in lapsed else one for one in readiness.reviews)
    shown = replace(readiness, reviews=tuple(given), protection=replace(readiness.protection, opaque_rules=()))
    return (
        _has_a_review_for_a_request(reading, shown)
        and not gates.unmet(reading.pull, shown, reading.rules)
        and not isinstance(gates.verdict(readiness, reading.rules), Blocked)
    )


def judge(records: Records, reading: Reading, submission: Submission) -> Records:
    if not offers.is_at_hand(reading, submission):
        return links.relink(records, submission.id, gate=None)
    if reading.seen.readiness and submission.id not in records.landing:
        records = offers.bring_up_to_date(records, reading, submission)
        submission = records.submissions[submission.id]
    pull, link = reading.pull, links.link_of(submission)
    readiness = reviews.as_they_stand(records, reading) if pull.head == submission.shown_head else None
    if not readiness:
        return links.relink(records, submission.id, gate=_out_of_step(reading, submission) or None, reviewed=False)
    if submission.id not in records.landing and (why := dependencies.objection(records, reading)):
        records = links.relink(records, submission.id, depends_on=dependencies.references(pull, pull.repository))
        return conclude(records, records.submissions[submission.id], Refused(reason=why), reading.context.now)
    unmet = gates.joined([_unmet(records, reading, readiness), _lacks_a_merger(records, reading, readiness)])
    needs_consent = reviews.are_required(reading, readiness) and not submission.progress.approval
    if needs_consent and (unseen := reviews.unseen_work(records, reading, submission)):
        consent = "sluicectl approve" if reading.tip.policy.approvers else f"a writer to say {COMMAND} approve"
        unmet = gates.joined([unmet, f"{consent}, or a push that leaves this out: {unseen}"])
    return links.relink(
        records,
        submission.id,
        gate=_out_of_step(reading, submission) or unmet,
        verdict=_verdict(reading, readiness, link.verdict),
        depends_on=dependencies.references(pull, pull.repository),
        reviewed_above=link.reviewed_above or _reviewed_above(records, reading, readiness),
        reviewed=not reading.tip.policy.approvers and bool(reviews.approvers(reading, readiness)),
    )


def pass_over_the_undecided(records: Records, context: StepContext) -> Records:
    """One that the forge cannot make up its mind about must not keep those in its trial waiting for ever."""
    for one in lookup.waiting(records):
        is_undecided = one.pull_request is not None and isinstance(one.pull_request.verdict, Undecided)
        if is_undecided and context.waited(("forge", "undecided", one.id), MAX_UNDECIDED_S):
            records = links.relink(records, one.id, verdict=Blocked("the forge to work out whether it may be merged"))
    return records


def _reviewed_above(records: Records, reading: Reading, readiness: Readiness) -> str:
    """The head under it, once it has all the approvals that it needs and none has lapsed."""
    is_approved = reviews.are_required(reading, readiness) and not gates.lacks_reviews(
        reading.pull, readiness, reading.rules
    )
    return coverage.head_below(records, reading) if is_approved and not reviews.lapsed(records, reading) else ""


def _unmet(records: Records, reading: Reading, readiness: Readiness) -> str:
    unmet = gates.unmet(reading.pull, readiness, reading.rules)
    if gates.lacks_reviews(reading.pull, readiness, reading.rules) and (lapsed := reviews.lapsed(records, reading)):
        unmet += (
            f"; {some(lapsed)} must approve again, since the branch under it may have lost commits that its diff hid"
        )
    return gates.joined([unmet, *dependencies.waits_for(records, reading)])


def _out_of_step(reading: Reading, submission: Submission) -> str:
    if submission.offer and reading.pull.head != submission.offer.commit:
        return "a review of its repair"
    if reading.pull.head != submission.shown_head:
        return "its branch to be put back, after a landing or a repair that was dropped"
    if _is_label_in_doubt(reading):
        return f"the forge to show whether it still has its label, or a writer to say {COMMAND} queue"
    return "" if reading.pushed in (None, reading.pull.head) else "the forge to show its latest push"


def _is_label_in_doubt(reading: Reading) -> bool:
    """It is on, and was last taken off. That lasts where two labels have one name, so a later request settles it."""
    seen, label = reading.seen, reading.rules.label
    changes = events.of_label(seen.events, label)
    if not (reading.pull.has(label) and changes and changes[-1].kind == "unlabelled"):
        return False
    since = events.after_last(seen.events, changes)
    return not any(one.by_writer and one.actor in seen.mergers and events.is_request(one, label) for one in since)


def _verdict(reading: Reading, readiness: Readiness, last: Blocked | Undecided | None) -> Blocked | Undecided | None:
    """While the forge does not know, its last no stands. Otherwise that matters only to a landing."""
    match gates.verdict(readiness, reading.rules):
        case Blocked() as blocked:
            return blocked
        case Undecided() as undecided:
            return last or (undecided if reading.seen.is_for_landing else None)
    return None


def _lacks_a_merger(records: Records, reading: Reading, readiness: Readiness) -> str:
    """Nobody can tell who submitted a head from a clone, so where only some may merge, one of them must ask too.

    Under `auto`, the review that took the place of a request must stand until it lands.
    """
    asked_by = records.forge.pull_requests[reading.number].asked_by
    if asked_by == "auto":  # A review that it lacks is named as a gate of its own.
        lacks_reviews = gates.lacks_reviews(reading.pull, readiness, reading.rules)
        is_met = lacks_reviews or _has_a_review_for_a_request(reading, readiness)
    else:
        is_met = asked_by == "a merger" or not readiness.protection.restricts_merging
    return "" if is_met else f"someone who may merge into {records.branch} to say {COMMAND} queue"


def _has_a_review_for_a_request(reading: Reading, readiness: Readiness) -> bool:
    is_by_a_merger = not reading.seen.mergers.isdisjoint(reviews.approvers(reading, readiness))
    return is_by_a_merger and reviews.are_required(reading, readiness)
