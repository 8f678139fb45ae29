"""What only Gitea has, on a real one."""

import os

import pytest

from sluice_core.model.forge import MarkMerged, OwnStatus, Retarget, SetStatus
from sluiced.ctl.doctor.examination import examine
from sluiced.forges.gitea.forge import Gitea
from sluiced.forges.protocol import ForgeConfig
from tests.support.forges.model import BOT
from tests.support.forges.projects import OnGitea

pytestmark = pytest.mark.slow

FILES = {"README": "A shop\n"}


@pytest.fixture
def project(world, gitea):
    return OnGitea(world, gitea, FILES)


def connect(project, account=BOT, repository=None):
    """`agent` owns the repository, and sluice's account only writes to it."""
    token = project.gitea.tokens[account]
    return Gitea(ForgeConfig(kind="gitea", url=project.site, repository=repository or project.repository, token=token))


def readiness(project, pull, account=BOT):
    pulls = connect(project, account).pulls
    return pulls.readiness(pulls.pull_request(pull.number), "main")


def test_a_review_of_a_stack_is_placed_among_its_retargetings_and_held_to_the_branchs_allowlist(project):
    project.protect(approvals=1, enable_approvals_whitelist=True, approvals_whitelist_username=["agent"])
    lower = project.propose({"a": "1\n"})
    upper, pulls = project.propose({"b": "1\n"}, on=lower), connect(project).pulls

    def reviews():
        return {one.author: (one.counts, one.retargetings) for one in readiness(project, upper, "agent").reviews}

    project.review(upper.number, "lead")
    assert reviews() == {"lead": (False, 0)}
    pulls.do(upper.number, Retarget("main"))
    project.review(upper.number, "agent")
    assert reviews() == {"lead": (False, 0), "agent": (True, 1)}
    assert [event.bases for event in pulls.events(upper.number) if event.bases] == [(lower.branch, "main")]


def test_its_own_status_is_read_back_and_a_merge_is_a_closing(project):
    pull, pulls = project.propose({"a": "1\n"}), connect(project).pulls
    read = pulls.pull_request(pull.number)
    assert pulls.own_status(read) == OwnStatus("absent")
    for state in ("pending", "failed", "passed"):
        pulls.do(pull.number, SetStatus(pull.head, status := OwnStatus(state, f"It is {state}", project.site)))
        assert pulls.own_status(read) == status
    assert pulls.closed_lately() == []

    project.remote.owner.git("push", "--quiet", "origin", f"{pull.head}:refs/heads/main")
    pulls.do(pull.number, MarkMerged(pull.head, pull.head))
    (closed,) = pulls.closed_lately()
    assert (closed.state, closed.repository) == ("merged", project.repository)
    assert pulls.events(pull.number)[-1].kind == "closed"
    elsewhere = connect(project, repository="agent/another").pulls
    assert elsewhere.of_repository(project.repository.upper()).pull_request(pull.number) == closed
    assert [pulls.is_long_lived(branch) for branch in ("main", pull.branch, "gone")] == [True, False, False]


def test_it_waits_for_what_it_depends_on_and_not_for_what_it_blocks(project):
    pull = project.propose({"a": "1\n"})
    needed, blocked = (project.call("POST", "issues", title=title)["number"] for title in ("First", "Later"))
    project.depend(pull.number, needed)
    project.depend(blocked, pull.number)
    assert readiness(project, pull).obstacles == (f"#{needed}, on which it depends, to be closed",)
    project.turn_dependencies_off()
    assert readiness(project, pull).obstacles == (f"#{needed}, on which it depends, to be closed",)
    project.call("PATCH", f"issues/{needed}", state="closed")
    assert readiness(project, pull).obstacles == ()


def test_an_allowlist_names_accounts_and_teams(world, gitea, project):
    org = project.call("POST", "/orgs", username=f"org-{os.urandom(4).hex()}")["username"]
    project = OnGitea(world, gitea, FILES, owner=org)
    rights = {"units_map": {"repo.code": "write", "repo.pulls": "write"}, "includes_all_repositories": True}
    team = project.call("POST", f"/orgs/{org}/teams", name="leads", permission="write", **rights)["id"]
    project.call("PUT", f"/teams/{team}/members/lead")
    project.call("PUT", f"collaborators/{BOT}", permission="admin")
    project.protect(enable_merge_whitelist=True, merge_whitelist_usernames=[BOT])

    def rights_of(account):
        pulls = connect(project).pulls
        protection = pulls.protection("main")
        allowed = pulls.may_merge(account, "main"), pulls.may_review(account, "main")
        return *allowed, protection.restricts_merging, protection.opaque_rules

    assert rights_of("dev") == (True, True, False, ())
    teams = {"merge_whitelist_teams": ["leads"], "approvals_whitelist_teams": ["leads"]}
    project.call("PATCH", "branch_protections/main", enable_approvals_whitelist=True, **teams)
    assert rights_of("dev") == (True, False, True, ("merge_whitelist",))
    project.call("PUT", f"/teams/{team}/members/{BOT}")
    assert (rights_of("dev"), rights_of("lead")) == ((False, False, True, ()), (True, True, True, ()))


def test_the_text_of_a_review_is_not_read_until_that_is_sent(project):
    pull = project.propose({"a": "1\n"})

    def said(event):
        project.call("POST", f"pulls/{pull.number}/reviews", "lead", event=event, body="/sluice cancel")
        return {one.text for one in connect(project).pulls.events(pull.number) if one.kind == "review"}

    assert (said("PENDING"), said("COMMENT")) == (set(), {"/sluice cancel"})


def test_nor_is_the_draft_of_one_that_was_sent_with_another_text(project):
    pull = project.propose({"a": "1\n"})
    path = f"pulls/{pull.number}/reviews"
    draft = project.call("POST", path, "lead", event="PENDING", body="/sluice cancel")
    project.call("POST", f"{path}/{draft['id']}", "lead", event="APPROVED", body="Fine")
    assert [one.text for one in connect(project).pulls.events(pull.number) if one.kind == "review"] == ["Fine"]


def test_the_last_head_of_one_that_has_ended_does_not_follow_its_branch(project):
    pull, pulls = project.propose({"a": "1\n"}), connect(project).pulls
    project.close(pull.number)
    project.remote.owner.git("fetch", "--quiet", "origin", "main")
    project.remote.owner.git("push", "--quiet", "--force", "origin", f"FETCH_HEAD:refs/heads/{pull.branch}")
    assert pulls.last_head(pulls.pull_request(pull.number)) == pull.head


def test_a_branch_with_no_protection_is_warned_of(project):
    def warnings():
        return [one.status for one in connect(project).pulls.examine("main") if "no protection" in one.message]

    assert warnings() == ["warn"]
    project.protect(approvals=1)
    assert warnings() == []


@pytest.mark.long
def test_who_writes_through_a_team(world, gitea, project):
    org = project.call("POST", "/orgs", username=f"org-{os.urandom(4).hex()}")["username"]
    project = OnGitea(world, gitea, FILES, owner=org)

    def team(name, member, **units):
        rights = {"units_map": {f"repo.{unit}": mode for unit, mode in units.items()}, "permission": "read"}
        id = project.call("POST", f"/orgs/{org}/teams", name=name, includes_all_repositories=True, **rights)["id"]
        project.call("PUT", f"/teams/{id}/members/{member}")
        project.call("DELETE", f"collaborators/{member}")
        return id

    def seen(permission):
        """Of the owner, one who writes through a team and `dev`; and whether `doctor` finds doubt."""
        project.call("PUT", f"collaborators/{BOT}", permission=permission)
        pulls = connect(project).pulls
        is_told = any(one.status == "fail" and "cannot tell" in one.message for one in pulls.examine("main"))
        assert pulls.is_writer("nobody") is False
        return *map(pulls.is_writer, ("agent", "lead", "dev")), is_told

    writers = team("writers", "lead", code="write", pulls="write", wiki="read")
    assert seen("admin") == seen("write") == (True, True, True, False)
    triage = team("triage", "dev", code="read", issues="write")
    assert (seen("admin"), seen("write")) == ((True, None, None, True), (None, None, None, True))
    project.call("PUT", f"/teams/{writers}/members/{BOT}")
    assert seen("admin") == (True, True, False, False)
    project.call("PATCH", f"/teams/{triage}", name="triage", units_map={"repo.code": "read", "repo.pulls": "read"})
    assert seen("admin") == (True, True, False, False)


@pytest.mark.long
def test_doctor_gives_git_the_token_as_the_daemon_does(project, tmp_path, monkeypatch):
    monkeypatch.setenv("GIT_CONFIG_GLOBAL", os.devnull)
    url, token = f"{project.site}/{project.repository}.git", project.gitea.tokens[BOT]
    config = tmp_path / "sluiced.toml"
    config.write_text(f'[[repo]]\nurl = "{url}"\nforge = {{ kind = "gitea", token = "{token}" }}\n')
    first = next(one for one in examine(tmp_path, url, config) if one.check == "prefix" or one.status == "fail")
    assert (first.check, first.status) == ("prefix", "ok")
