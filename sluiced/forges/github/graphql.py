"""What GitHub says only through GraphQL: code owners, threads, a protection's numbers, and whose an App's token is."""

from collections.abc import Iterator, Sequence

from msgspec.structs import replace

from sluice_core.model.forge import Readiness, Review, Reviewers
from sluiced.forges.api import MAX_FORGE_PAGES, Api
from sluiced.forges.github import replies
from sluiced.forges.protocol import ForgeError, Outage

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

_SECONDARY_LIMIT_S = 60.0


class GraphQl:
    def __init__(self, api: Api, url: str, repository: str) -> None:
        self._api, self._url = api, url
        self._owner, self._name = repository.split("/", 1)

    def viewer(self) -> str:
        viewer = self._ask("query { viewer { login } }").viewer
        return viewer.login if viewer else ""

    def with_rules(self, readiness: Readiness, number: int, branch: str, *, wants_resolved: bool) -> Readiness:
        """Add the rules for reviews that the REST API does not show."""
        pages = list(self._pages(number, f"refs/heads/{branch}"))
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
        wants_resolved |= rule.requires_conversation_resolution
        is_open = wants_resolved and not all(thread["isResolved"] for thread in threads)
        protection = replace(readiness.protection, approvals=1 if is_hidden else approvals, wants_owners=wants_owners)
        obstacles = ("its conversations to be resolved",) if is_open else ()
        return replace(readiness, protection=protection, reviewers=tuple(reviewers), obstacles=obstacles)

    def _pages(self, number: int, ref: str) -> Iterator[replies.Reviewing]:
        after = None
        for _ in range(MAX_FORGE_PAGES):
            page = self._ask(QUERY, owner=self._owner, name=self._name, number=number, ref=ref, after=after).repository
            if not page:
                break
            yield page
            info = page.pull_request.review_threads.page_info
            if not info or not info.has_next_page:
                return
            after = info.end_cursor
        raise ForgeError("GitHub does not give the state of its reviews")

    def _ask(self, query: str, **variables: object) -> replies.Data:
        """An error may concern only a field that the token cannot see, so whatever data came is used."""
        answer = self._api.call("POST", self._url, {"query": query, "variables": variables}).read(replies.Answer)
        if any(error.get("type") == "RATE_LIMITED" for error in answer.errors):
            raise Outage("the forge asks for a pause (GraphQL's rate limit)", _SECONDARY_LIMIT_S)
        if answer.data is None:
            messages = "; ".join(str(error.get("message")) for error in answer.errors)
            raise ForgeError(f"GraphQL gave an error: {messages}")
        return answer.data


def _owners(state: replies.ReviewState, reviews: Sequence[Review]) -> Iterator[Reviewers]:
    """GitHub does not say who approved as an owner. So each approval that it still counts must be of this head."""
    is_asked = any(request and request["asCodeOwner"] for request in state.review_requests.nodes)
    if is_asked and state.review_decision != "APPROVED":
        yield Reviewers("the code owners")
    yield from (Reviewers(one.author, 1, (one.author,)) for one in reviews if one.approves and one.counts)
