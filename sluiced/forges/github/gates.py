"""GitHub's word on a pull request, in sluice's terms."""

from collections.abc import Iterator, Sequence

from msgspec.structs import replace

from sluice_core.model.forge import (
    OWN_STATUS,
    Allowed,
    Blocked,
    ForgeVerdict,
    PullRequest,
    Readiness,
    Review,
    Reviewers,
    Status,
    Undecided,
)
from sluiced.forges.github import nodes, replies
from sluiced.forges.github.rules import Rules

_DECISIONS = (None, "APPROVED", "CHANGES_REQUESTED", "REVIEW_REQUIRED")


def standing(reviews: Sequence[replies.Review]) -> dict[str, replies.Review]:
    """Each reviewer's latest verdict. They are listed in the order in which they were begun, and not sent."""
    sent = sorted(reviews, key=lambda one: one.submitted_at or "")
    latest = {one.user.login: one for one in sent if one.user and one.state not in ("COMMENTED", "PENDING")}
    return {author: one for author, one in latest.items() if one.state != "DISMISSED"}


def verdict(pull: PullRequest, state: nodes.State, branch: str, rules: Rules) -> ForgeVerdict:
    if pull.base != branch or not state.merge_state_status:
        return None
    if state.head_ref_oid not in (None, pull.head) or state.base_ref_name not in (None, branch):
        return Undecided()
    match state.merge_state_status:
        case "CLEAN" | "HAS_HOOKS" | "UNSTABLE":  # Unstable: a status that is not required has not passed.
            return Allowed()
        case "UNKNOWN":
            return Undecided()
        case "BEHIND" | "DIRTY":
            return None
        # Where updates are restricted, every pull request is blocked, so that says nothing of the other rules.
        case "BLOCKED" if OWN_STATUS in rules.required_checks() or rules.has("update"):
            return None
        case "BLOCKED":
            return Blocked("GitHub to allow the merge, which a rule of the branch blocks", is_vague=True)
        case "DRAFT":
            return Blocked("GitHub to see that it is no longer a draft", is_vague=True)
    return Blocked(f"GitHub to allow the merge (it says {state.merge_state_status})")


def readiness(
    verdict: ForgeVerdict, rules: Rules, state: nodes.State | None, reviews: Sequence[Review], statuses: list[Status]
) -> Readiness:
    """`state` is None if the token may not ask for it."""
    decision, is_allowed = state.review_decision if state else None, isinstance(verdict, Allowed)
    protection = rules.protection()
    # An account that may bypass a protection is not always shown its rules. The decision shows whether it has some.
    has_unseen = decision in ("APPROVED", "REVIEW_REQUIRED") and not rules.approvals
    protection = replace(
        protection,
        approvals=max(rules.approvals, int(has_unseen)) if state else protection.approvals,
        wants_owners=rules.wants_owners or has_unseen,
        opaque_rules=(*protection.opaque_rules, *_unanswered(rules, state)),
    )
    if decision == "APPROVED" or (is_allowed and not decision):
        reviews = _with_apps(reviews, protection.approvals)
    reviewers = list(_owners(state, reviews, is_allowed=is_allowed)) if state and protection.wants_owners else []
    if decision == "REVIEW_REQUIRED" and all(one.accounts for one in reviewers):
        reviewers.append(Reviewers("the required reviewers"))
    return Readiness(
        verdict=verdict,
        protection=protection,
        reviews=tuple(reviews),
        reviewers=tuple(reviewers),
        statuses=tuple(statuses),
        obstacles=tuple(_obstacles(rules, state, reviews, is_allowed=is_allowed)) if state else (),
    )


def _with_apps(reviews: Sequence[Review], needed: int) -> Sequence[Review]:
    """An App is no collaborator. If GitHub is content with fewer writers than it needs, it has counted the Apps."""
    if sum(one.approves and one.counts for one in reviews) >= needed:
        return reviews
    return [replace(one, counts=True) if one.approves and one.author.endswith("[bot]") else one for one in reviews]


def _owners(state: nodes.State, reviews: Sequence[Review], *, is_allowed: bool) -> Iterator[Reviewers]:
    """GitHub does not say who approved as an owner. So each approval that it still counts must stand for this head."""
    asked = state.review_requests
    is_asked = not asked or asked.page_info.has_next_page or any(not one or one.as_code_owner for one in asked.found)
    if is_asked and state.review_decision != "APPROVED" and not (is_allowed and not asked):
        yield Reviewers("the code owners")
    yield from (Reviewers(one.author, 1, (one.author,)) for one in reviews if one.approves and one.counts)


def _obstacles(rules: Rules, state: nodes.State, reviews: Sequence[Review], *, is_allowed: bool) -> Iterator[str]:
    if state.review_decision == "CHANGES_REQUESTED" and not any(one.counts and not one.approves for one in reviews):
        yield "the requested changes"
    if state.review_decision not in _DECISIONS:
        yield f"GitHub to accept its reviews (it says {state.review_decision})"
    threads = state.review_threads.found if state.review_threads else []
    wants_resolved = rules.wants_resolved or (rules.is_hidden and not is_allowed)
    if wants_resolved and not all(thread and thread.is_resolved for thread in threads):
        yield "its conversations to be resolved"


def _unanswered(rules: Rules, state: nodes.State | None) -> Iterator[str]:
    """The rules that sluice evaluates by an answer which GitHub has not given this time."""
    if rules.wants_last_push_approved and not (state and state.review_decision):
        yield "require_last_push_approval"
    if rules.wants_resolved and not (state and state.review_threads):
        yield "required_review_thread_resolution"
    if rules.wants_owners and not (state and state.review_decision):  # A mere comment clears an owner's request.
        yield "require_code_owner_review"
