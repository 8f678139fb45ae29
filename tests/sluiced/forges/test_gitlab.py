"""GitLab's terms in sluice's: its verdict, its rules, who may merge, and what happened on a merge request."""

import httpx2
import pytest

from sluice_core.model.forge import Allowed, Blocked, OwnStatus, Reference, Reviewers, SetStatus, Undecided
from sluiced.forges.gitlab.verdict import REASONS
from sluiced.forges.protocol import ForgeError, Outage
from sluiced.peer.forge.reading import read_dependency
from tests.support.forges.gitlab_project import user
from tests.support.forges.gitlab_shop import HEAD, open_shop
from tests.support.forges.model import BOT

MASKS = ("need_rebase", "conflict")
CHECKS = [{"id": 1, "name": "sluice"}, {"id": 2, "name": "audit"}]


@pytest.fixture
def shop():
    with open_shop() as shop:
        yield shop


def rule(name, count, *accounts, **more):
    return {"name": name, "approvals_required": count, "eligible_approvers": list(map(user, accounts))} | more


def test_only_mergeable_is_a_yes(shop):
    assert shop.readiness().verdict == Allowed()
    for status in (*REASONS, "never_seen_before"):
        shop.gitlab.failing[1] = [status]
        said = shop.readiness().verdict
        assert isinstance(said, Blocked) and not said.is_vague, status
    assert "never_seen_before" in shop.readiness().verdict.what


@pytest.mark.parametrize("status", ["unchecked", "checking", "preparing", "approvals_syncing"])
def test_not_known_yet_is_no_obstacle(shop, status):
    shop.gitlab.failing[1] = [status]
    assert (shop.readiness().verdict, shop.readiness().obstacles) == (Undecided(), ())


def test_a_landing_hides_the_verdict_for_a_while(shop):
    shop.gitlab.failing[1] = ["locked_paths"]
    assert isinstance(shop.readiness().verdict, Blocked)
    shop.gitlab.lag, shop.branches["main"] = 2, "1" * 40
    assert [type(shop.readiness().verdict) for _ in range(3)] == [Undecided, Undecided, Blocked]


def test_a_verdict_on_another_head_is_undecided(shop):
    pull = shop.pulls.pull_request(1)
    shop.branches["topic"] = "b" * 40
    shop.pulls.forget()
    assert shop.pulls.readiness(pull, "main").verdict == Undecided()


@pytest.mark.parametrize("mask", MASKS)
def test_what_is_masked_is_asked_for_check_by_check(shop, mask):
    shop.gitlab.failing[1] = [mask]
    assert shop.readiness().verdict == Allowed()
    shop.gitlab.failing[1] += ["security_policy_violations"]
    assert shop.readiness().verdict == Blocked("its security policies to be met")
    shop.gitlab.has_graphql = False
    assert shop.readiness().verdict is None


@pytest.mark.parametrize("mask", [*MASKS, "checking"])
def test_each_reason_is_read_for_itself(shop, mask):
    shop.model.protect(statuses=["build"])
    shop.gitlab.has_graphql, shop.gitlab.failing[1], shop.gitlab.checks = False, [mask], CHECKS
    shop.gitlab.blocks[1] = ["merged", "merged", "closed"]
    shop.gitlab.fields[1] = {"blocking_discussions_resolved": False, "merge_after": "2999-01-01T00:00:00.000Z"}
    reasons = ("discussions_not_resolved", "merge_time", "merge_request_blocked", "ci_must_pass")
    assert shop.readiness().obstacles == (*map(REASONS.get, reasons), "the external status check audit to pass")
    shop.model.status(HEAD, "build", "success")
    shop.gitlab.blocks[1], shop.gitlab.fields[1] = ["merged"], {"merge_after": "2001-01-01T00:00:00.000Z"}
    shop.gitlab.responses[2, HEAD] = "passed"
    assert shop.readiness().obstacles == ()


def test_rules_that_cannot_be_evaluated_are_named(shop):
    assert shop.readiness().protection.opaque_rules == ()
    flags = ("prevent_merge_without_jira_issue", "security_policy_pipeline_must_succeed")
    shop.gitlab.settings = dict.fromkeys(flags, True) | {"merge_request_title_regex": "^feat"}
    shop.gitlab.approval_rules = [rule("Scans", 1, rule_type="report_approver", report_type="scan_finding")]
    shop.gitlab.blocks[1], shop.gitlab.checks = [None], CHECKS
    shop.refuse("/status_checks", 403)
    known = ("jira_association_missing", "title_regex", "security_policy_pipeline_check", "security_policy_violations")
    assert shop.readiness().protection.opaque_rules == (*known, "merge_request_blocked", "status_checks_must_pass")
    assert (shop.pulls.protection("main").opaque_rules, shop.pulls.protection("main").approvals) == (known, 0)


@pytest.mark.parametrize(
    ("ref", "parent", "passes"),
    [
        ("refs/merge-requests/1/merge", HEAD, True),
        ("refs/merge-requests/1/merge", "old", False),
        ("a/merge", HEAD, False),
    ],
)
def test_a_pipeline_of_merged_results_must_be_of_this_head(shop, ref, parent, passes):
    shop.model.protect(statuses=["build"])
    shop.gitlab.has_graphql, shop.gitlab.failing[1] = False, ["need_rebase"]
    shop.gitlab.fields[1] = {"head_pipeline": {"id": 1, "sha": "merged", "ref": ref, "status": "success"}}
    shop.answer("/commits/merged", httpx2.Response(200, json={"parent_ids": ["base", parent]}))
    assert (shop.readiness().obstacles == ()) == passes


def test_a_request_for_changes_outlives_its_reviewer(shop):
    shop.model.review(1, approves=False)
    shop.gitlab.unlisted.add("lead")
    assert isinstance(shop.readiness().verdict, Blocked)
    shop.gitlab.failing[1] = ["need_rebase"]
    assert isinstance(shop.readiness().verdict, Blocked)
    shop.gitlab.has_graphql = False
    assert [(one.author, one.approves) for one in shop.readiness().reviews] == [("lead", False)]
    shop.model.review(1)
    assert [(one.author, one.approves) for one in shop.readiness().reviews] == [("lead", True)]


def test_sluices_status_is_an_external_check_and_never_blocks(shop):
    pull = shop.pulls.pull_request(1)
    assert shop.pulls.own_status(pull) is None
    shop.gitlab.checks, shop.gitlab.responses[2, HEAD] = CHECKS, "passed"
    assert (shop.readiness().verdict, shop.readiness().obstacles) == (Allowed(), ())
    for state in ("failed", "pending", "passed"):
        shop.pulls.do(1, SetStatus(HEAD, OwnStatus(state, "Words", "https://page.invalid")))
        shop.pulls.do(1, SetStatus("b" * 40, OwnStatus("failed")))
        assert shop.pulls.own_status(shop.pulls.pull_request(1)) == OwnStatus(state)
    shop.gitlab.responses[2, HEAD] = "failed"
    assert isinstance(shop.readiness().verdict, Blocked)
    assert shop.model.statuses == {} and 401 not in {one.status for one in shop.gitlab.requests}


def test_a_rule_that_nobody_could_meet_is_met(shop):
    shop.gitlab.approval_rules = [rule("Left", 1), rule("Few", 3, "lead")]
    found = shop.readiness()
    assert (found.verdict, found.reviewers, found.protection.approvals) == (Allowed(), (), 0)
    assert shop.pulls.protection("main").approvals == 0


def test_a_branch_needs_the_approvals_of_its_largest_rule(shop):
    elsewhere = rule("Release", 3, "agent", "dev", "lead", protected_branches=[{"name": "release/*"}])
    shop.gitlab.approval_rules = [rule("Backend", 2, "agent", "lead"), rule("Docs", 1, "lead"), elsewhere]
    shop.branches["release/1/x"] = HEAD
    assert [shop.pulls.protection(name).approvals for name in ("main", "release/1/x")] == [2, 3]
    assert [shop.pulls.may_review(name, "main") for name in ("lead", "dev")] == [True, False]


def test_a_stacked_one_is_judged_by_the_rules_of_the_branch(shop):
    shop.model.protect(approvals=2, owners=True)
    shop.gitlab.approval_rules = [rule("Backend", 1, "lead", protected_branches=[{"name": "main"}])]
    shop.branches["upper"] = "c" * 40
    shop.model.ask_owner(shop.model.open("upper", base="topic"), "agent")
    found = shop.readiness(2)
    assert (found.verdict, found.protection.approvals, found.protection.opaque_rules) == (None, 2, ())
    assert found.reviewers == (Reviewers("Backend", 1, ("lead",)), Reviewers("agent", 1, ("agent",)))
    shop.gitlab.checks = [{"id": 2, "name": "audit", "protected_branches": [{"name": "main"}]}]
    for role in (40, 30):  # The second is answered with 401.
        shop.gitlab.roles[BOT] = role
        assert shop.readiness(2).protection.opaque_rules == ("status_checks_must_pass",)


def test_an_approval_is_of_the_head_and_the_base_of_its_time(shop):
    shop.gitlab.note_lag_s = 60
    shop.model.review(1)
    shop.model.retarget(1, "release")
    shop.branches["topic"] = "b" * 40
    shop.model.review(1, "agent")
    found = [(one.author, one.commit, one.retargetings) for one in shop.readiness().reviews]
    assert found == [("lead", HEAD, 0), ("agent", "b" * 40, 1)]


def test_an_older_server_dates_an_approval_only_by_its_note(shop):
    shop.model.review(1)
    given = [{"user": user("lead")}, {"user": user("agent")}]
    shop.answer("/approvals", httpx2.Response(200, json={"approved_by": given}))
    assert [one.commit for one in shop.readiness().reviews] == [HEAD, ""]


@pytest.mark.parametrize(
    ("merging", "pushing", "allowed"),
    [
        ([{"access_level": 30}], [], "agent dev lead"),
        ([{"access_level": 40}], [{"access_level": 0}], "lead"),
        ([{"access_level": 0}], [{"access_level": 40}], "lead"),
        ([{"access_level": 40, "user_id": user("dev")["id"]}], [{"access_level": 40, "deploy_key_id": 1}], "dev"),
        ([{"access_level": 40, "group_id": 7}], [], "agent"),
        ([{"access_level": 0}], [{"access_level": 40, "user_id": user(BOT)["id"]}], "agent dev lead"),
    ],
)
def test_who_may_merge(shop, merging, pushing, allowed):
    others = [{"name": name, "merge_access_levels": [{"access_level": 30}]} for name in ("ma?n", "m", "x*")]
    shop.gitlab.protections = [*others, {"name": "m*", "merge_access_levels": merging, "push_access_levels": pushing}]
    shop.gitlab.roles["lead"], shop.gitlab.groups = 40, {7: ["agent"]}
    assert [name for name in ("agent", "dev", "lead") if shop.pulls.may_merge(name, "main")] == allowed.split()
    assert shop.pulls.protection("main").restricts_merging == (" " not in allowed)
    assert shop.pulls.may_merge("dev", "topic")


def test_what_the_token_may_not_read_is_taken_strictly(shop):
    shop.model.protect()
    for path in ("/protected_branches", "/approval_rules", "/approval_state", "/blocks", "/graphql", "/push_rule"):
        shop.refuse(path, 403)
    shop.gitlab.failing[1] = ["conflict"]
    found = shop.readiness()
    assert (found.verdict, found.protection.approvals, shop.pulls.may_merge("dev", "main")) == (None, 1, False)
    assert [one.status for one in shop.pulls.examine("main")] == ["ok", "warn", "warn"]


@pytest.mark.parametrize("path", ["/blocks", "/approval_rules", "/protected_branches", "/status_checks", "/notes"])
def test_a_list_that_breaks_off_is_not_taken_as_empty(shop, path):
    shop.model.protect()
    shop.gitlab.checks = CHECKS
    for status, error in ((500, ForgeError), (503, Outage)):
        shop.refuse(path, status)
        with pytest.raises(error):
            shop.readiness()


def test_an_emoji_is_no_edit(shop):
    ids = [shop.model.say(1, "/sluice queue") for _ in range(5)]
    shop.model.edit(ids[1], "/sluice cancel")
    shop.model.edit(ids[2], "/sluice cancel")
    for id in ids[2:]:
        shop.gitlab.react(id)
    assert [one.edited for one in shop.events("comment")] == [False, True, True, False, False]


def test_with_no_graphql_only_a_command_that_was_seen_before_its_emoji_stands(shop):
    shop.gitlab.has_graphql = False
    ids = [shop.model.say(1, "/sluice queue") for _ in range(2)]
    shop.events()
    shop.model.edit(ids[1], "/sluice cancel")
    for id in (*ids, shop.model.say(1, "/sluice retry")):
        shop.gitlab.react(id)
    assert [one.edited for one in shop.events("comment")] == [False, True, True]


def test_a_new_base_is_no_push_and_a_merge_is_a_closing(shop):
    shop.model.retarget(1, "release")
    shop.model.merge(1, HEAD)
    found = [(one.kind, one.bases) for one in shop.events()]
    assert found == [("pushed", ()), ("retargeted", ("main", "release")), ("closed", ())]


def test_gitlab_itself_may_retarget(shop):
    body = "deleted the `lower` branch. This merge request now targets the `main` branch"
    times = dict.fromkeys(("created_at", "updated_at"), "2026-01-01T00:00:00.000Z")
    notes = [{"id": id, "body": body, "system": id == 1} | times for id in (1, 2)]
    shop.answer("/notes", httpx2.Response(200, json=notes))
    assert [one.bases for one in shop.events("retargeted")] == [("lower", "main")]


def test_those_that_ended_take_one_request(shop):
    shop.gitlab.page = 100
    for _ in range(2):
        shop.model.open("topic")
    shop.model.merge(3, HEAD)
    shop.model.close(1)
    assert [(one.number, one.state) for one in shop.pulls.closed_lately()] == [(1, "closed"), (3, "merged")]
    assert len(shop.gitlab.requests) == 1
    assert shop.pulls.of_repository("team/sub/lib").pull_request(2).repository == "team/sub/lib"
    assert shop.gitlab.requests[-1].path == "/api/v4/projects/team/sub/lib/merge_requests/2"


def test_doctor_names_what_is_in_the_way(shop):
    assert [one.status for one in shop.pulls.examine("main")] == ["ok"]
    shop.gitlab.scopes, shop.gitlab.protections = ["read_api"], [{"name": "*"}]
    shop.gitlab.settings = {"archived": True, "merge_trains_enabled": True}
    shop.gitlab.push_rule = {"reject_unsigned_commits": True, "member_check": True, "branch_name_regex": "^a"}
    shop.pulls.forget()
    found = [one for one in shop.pulls.examine("main") if one.status != "ok"]
    words = ("comment or label", "archived", "merge trains", "sluice-ci/", "signed", "who made", "names of branches")
    assert all(word in one.message and one.hint for word, one in zip(words, found, strict=True))


def test_a_dependency_that_has_no_status_is_read_with_sluices_comment(shop):
    for by, text in ((BOT, "<!-- sluice -->\nOurs"), ("stranger", "<!-- sluice -->\nForged"), ("dev", "Thanks")):
        shop.model.say(1, text, by)
    shop.model.close(1)
    found = read_dependency(shop.pulls, Reference("team/shop", 1), "team/app")
    assert (found.status, [one.by_writer for one in found.comments]) == (None, [True, False])
