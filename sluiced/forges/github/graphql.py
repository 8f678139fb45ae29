"""What GitHub says only through GraphQL: its decisions, threads, classic protection, and whose an App's token is."""

from collections.abc import Callable, Iterator
from typing import Any, TypeVar

from msgspec.structs import replace

from sluiced.forges.api import MAX_FORGE_PAGES, Api
from sluiced.forges.github import nodes
from sluiced.forges.protocol import ForgeError, Outage, unless

T = TypeVar("T")

_PUSHERS = """pushAllowances(first: 100) {
          nodes { actor { __typename ... on User { login } ... on Team { slug } } }
          pageInfo { hasNextPage }
        }"""
_REF = """
    ref(qualifiedName: $ref) {
      branchProtectionRule {
        requiredApprovingReviewCount requiresCodeOwnerReviews requiresConversationResolution
        requireLastPushApproval requiresDeployments lockBranch restrictsPushes
        PUSHERS
      }
      refUpdateRule {
        requiredApprovingReviewCount requiresCodeOwnerReviews requiresConversationResolution
        requiresLinearHistory requiresSignatures viewerCanPush
      }
    }
""".replace("PUSHERS", _PUSHERS)
CLASSIC = """
query($owner: String!, $name: String!, $ref: String!) {
  viewer { login }
  repository(owner: $owner, name: $name) { REF }
}
""".replace("REF", _REF)
STATE = """
query($owner: String!, $name: String!, $number: Int!, $ref: String!, $after: String) {
  viewer { login }
  repository(owner: $owner, name: $name) {
    REF
    pullRequest(number: $number) {
      headRefOid baseRefName mergeStateStatus reviewDecision
      reviewRequests(first: 100) { nodes { asCodeOwner } pageInfo { hasNextPage } }
      reviewThreads(first: 100, after: $after) { nodes { isResolved } pageInfo { hasNextPage endCursor } }
      timelineItems(first: 100, itemTypes: [HEAD_REF_FORCE_PUSHED_EVENT]) {
        nodes { ... on HeadRefForcePushedEvent { beforeCommit { oid } afterCommit { oid } } }
      }
    }
  }
}
""".replace("REF", _REF, 1)
BASES = """
query($owner: String!, $name: String!, $number: Int!, $after: String) {
  repository(owner: $owner, name: $name) {
    pullRequest(number: $number) {
      timelineItems(
        first: 100, after: $after, itemTypes: [BASE_REF_CHANGED_EVENT, AUTOMATIC_BASE_CHANGE_SUCCEEDED_EVENT]
      ) {
        nodes {
          ... on BaseRefChangedEvent { previousRefName currentRefName }
          ... on AutomaticBaseChangeSucceededEvent { oldBase newBase }
        }
        pageInfo { hasNextPage endCursor }
      }
    }
  }
}
"""
REVIEW_EDITS = """
query($owner: String!, $name: String!, $number: Int!, $after: String) {
  repository(owner: $owner, name: $name) {
    pullRequest(number: $number) {
      reviews(first: 100, after: $after) { nodes { fullDatabaseId lastEditedAt } pageInfo { hasNextPage endCursor } }
    }
  }
}
"""

_SECONDARY_LIMIT_S = 60.0
# Any of these fails a whole query, with an error that has the word: on an older server, or with no scope `read:org`.
_OPTIONAL = {"mergeStateStatus": "mergeStateStatus", "'slug'": "... on Team { slug }"}


class GraphQl:
    def __init__(self, api: Api, url: str, repository: str) -> None:
        self._api, self.url = api, url
        self._owner, self._name = repository.split("/", 1)
        self._left_out: set[str] = set()

    def viewer(self) -> str:
        return _classic(self._ask("query { viewer { login } }", nodes.State)).viewer

    def classic(self, branch: str) -> nodes.Classic:
        with unless(403, 404):
            ref = f"refs/heads/{branch}"
            return _classic(self._ask(CLASSIC, nodes.State, owner=self._owner, name=self._name, ref=ref))
        return nodes.Classic()

    def state(self, number: int, branch: str) -> tuple[nodes.State | None, nodes.Classic]:
        """With all its threads. None if the token may not use GraphQL."""
        with unless(403, 404):
            ref = f"refs/heads/{branch}"
            pages = list(self._pages(STATE, nodes.State, lambda one: one.review_threads, number=number, ref=ref))
            data, state = pages[-1]
            threads = [thread for _, one in pages if one.review_threads for thread in one.review_threads.found]
            is_whole = all(one.review_threads and one.review_threads.nodes is not None for _, one in pages)
            return replace(state, review_threads=nodes.Page(threads) if is_whole else None), _classic(data)
        return None, nodes.Classic()

    def bases(self, number: int) -> list[tuple[str, ...]]:
        """The old base and the new of each retargeting, oldest first."""
        with unless(403, 404):
            pages = self._pages(BASES, nodes.Retargetings, lambda one: one.timeline_items, number=number)
            return [_bases(one) for _, pull in pages if pull.timeline_items for one in pull.timeline_items.found]
        return []

    def review_edits(self, number: int) -> dict[int, bool]:
        """By its id, whether each review has been edited. The REST API does not say."""
        with unless(403, 404):
            pages = self._pages(REVIEW_EDITS, nodes.Reviews, lambda one: one.reviews, number=number)
            found = (one for _, pull in pages if pull.reviews for one in pull.reviews.found if one)
            return {int(one.full_database_id or 0): one.last_edited_at is not None for one in found}
        return {}

    def _pages(
        self, query: str, kind: type[T], paged: Callable[[T], nodes.Page[Any] | None], **variables: object
    ) -> Iterator[tuple[nodes.Data[T], T]]:
        after = None
        for _ in range(MAX_FORGE_PAGES):
            data = self._ask(query, kind, owner=self._owner, name=self._name, after=after, **variables)
            if not (pull := data.repository.pull_request if data.repository else None):
                break
            yield data, pull
            if not (page := paged(pull)) or not page.page_info.has_next_page:
                return
            if page.page_info.end_cursor in (None, after):
                break
            after = page.page_info.end_cursor
        raise ForgeError("GitHub does not give the whole state of the pull request")

    def _ask(self, query: str, kind: type[T], **variables: object) -> nodes.Data[T]:
        """A field that the token may not see is left null. After any other error, a null could hide a no."""
        asked = query
        for field in self._left_out:
            asked = asked.replace(field, "")
        reply = self._api.call("POST", self.url, {"query": asked, "variables": variables})
        answer: nodes.Answer[T] = reply.read(nodes.Answer[kind])  # type: ignore[valid-type]
        if any(error.get("type") in ("RATE_LIMITED", "RATE_LIMIT") for error in answer.errors):
            raise Outage("the forge asks for a pause (GraphQL's rate limit)", _SECONDARY_LIMIT_S)
        messages = "; ".join(str(error.get("message")) for error in answer.errors)
        refused = {field for word, field in _OPTIONAL.items() if word in messages and field in asked}
        if answer.data is None and refused:
            self._left_out |= refused
            return self._ask(query, kind, **variables)
        if _PUSHERS in query and _lost_the_rule_to_its_pushers(answer):
            return self._ask(query.replace(_PUSHERS, ""), kind, **variables)
        if answer.data is None or not all(map(_is_harmless, answer.errors)):
            raise ForgeError(f"GraphQL gave an error: {messages}")
        return answer.data


def _is_harmless(error: dict[str, Any]) -> bool:
    is_hidden = error.get("type") in ("FORBIDDEN", "INSUFFICIENT_SCOPES", "NOT_FOUND")
    is_hidden |= "not accessible" in str(error.get("message"))
    return is_hidden and "reviewDecision" not in (error.get("path") or ())


def _lost_the_rule_to_its_pushers(answer: nodes.Answer[Any]) -> bool:
    """That list cannot be null, so an error in it, as about a team, may take the whole rule away."""
    has_rule = answer.data is not None and _classic(answer.data).ref.branch_protection_rule is not None
    return not has_rule and any(
        _is_harmless(one) and "pushAllowances" in (one.get("path") or ()) for one in answer.errors
    )


def _classic(data: nodes.Data[Any]) -> nodes.Classic:
    ref = data.repository.ref if data.repository else None
    return nodes.Classic(ref or nodes.Ref(), data.viewer.login if data.viewer else "")


def _bases(one: nodes.Retargeting | None) -> tuple[str, ...]:
    names = (one.previous_ref_name or one.old_base, one.current_ref_name or one.new_base) if one else ()
    return names if all(names) else ()
