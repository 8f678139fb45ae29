"""What GitHub says of reviews only through GraphQL: code owners, threads and a protection's numbers."""

from collections.abc import Callable, Iterator, Sequence
from typing import Any

from msgspec.structs import replace

from sluice_core.model.forge import Readiness, Review, Reviewers
from sluiced.forges.api import MAX_FORGE_PAGES
from sluiced.forges.github import replies
from sluiced.forges.protocol import ForgeError

QUERY = """
query($owner: String!, $name: String!, $number: Int!, $ref: String!, $after: String) {
  repository(owner: $owner, name: $name) {
    ref(qualifiedName: $ref) {
      branchProtectionRule { requiredApprovingReviewCount requiresCodeOwnerReviews requiresConversationResolution }
      refUpdateRule { requiredApprovingReviewCount requiresCodeOwnerReviews requiresConversationResolution }
    }
    pullRequest(number: $number) {
      reviewDecision
      reviewRequests(first: 100) { nodes { asCodeOwner } }
      reviewThreads(first: 100, after: $after) { nodes { isResolved } pageInfo { hasNextPage endCursor } }
    }
  }
}
"""

Ask = Callable[[str, dict[str, Any]], replies.Data]


def with_rules(readiness: Readiness, ask: Ask, variables: dict[str, Any], *, wants_resolved: bool) -> Readiness:
    pages = list(_pages(ask, variables))
    state, ref = pages[0].pull_request, pages[0].ref
    rule = (ref and (ref.branch_protection_rule or ref.ref_update_rule)) or replies.ReviewRule()
    approvals = max(readiness.protection.approvals, rule.required_approving_review_count or 0)
    # An account that may bypass a protection is not always shown its rules. The decision shows that it has some.
    is_hidden = state.review_decision in ("APPROVED", "REVIEW_REQUIRED") and not approvals
    wants_owners = readiness.protection.wants_owners or rule.requires_code_owner_reviews or is_hidden
    reviewers = list(_owners(state, readiness.reviews)) if wants_owners else []
    if state.review_decision == "REVIEW_REQUIRED" and not reviewers:
        reviewers.append(Reviewers("the required reviewers"))
    threads = (thread for page in pages for thread in page.pull_request.review_threads.nodes if thread)
    is_open = (wants_resolved or rule.requires_conversation_resolution) and not all(
        one["isResolved"] for one in threads
    )
    return replace(
        readiness,
        protection=replace(readiness.protection, approvals=max(approvals, is_hidden), wants_owners=wants_owners),
        reviewers=tuple(reviewers),
        obstacles=("its conversations to be resolved",) * is_open,
    )


def _owners(state: replies.ReviewState, reviews: Sequence[Review]) -> Iterator[Reviewers]:
    """GitHub does not say who approved as an owner. So each approval that it still counts must be of this head."""
    is_asked = any(request and request["asCodeOwner"] for request in state.review_requests.nodes)
    if is_asked and state.review_decision != "APPROVED":
        yield Reviewers("the code owners")
    yield from (Reviewers(one.author, 1, (one.author,)) for one in reviews if one.approves and one.counts)


def _pages(ask: Ask, variables: dict[str, Any]) -> Iterator[replies.Reviewing]:
    after = None
    for _ in range(MAX_FORGE_PAGES):
        if not (page := ask(QUERY, {**variables, "after": after}).repository):
            break
        yield page
        info = page.pull_request.review_threads.page_info
        if not info or not info.has_next_page:
            return
        after = info.end_cursor
    raise ForgeError("GitHub does not give the state of its reviews")
