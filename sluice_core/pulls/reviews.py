"""Which approvals stand for a pull request's head. A review is for one change.

One that was given against another base never stands. One of an earlier head stands if the forge still counts it, and
the head's tree is exactly the approved commit merged with the head's base, as after a clean rebase.

Nor does a review cover work that the forge's diff did not show. `coverage` says when that makes one lapse. Undone work
that comes back unseen takes an approval of its own.
"""

from collections.abc import Iterator

from msgspec.structs import replace

from sluice_core.base.text import some
from sluice_core.model.facts import Contains, Diverge, Form, Formed, Part, TreeOf
from sluice_core.model.forge import Readiness, Review
from sluice_core.model.records import Records
from sluice_core.model.submissions import Submission
from sluice_core.pulls import coverage, events, links
from sluice_core.pulls.reading import Reading
from sluice_core.queue import lookup, lost_work


def as_they_stand(records: Records, reading: Reading) -> Readiness | None:
    """The readiness in which just the approvals that stand have the head as their commit. None if it was not read."""
    if not (readiness := reading.seen.readiness):
        return None
    standing = [one for one in _of_this_change(records, reading) if not coverage.has_lapsed(records, reading, one)]
    reviews = (replace(one, commit=reading.pull.head if one in standing else "") for one in readiness.reviews)
    return replace(readiness, reviews=tuple(reviews))


def lapsed(records: Records, reading: Reading) -> list[str]:
    """Those whose approval would stand, but for a rewrite of the branch under it."""
    return [one.author for one in _of_this_change(records, reading) if coverage.has_lapsed(records, reading, one)]


def approvers(reading: Reading, readiness: Readiness) -> set[str]:
    """The writers, other than its author, whose approval stands."""
    standing = (review for review in readiness.reviews if review.approves and review.commit == reading.pull.head)
    return {review.author for review in standing if review.by_writer} - {reading.pull.author}


def are_required(reading: Reading, readiness: Readiness) -> bool:
    return any((reading.rules.approvals, readiness.protection.approvals, *(one.count for one in readiness.reviewers)))


def unseen_work(records: Records, reading: Reading, submission: Submission) -> str:
    """What it would land that its reviewers may not have been shown, or ""."""
    context, relations = reading.context, submission.relations
    brought_back = (lookup.find(records, id) for id in (*(work.id for work in relations.restores), *relations.revives))
    was_stacked = bool(reading.under) or any(event.kind == "retargeted" for event in reading.seen.events)
    if hidden := [one.id for one in brought_back if one and (was_stacked or context.is_on_branch(one.head))]:
        return f"it brings back {some(hidden)}, which was undone, and its reviewers may not have seen that"
    return ""


def _of_this_change(records: Records, reading: Reading) -> Iterator[Review]:
    """The approvals that were given against this base, of its head or of the same change."""
    seen = reading.seen
    retargetings = [event for event in seen.events if event.kind == "retargeted"]
    for review in (one for one in (seen.readiness.reviews if seen.readiness else ()) if one.approves):
        if any(events.is_new_base(seen, one, reading.accounts) for one in retargetings[review.retargetings :]):
            continue
        if review.commit == reading.pull.head or (review.counts and _carries_over(records, reading, review.commit)):
            yield review


def _carries_over(records: Records, reading: Reading, approved: str) -> bool:
    """None does to the offer of a repair. Once that repair is given up, those of the author's head let another run."""
    waiting = links.queued(records, reading.number)
    if waiting and waiting.head != waiting.shown_head == reading.pull.head:
        return not waiting.offer and approved == waiting.head
    return is_the_same_change(records, reading, approved)


def can_compare(reading: Reading, earlier: str) -> bool:
    """Whether this peer has the commits that tell if its head is the same change as an earlier one."""
    return reading.forge.at_hand.issuperset((earlier, reading.pull.head, (reading.lower or reading.pull).head))


def is_the_same_change(records: Records, reading: Reading, approved: str) -> bool:
    ask, head, lower = reading.context.ask, reading.pull.head, reading.lower
    if not can_compare(reading, approved):
        return False
    onto = lower.head if lower else reading.tip.commit
    base, earlier_base = (ask(Diverge(commit, onto)).fork for commit in (head, approved))
    # On an older base, the head would have the commits between the two as its own, and nobody has reviewed that.
    if not base or not earlier_base or not ask(Contains(base, earlier_base)):
        return False
    merged = ask(Form(base, (Part(approved),)))
    if not isinstance(merged, Formed) or merged.trees[-1] != ask(TreeOf(head)):
        return False
    # The branch may still have had such work at the time of the review, and then the diff did not show it.
    return not any(
        own.restores or own.revives or own.pushed or lost_work.is_among(records, ask, reading.tip.commit, own.commits)
        for own in merged.owned
        if own
    )
