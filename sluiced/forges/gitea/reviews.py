"""A pull request's reviews on Gitea, and the requests for them."""

from collections.abc import Iterator, Sequence

from sluice_core.model.forge import Review, Reviewers
from sluiced.forges.gitea import replies

_VERDICTS = ("APPROVED", "REQUEST_CHANGES")
_STATES = (*_VERDICTS, "REQUEST_REVIEW", "COMMENT", "PENDING")


def verdicts(found: Sequence[replies.Review]) -> dict[str, replies.Review]:
    """Each reviewer's latest, unless it was dismissed. A rejection that Gitea still heeds outranks any other."""
    ranked = sorted(found, key=lambda one: (one.state == "REQUEST_CHANGES" and _is_heeded(one), one.id))
    latest = {one.user.login: one for one in ranked if one.user and one.state in _VERDICTS}
    return {author: one for author, one in latest.items() if not one.dismissed}


def sent_as(review: replies.Review, timeline: Sequence[replies.TimelineEntry]) -> int:
    """A review's own id and time are those of its draft. Its entry in the timeline is made when it is sent."""
    return next((entry.id for entry in timeline if entry.type == "review" and entry.review_id == review.id), 0)


def retargetings_before(review: replies.Review, timeline: Sequence[replies.TimelineEntry]) -> int:
    sent = sent_as(review, timeline)
    return sum(entry.type == "change_target_branch" and entry.id < sent for entry in timeline)


def requested(
    found: Sequence[replies.Review], reviews: Sequence[Review], timeline: Sequence[replies.TimelineEntry]
) -> Iterator[Reviewers]:
    """Those whose review is awaited, and those who were asked and have approved, perhaps an earlier head."""
    for request in (one for one in found if one.state == "REQUEST_REVIEW" and one.official):
        yield Reviewers(request.team.name if request.team else request.user.login if request.user else "a reviewer")
    entries = (entry for entry in timeline if entry.type == "review_request")
    asked = {entry.assignee.login: not entry.removed_assignee for entry in entries if entry.assignee}
    approvers = (one.author for one in reviews if one.approves and asked.get(one.author))
    yield from (Reviewers(author, 1, (author,)) for author in approvers)


def unknown(found: Sequence[replies.Review]) -> Iterator[str]:
    """In words that follow "waits for"."""
    for state in sorted({one.state for one in found if _is_heeded(one) and one.state not in _STATES}):
        yield f"a review in the unknown state '{state}' to be dismissed"


def _is_heeded(review: replies.Review) -> bool:
    return review.official and not review.dismissed
