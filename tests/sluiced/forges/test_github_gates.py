"""GitHub's verdict, rules and reviews. Nothing unread or unknown is a yes."""

import httpx2
import pytest

from sluice_core.model.forge import Allowed, Blocked, Reviewers, Undecided
from sluiced.forges.protocol import ForgeError
from tests.support.forges.github_hub import FIRST, SECOND, THIRD, Hub
from tests.support.forges.model import BOT, STRANGER

NONE = type(None)


@pytest.fixture
def hub():
    hub = Hub()
    hub.model.protect()
    return hub


def unmet_groups(readiness):
    approvers = {one.author for one in readiness.reviews if one.approves}
    return [one.name for one in readiness.reviewers if not approvers & set(one.accounts)]


@pytest.mark.parametrize("has_graphql", [True, False])
@pytest.mark.parametrize(
    ("word", "kind"),
    [
        *((word, Allowed) for word in ("CLEAN", "HAS_HOOKS", "UNSTABLE")),
        *((word, Blocked) for word in ("BLOCKED", "DRAFT", "SOMETHING_NEW")),
        *((word, NONE) for word in ("BEHIND", "DIRTY")),
        ("UNKNOWN", Undecided),
    ],
)
def test_each_word_of_the_verdict(hub, word, kind, has_graphql):
    hub.say(mergeStateStatus=word)
    if not has_graphql:
        hub.answer("graphql", 403)
    assert (type(hub.read().verdict), hub.read().obstacles) == (kind, ())


def test_a_server_that_lacks_the_field_is_asked_by_rest(hub):
    unknown = {"errors": [{"message": "Field 'mergeStateStatus' doesn't exist on type 'PullRequest'"}]}
    hub.standin.interfere = lambda one: httpx2.Response(200, json=unknown) if b"mergeState" in one.content else None
    hub.say(mergeStateStatus="BLOCKED")
    assert isinstance(hub.read().verdict, Blocked)


@pytest.mark.parametrize("stale", [{"headRefOid": SECOND}, {"baseRefName": "release"}])
def test_a_word_about_another_head_or_base_is_not_known_yet(hub, stale):
    hub.say(mergeStateStatus="CLEAN", **stale)
    assert hub.read().verdict == Undecided()


def test_there_is_no_verdict_for_a_stack_or_where_every_pull_request_is_blocked(hub):
    hub.branches["upper"] = SECOND
    assert hub.read(hub.model.open("upper", base="topic")).verdict is None
    hub.model.protect(statuses=["sluice"])
    assert hub.read().verdict is None
    hub.model.protect()
    hub.standin.more_rules = [{"type": "update"}]
    assert (hub.read().verdict, hub.read().protection.opaque_rules) == (None, ("update",))


def test_a_null_that_comes_with_a_fault_is_no_answer(hub):
    data = {"repository": {"pullRequest": {"reviewDecision": None, "mergeStateStatus": "BEHIND"}}}
    hub.answer("graphql", json={"data": data, "errors": [{"message": "Something went wrong"}]})
    with pytest.raises(ForgeError, match="went wrong"):
        hub.read()


@pytest.mark.parametrize(
    ("kind", "bypass", "is_opaque"),
    [
        *((kind, "always", True) for kind in ("workflows", "code_scanning", "required_deployments", "something_new")),
        *((kind, "always", False) for kind in ("deletion", "non_fast_forward", "merge_queue", "copilot_code_review")),
        ("commit_message_pattern", "always", True),
        ("commit_message_pattern", "never", False),
    ],
)
def test_a_rule_is_opaque_unless_it_is_evaluated_enforced_or_beside_the_point(hub, kind, bypass, is_opaque):
    hub.standin.more_rules, hub.standin.bypass = [{"type": kind}], bypass
    assert hub.pulls.protection("main").opaque_rules == hub.read().protection.opaque_rules == (kind,) * is_opaque


def test_a_team_that_must_review_is_opaque_and_one_that_may_is_not(hub):
    for count, opaque in ((0, ()), (1, ("required_reviewers",))):
        hub.standin.review_parameters = {"required_reviewers": [{"minimum_approvals": count}]}
        assert hub.pulls.protection("main").opaque_rules == opaque


def test_a_rule_whose_answer_is_missing_is_opaque(hub):
    hub.standin.review_parameters = {"require_last_push_approval": True, "required_review_thread_resolution": True}
    assert hub.read().protection.opaque_rules == ("require_last_push_approval",)
    hub.say(reviewDecision="APPROVED", reviewThreads=None)
    assert hub.read().protection.opaque_rules == ("required_review_thread_resolution",)


def test_rulesets_that_cannot_be_read_hold_but_those_that_the_plan_lacks_do_not(hub):
    hub.answer("rules/branches/main", 403)
    assert hub.read().protection.opaque_rules == ("unreadable_rulesets",)
    assert "cannot read the rulesets" in hub.troubles()[0]
    hub.answer("rules/branches/main", 403, json={"message": "Upgrade to GitHub Pro"})
    assert hub.read().protection.opaque_rules == ()


def test_a_classic_protection_is_whole_without_a_pull_request_and_strict_if_hidden(hub):
    hub.standin.classic = {"requiredApprovingReviewCount": 2, "requiresDeployments": True, "lockBranch": True}
    protection = hub.pulls.protection("main")
    assert (protection.approvals, protection.opaque_rules) == (2, ("required_deployments", "lock_branch"))
    hub.standin.may_read_classic, hub.standin.threads[hub.number] = False, [False]
    assert (hub.pulls.protection("main").approvals, hub.read().obstacles) == (1, ())
    hub.say(mergeStateStatus="BEHIND")
    assert hub.read().obstacles == ("its conversations to be resolved",)


def test_the_last_of_many_threads_holds(hub):
    hub.standin.review_parameters = {"required_review_thread_resolution": True}
    hub.standin.threads[hub.number] = [True] * 200 + [False]
    assert hub.read().obstacles == ("its conversations to be resolved",)


def test_who_may_merge_where_pushing_is_restricted(hub):
    def allowed(*actors):
        pushers = {"nodes": [{"actor": actor} for actor in actors]}
        hub.standin.classic = {"restrictsPushes": True, "pushAllowances": pushers}
        names = [name for name in ("agent", "dev", "lead") if hub.pulls.may_merge(name, "main")]
        return hub.pulls.protection("main").restricts_merging, names

    assert allowed({"login": BOT}, {}) == (False, ["agent", "dev", "lead"])
    assert allowed({"login": BOT}, {"login": "Lead"}) == (True, ["lead"])
    assert allowed(None) == (True, [])
    hub.standin.teams, hub.standin.roles = {"core": ["dev"]}, {"agent": "maintain"}
    assert allowed({"slug": "core"}) == (True, ["agent", "dev"])


def test_a_token_that_may_not_see_teams_still_reads_and_takes_nobody_for_a_member(hub):
    refusal = {"errors": [{"type": "INSUFFICIENT_SCOPES", "message": "The 'slug' field requires read:org"}]}
    hub.standin.interfere = lambda one: httpx2.Response(200, json=refusal) if b"slug" in one.content else None
    hub.standin.classic = {"restrictsPushes": True, "pushAllowances": {"nodes": [{"actor": {"__typename": "Team"}}]}}
    assert hub.read().protection.restricts_merging and not hub.pulls.may_merge("dev", "main")
    assert "read:org" in hub.troubles()[-1]


ALLOWANCES = ["repository", "ref", "branchProtectionRule", "pushAllowances"]


@pytest.mark.parametrize("status", [403, 404])
def test_nor_if_it_may_not_see_their_members(hub, status):
    hub.standin.classic = {"restrictsPushes": True, "pushAllowances": {"nodes": [{"actor": {"slug": "core"}}]}}
    hub.standin.teams = {"core": ["dev"]}
    hub.answer("/memberships/dev", status)
    assert hub.read().protection.restricts_merging and not hub.pulls.may_merge("dev", "main")


@pytest.mark.parametrize("shown", [None, {"nodes": None}, {"nodes": [None]}, {"nodes": [{"actor": None}]}])
def test_nor_if_any_part_of_the_list_of_pushers_is_hidden(hub, shown):
    hub.standin.classic = {"restrictsPushes": True, "pushAllowances": shown}
    assert hub.read().protection.restricts_merging and not hub.pulls.may_merge("dev", "main")


@pytest.mark.parametrize("data", [None, {"repository": {"ref": {"branchProtectionRule": None}, "pullRequest": {}}}])
def test_nor_if_the_error_about_that_list_takes_the_whole_rule_with_it(hub, data):
    reply = {"data": data, "errors": [{"type": "FORBIDDEN", "path": ALLOWANCES, "message": "Resource not accessible"}]}
    hub.standin.interfere = lambda one: httpx2.Response(200, json=reply) if b"pushAllowances" in one.content else None
    hub.standin.classic = {"restrictsPushes": True, "requiredApprovingReviewCount": 2}
    protection = hub.read().protection
    assert (protection.approvals, protection.restricts_merging, hub.pulls.may_merge("dev", "main")) == (2, True, False)


def test_the_review_decision_holds_whatever_the_reviews_seem_to_say(hub):
    hub.model.protect(approvals=1, owners=True)
    hub.review()
    assert (unmet_groups(hub.read()), hub.read().obstacles) == ([], ())
    hub.say(reviewDecision="REVIEW_REQUIRED", mergeStateStatus="BEHIND")
    assert Reviewers("the required reviewers") in hub.read().reviewers
    for word in ("CHANGES_REQUESTED", "SOMETHING_NEW"):
        hub.say(reviewDecision=word, mergeStateStatus="BEHIND")
        assert hub.read().obstacles


def test_an_apps_approval_counts_if_github_must_have_counted_it(hub):
    def counted():
        return [one.author for one in hub.read().reviews if one.counts]

    hub.model.protect(approvals=1)
    hub.review("renovate[bot]")
    hub.review(STRANGER)
    assert counted() == []
    hub.say(reviewDecision="APPROVED")
    assert (counted(), unmet_groups(hub.read())) == (["renovate[bot]"], [])
    hub.review()
    assert counted() == ["lead"]


def test_the_verdict_that_was_sent_last_stands_unless_it_is_dismissed(hub):
    begun_first = hub.review(approves=False)
    hub.review()
    hub.review(state="COMMENTED")
    begun_first.at += 60
    assert [one.approves for one in hub.read().reviews] == [False]
    begun_first.state = "DISMISSED"
    assert hub.read().reviews == ()


def test_a_request_for_changes_past_a_full_page_is_seen(hub):
    for _ in range(100):
        hub.review()
    assert hub.read().reviews[0].approves
    hub.review(approves=False)
    assert not hub.read().reviews[0].approves


def test_an_approval_that_github_has_moved_is_of_the_commit_that_was_shown(hub):
    review = hub.review()
    for head in (SECOND, THIRD):
        hub.push(head)
        assert hub.read().reviews[0].commit == FIRST
        review.moved_to = head
        assert hub.read().reviews[0].commit == FIRST
    hub.say(timelineItems=None)
    assert hub.read().reviews[0].commit == ""
    hub.review()
    assert hub.read().reviews[0].commit == THIRD


def test_a_moved_approval_never_vouches_for_a_fork(hub):
    hub.number = hub.model.open("theirs", by=STRANGER, fork_head=FIRST)
    review = hub.review()
    for head, shown in ((SECOND, FIRST), (FIRST, "")):
        hub.model.push(hub.number, head)
        review.moved_to = head
        assert hub.read().reviews[0].commit == shown


def test_an_approval_that_followed_update_branch_is_of_the_commit_under_it(hub):
    hub.review(moved_to=SECOND)
    merge = {"event": "committed", "sha": SECOND, "parents": [{"sha": FIRST}, {"sha": THIRD}]}
    for date, shown in (("2040-01-01T00:00:00Z", FIRST), ("2020-01-01T00:00:00Z", SECOND)):
        hub.answer("timeline", json=[merge | {"committer": {"date": date}}])
        assert hub.read().reviews[0].commit == shown


def test_a_review_knows_the_retargetings_before_it_even_in_the_same_second(hub):
    hub.review("agent")
    hub.model.retarget(hub.number, "release")
    hub.review("lead")
    assert [(one.author, one.retargetings) for one in hub.read().reviews] == [("agent", 0), ("lead", 1)]


def test_doctor_names_what_stops_a_landing(hub):
    assert hub.troubles() == []
    hub.standin.classic, hub.standin.classic_checks = {}, ["build"]
    assert hub.troubles()[0].startswith("fail: the classic protection of main requires status checks")
    hub.standin.may_read_classic = False
    assert "Administration: read" in hub.troubles()[-1]
    hub.standin.classic = None
    for bypass, words in (("pull_requests_only", "fail: these rulesets"), ("exempt", "warn: the token is exempt")):
        hub.standin.bypass = bypass
        assert hub.troubles()[0].startswith(words)
    hub.answer("rulesets/1", 404)
    assert hub.troubles()[0].startswith("warn: GitHub does not say")


def test_a_second_reading_costs_one_query_and_nothing_else(hub):
    hub.model.protect(approvals=1, statuses=["build"])
    hub.review()
    hub.model.status(FIRST, "build", "success", "ci")
    hub.standin.classic = {}
    hub.read()
    hub.standin.requests.clear()
    assert hub.read().verdict == Allowed() and hub.forge.pulls.may_merge("dev", "main")
    assert [one.path for one in hub.standin.requests if one.status != 304] == ["/api/graphql"]
