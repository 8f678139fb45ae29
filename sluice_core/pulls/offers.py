"""Putting a repair before a pull request's reviewers, where reviews are needed.

Once the repaired change has passed its checks, it waits for a review, and others go past. Once all that it was made on
has landed, it is *offered*: as one commit on the author's head that merges the tip. The branch is moved to that commit,
and only approvals of that commit count. The submission keeps the author's head, so the move resets nothing.

Where sluice may not move the branch, the author is told how to take the commit, which is then a new head.
"""

from msgspec.structs import replace

from sluice_core.checks import forge_gate
from sluice_core.merge import candidates
from sluice_core.model import messages
from sluice_core.model.facts import Contains, Formed, OfferCommit
from sluice_core.model.records import Records
from sluice_core.model.submissions import Offer, Submission
from sluice_core.pulls import links, reviews
from sluice_core.pulls.reading import Reading
from sluice_core.queue import order


def bring_up_to_date(records: Records, reading: Reading, submission: Submission) -> Records:
    """For a reading that has its gates, by a peer that has its repair."""
    readiness, last = reading.seen.readiness, links.link_of(submission).repair
    assert readiness
    has_reviews = reviews.are_required(reading, readiness) or readiness.protection.wants_owners
    has_repairs = bool(reading.tip.policy.repairs or submission.mending.steps)
    review = replace(last, judged=submission.mending.commit, has_reviews=has_reviews and has_repairs)
    records = links.relink(records, submission.id, repair=review)
    if (
        (offer := _offer(records, reading, records.submissions[submission.id]))
        and offer.commit
        and reading.seen.may_change_branch
    ):
        records = links.note_move(records, reading.number, offer.commit)
    return links.relink(records, submission.id, repair=replace(review, offer=offer))


def is_at_hand(reading: Reading, submission: Submission) -> bool:
    """Whether this peer has the commits of its repair, if it has one."""
    context, commit = reading.context, submission.mending.commit
    return not commit or (commit in context.view.repairs and submission.id not in context.out_of_reach)


def is_to_be_pushed(records: Records, reading: Reading, submission: Submission) -> bool:
    """A peer makes the commit again before it pushes it, so it has it, and knows it to be that repair."""
    offer = submission.offer if submission.waiting and reading.seen.may_change_branch else None
    return bool(offer and offer.commit and is_at_hand(reading, submission) and _is_sound(records, reading, submission))


def _offer(records: Records, reading: Reading, submission: Submission) -> Offer | None:
    last = links.link_of(submission).repair.offer
    is_needed = forge_gate.repair_needs_review(reading.tip.policy, submission)
    if is_needed and (submission.offer or reading.seen.is_for_landing):
        if submission.offer and submission.offer.commit and _is_sound(records, reading, submission):
            return submission.offer
        base = "" if order.tested_after(records, submission) else reading.tip.commit
        return Offer(submission.mending.commit, base, base and _commit(records, reading, submission, base))
    # While it is repaired anew, its branch stays at the last offer, and keeps the approvals of that.
    is_on_its_way = is_needed or (submission.progress.trouble and not reading.seen.is_for_landing)
    return last if last and is_on_its_way and last.commit == reading.pull.head else None


def _is_sound(records: Records, reading: Reading, submission: Submission) -> bool:
    """Forged records could name any commit that has been approved."""
    offer = submission.offer
    assert offer
    is_on_branch = bool(offer.base) and reading.context.is_on_branch(offer.base)
    return is_on_branch and _commit(records, reading, submission, offer.base) == offer.commit


def _commit(records: Records, reading: Reading, submission: Submission, base: str) -> str:
    """Empty if the repair no longer merges."""
    ask, head = reading.context.ask, submission.head
    if not isinstance(formed := ask(candidates.form_query(records, base, [submission.id])), Formed):
        return ""
    message = messages.of_offer(dict.fromkeys(step.name for step in submission.mending.changes))
    return ask(OfferCommit(formed.trees[-1], (head,) if ask(Contains(head, base)) else (head, base), message))
