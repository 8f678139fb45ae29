"""Which approvals stand for a pull request's head. A review is for one change.

One that was given against another base never stands. One of an earlier head stands if the forge still counts it, and
the head's tree is exactly the approved commit merged with the head's base, as after a clean rebase.

Nor does a review cover work that the forge's diff did not show. That takes an approval of its own.
"""

from msgspec.structs import replace

from sluice_core.base.text import short, some
from sluice_core.model.facts import Contains, Diverge, Form, Formed, Own, Part, TreeOf
from sluice_core.model.forge import Readiness, Review
from sluice_core.model.records import Records
from sluice_core.model.submissions import Submission
from sluice_core.pulls import events, links
from sluice_core.pulls.reading import Reading
from sluice_core.queue import lookup


def as_they_stand(reading: Reading) -> Readiness | None:
    """The readiness in which just the approvals that stand have the head as their commit. None if it was not read."""
    if not (readiness := reading.seen.readiness):
        return None
    retargetings = [event for event in reading.seen.events if event.kind == "retargeted"]

    def stands(review: Review) -> bool:
        if any(events.is_new_base(reading.seen, one, reading.accounts) for one in retargetings[review.retargetings :]):
            return False
        return review.commit == reading.pull.head or (review.counts and _is_the_same_change(reading, review.commit))

    reviews = (
        replace(review, commit=reading.pull.head if review.approves and stands(review) else "")
        for review in readiness.reviews
    )
    return replace(readiness, reviews=tuple(reviews))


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
    if dropped := links.link_of(submission).dropped_below:
        return f"it has {some([short(commit) for commit in dropped])}, which the pull request under it has dropped"
    is_compared = not reading.seen.once_below or dropped_below(reading) is not None
    return "" if is_compared else "its commits have yet to be compared with those under it"


def dropped_below(reading: Reading) -> tuple[str, ...] | None:
    """Its own commits that the one under it once had, and has no more. None if this peer cannot tell."""
    context, head = reading.context, reading.pull.head
    lower = reading.listed.get(reading.under[0]) if reading.under else None
    if not reading.seen.once_below or not reading.forge.at_hand.issuperset((head, lower.head if lower else head)):
        return None
    had = sorted(reading.seen.once_below.intersection(context.ask(Own(head, reading.tip.commit)).commits))
    return tuple(commit for commit in had if not (lower and context.ask(Contains(lower.head, commit))))
    lower = reading.listed.get(reading.under[0]) if reading.under else None
    if not reading.forge.at_hand.issuperset((head, lower.head if lower else head)):
        return "its commits have yet to be compared with those under it"
    had = sorted(reading.seen.once_below.intersection(context.ask(Own(head, reading.tip.commit)).commits))
    if dropped := [short(commit) for commit in had if not (lower and context.ask(Contains(lower.head, commit)))]:
        return f"it has {some(dropped)}, which the pull request under it has dropped"
    return ""


def _is_the_same_change(reading: Reading, approved: str) -> bool:
    ask, head = reading.context.ask, reading.pull.head
    lower = reading.listed.get(reading.under[0]) if reading.under else None
    if not reading.forge.at_hand.issuperset((approved, head, lower.head if lower else head)):
        return False
    onto = lower.head if lower else reading.tip.commit
    base, earlier_base = (ask(Diverge(commit, onto)).fork for commit in (head, approved))
    # On an older base, the head would have the commits between the two as its own, and nobody has reviewed that.
    if not base or not earlier_base or not ask(Contains(base, earlier_base)):
        return False
    merged = ask(Form(base, (Part(approved),)))
    return isinstance(merged, Formed) and merged.trees[-1] == ask(TreeOf(head))
