"""How Forgejo and other releases of Gitea differ from the one that is installed. Sources are paths in their code."""

import json

import httpx2
import pytest

from sluiced.forges.gitea.forge import Gitea
from sluiced.forges.protocol import Declined, ForgeConfig, ForgeError
from tests.support.forges.standin import date

HEAD = "a" * 40
CONFIG = ForgeConfig(kind="gitea", url="https://gitea.invalid", repository="team/shop", token="t")
REPOSITORY = {"default_branch": "main", "permissions": {"push": True}}
BRANCH = {
    "protected": True,
    "required_approvals": 0,
    "enable_status_check": False,
    "user_can_push": True,
    "user_can_merge": True,
}
PULL = {
    "number": 1,
    "html_url": "",
    "title": "A change",
    "user": {"login": "dev"},
    "state": "open",
    "merged": False,
    "base": {"label": "main", "sha": "b" * 40, "repo_id": 1},
    "head": {"label": "topic", "sha": HEAD, "repo_id": 1},
    "updated_at": date(0),
}


def serving(replies):
    """Each reply is a value, or a function from the query to a response. Any other path is not found."""
    empty = dict.fromkeys(("issues/1/timeline", "pulls/1/reviews", "teams"), ())
    permission = {"collaborators/lead/permission": {"permission": "write"}}
    replies = {"": REPOSITORY, "branches/main": BRANCH, "pulls/1": PULL} | empty | permission | replies

    def answer(request):
        reply = replies.get(request.url.path.removeprefix("/api/v1/repos/team/shop").lstrip("/"))
        if request.method == "POST":
            return httpx2.Response(422)
        if reply is None:
            return httpx2.Response(404)
        return reply(request.url.params) if callable(reply) else httpx2.Response(200, json=reply)

    return Gitea(CONFIG, httpx2.MockTransport(answer))


def listed(items, total=None):
    return httpx2.Response(200, text=json.dumps(items or None), headers={"X-Total-Count": str(total or len(items))})


def cut(items, query, most=50):
    """routers/api/v1/utils/page.go: with no page named it is the first, and of 30."""
    size, page = min(int(query.get("limit", 30)), most), int(query.get("page", 1))
    return items[(page - 1) * size : page * size]


def readiness(forge):
    return forge.pulls.readiness(forge.pulls.pull_request(1), "main")


def review(id, state, **more):
    return {"id": id, "state": state, "official": True, "dismissed": False, "user": {"login": "lead"}} | more


def timeline(kinds, *, has_count, most=50):
    """routers/api/v1/repo/issue_comment.go: Gitea drops comments on code after cutting a page, and Forgejo before."""
    entries = [
        {"id": id, "type": kind, "created_at": date(id), "updated_at": date(id)} for id, kind in enumerate(kinds)
    ]

    def shown(some):
        return [entry for entry in some if entry["type"] != "code"]

    def answer(query):
        found = [entry for entry in entries if entry["updated_at"] >= query.get("since", "")]
        if has_count:
            return listed(cut(shown(found), query, most), len(shown(found)))
        return listed(shown(cut(found, query, most)))

    return {"issues/1/timeline": answer, "pulls/1": PULL | {"updated_at": date(len(kinds) - 1)}}


@pytest.mark.parametrize("has_count", [False, True])
@pytest.mark.parametrize("most", [50, 7])
@pytest.mark.parametrize(
    "kinds",
    [
        [],
        ["comment"],
        ["comment"] * 50,
        ["comment"] * 101,
        ["comment", *["code"] * 400, "comment"],
        ["code", "comment"],
    ],
    ids=len,
)
def test_a_timeline_that_is_always_paged_is_read_to_its_end(kinds, most, has_count):
    events = serving(timeline(kinds, has_count=has_count, most=most)).pulls.events(1)
    assert [event.id for event in events] == [id for id, kind in enumerate(kinds) if kind == "comment"]


def test_a_timeline_with_no_end_in_reach_is_an_error():
    with pytest.raises(ForgeError, match="pages"):
        serving(timeline(["comment"] * 300, has_count=False, most=1)).pulls.events(1)


def test_a_page_of_hidden_drafts_does_not_end_the_reviews():
    """services/convert/pull_review.go: others' drafts are counted, and left out of their page."""
    found = [review(id, "PENDING") for id in range(50)] + [review(50, "REQUEST_CHANGES")]

    def answer(query):
        return listed([one for one in cut(found, query) if one["state"] != "PENDING"], len(found))

    assert [one.approves for one in readiness(serving({"pulls/1/reviews": answer})).reviews] == [False]


def test_a_list_that_shrinks_between_its_pages_is_read_again():
    pulls = [PULL | {"number": number} for number in range(60)]

    def answer(query):
        reply = listed(cut(pulls, query), len(pulls))
        del pulls[: len(pulls) - 59]
        return reply

    assert [pull.number for pull in serving({"pulls": answer}).pulls.open_pull_requests()] == list(range(1, 60))


def test_forgejo_does_not_say_whether_it_marks_as_merged_so_the_call_is_tried():
    """modules/structs/repo.go: its repository has no `allow_manual_merge`."""
    pulls = serving({}).pulls
    assert pulls.merging() == "call"
    assert {one.status for one in pulls.examine("main")} == {"ok"}
    assert serving({"": REPOSITORY | {"allow_manual_merge": False}}).pulls.merging() == "never"


@pytest.mark.parametrize(
    ("setting", "words"),
    [({"archived": True}, "archived"), ({"mirror": True}, "mirror"), ({"has_pull_requests": False}, "turned off")],
)
def test_a_repository_that_takes_no_landing_is_named(setting, words):
    (failed,) = (one for one in serving({"": REPOSITORY | setting}).pulls.examine("main") if one.status == "fail")
    assert words in failed.message and failed.hint


@pytest.mark.parametrize("creator", [None, {"id": -2, "login": "forgejo-actions"}])
@pytest.mark.parametrize(
    ("status", "description", "state"),
    [
        ("success", "Successful in 3s", "passed"),
        ("success", "Has been skipped", "skipped"),
        ("skipped", "Skipped", "skipped"),
        ("failure", "Has been cancelled", "cancelled"),
        ("failure", "Canceled after 3s", "cancelled"),
        ("warning", "", "failed"),
        ("error", "", "failed"),
        ("something new", "", "failed"),
    ],
)
def test_only_a_job_that_ran_and_passed_is_a_pass(creator, status, description, state):
    """services/actions/commit_status.go"""
    reported = {"id": 1, "context": "ci / test (push)", "status": status, "description": description}
    forge = serving({f"commits/{HEAD}/statuses": lambda _: listed([reported | {"creator": creator}])})
    assert [(one.state, one.reporter) for one in forge.ci.report(HEAD).statuses] == [(state, "gitea-actions")]


def test_a_rule_of_a_later_release_is_named():
    """models/git/protected_branch.go"""
    rule = {"block_on_codeowner_reviews": True, "require_more": 2, "block_on_less": False, "apply_to_admins": True}
    replies = {"branches/main": BRANCH | {"effective_branch_protection_name": "m*"}, "branch_protections/m*": rule}
    assert serving(replies).pulls.protection("main").opaque_rules == ("block_on_codeowner_reviews", "require_more")


def test_an_allowlist_with_a_team_that_cannot_be_read_is_named():
    """routers/api/v1/api.go: `reqTeamMembership`."""
    rule = {"enable_merge_whitelist": True, "merge_whitelist_teams": ["leads"]}
    rule |= {"enable_approvals_whitelist": True, "approvals_whitelist_teams": ["leads"]}
    replies = {"branches/main": BRANCH | {"effective_branch_protection_name": "main"}, "branch_protections/main": rule}
    pulls = serving(replies | {"teams": [{"id": 3, "name": "leads", "permission": "write"}]}).pulls
    assert pulls.protection("main").opaque_rules == ("merge_whitelist",) and not pulls.may_review("lead", "main")
    assert any(one.status == "warn" and "leads" in one.message for one in pulls.examine("main"))


def test_a_review_in_an_unknown_state_holds_it():
    forge = serving({"pulls/1/reviews": lambda _: listed([review(1, "VETO")])})
    assert "VETO" in readiness(forge).obstacles[0]


def test_a_dependency_that_the_token_cannot_see_holds_it():
    """routers/api/v1/repo/issue_dependency.go: it has no number, and the list has no count."""
    found = [{"number": 2, "state": "closed"}] * 50 + [{"title": "HIDDEN", "state": "open"}]
    forge = serving({"issues/1/dependencies": lambda query: httpx2.Response(200, json=cut(found, query))})
    assert readiness(forge).obstacles == ("a hidden issue, on which it depends, to be closed",)


def test_an_older_release_marks_a_draft_only_in_its_title():
    assert serving({"pulls/1": PULL | {"title": "[wip] A change"}}).pulls.pull_request(1).draft


@pytest.mark.parametrize("name", ["shop", "a/b/c", "../shop", "team/"])
def test_what_is_no_name_of_a_repository_is_declined(name):
    with pytest.raises(Declined):
        serving({}).pulls.of_repository(name)


@pytest.mark.parametrize(
    ("rule", "counts"),
    [(None, False), ({}, True), ({"ignore_stale_approvals": True}, False), ({"dismiss_stale_approvals": True}, False)],
)
def test_a_stale_approval_counts_only_under_a_rule_that_is_known_to_heed_it(rule, counts):
    """models/issues/pull.go: `GetGrantedApprovalsCount`. A stale rejection always stands."""
    replies = {"branches/main": BRANCH | {"effective_branch_protection_name": "main"}, "branch_protections/main": rule}
    for state, expected in (("APPROVED", counts), ("REQUEST_CHANGES", True)):
        stale = {"pulls/1/reviews": lambda _, state=state: listed([review(1, state, stale=True)])}
        assert [one.counts for one in readiness(serving(replies | stale)).reviews] == [expected]
