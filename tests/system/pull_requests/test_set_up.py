"""Setting up for a forge, as a new user would: `init`, `doctor`, a webhook, and what goes wrong."""

import hashlib
import hmac
import re

import httpx2
import pytest

from sluiced.forges.protocol import ForgeConfig
from sluiced.forges.registry import open_forge
from tests.support.forges.model import STRANGER
from tests.support.forges.projects import OnGitea, project_on
from tests.support.waiting import until
from tests.system.pull_requests import story

pytestmark = pytest.mark.long


def test_from_init_to_a_merged_pull_request_on_a_protected_main(world, gitea):
    project = OnGitea(world, gitea, {"README": "A shop\n"})
    clone, config = project.remote.owner, project.config()
    project.protect()
    project.call("PATCH", f"/repos/{project.repository}", has_pull_requests=True, allow_manual_merge=False)
    clone.branch("policy")
    assert f'kind = "gitea", url = "{project.site}"' in clone.ctl("init", "--check", "true").stdout
    clone.git("add", ".sluice.toml")
    clone.commit()
    clone.ctl("approve", clone.submit())
    project.settle()
    assert "[pull_requests]" in project.remote.read(".sluice.toml")

    findings = clone.ctl("doctor", "--json", "--config", config, code=1).json["findings"]
    assert [one["hint"] for one in findings if one["status"] == "fail"] == [
        'under Settings, Pull Requests, tick "Manually merged" (allow_manual_merge)'
    ]
    clone.git("fetch", "--quiet")
    pull = project.propose({"src/one": "1\n"})
    id = clone.submit()
    project.settle(config=project.config(token="wrong"), env={"GIT_CONFIG_PARAMETERS": _as_the_bot(project)})
    assert "does not take the token" in clone.status(id)["reason"]
    project.settle()
    look, report = project.look(pull.number), clone.status(f"#{pull.number}")
    assert (report["id"], look.state, look.labels, report["commit"] in project.comment(pull)) == (
        id,
        "closed",
        ["queue"],
        True,
    )


def _as_the_bot(project):
    return f"'http.extraheader'='Authorization: token {project.token}'"


def test_readers_in_an_organisation_and_pushes_to_refs_for_are_not_taken_for_writers(world, gitea):
    organisation = f"org-{world.root.name[-12:].strip('_')}"
    OnGitea(world, gitea, {"README": "\n"}).call("POST", "/orgs", username=organisation)
    project = OnGitea(world, gitea, {"README": "A shop\n"}, organisation)
    for name, rights, members in (("readers", "read", [STRANGER, "lead"]), ("writers", "write", ["sluice", "lead"])):
        units = dict.fromkeys(("repo.code", "repo.pulls"), rights)
        team = project.call(
            "POST", f"/orgs/{organisation}/teams", name=name, units_map=units, includes_all_repositories=True
        )
        for member in members:
            project.call("PUT", f"/teams/{team['id']}/members/{member}")
    forge = open_forge(
        ForgeConfig(kind="gitea", url=project.site, repository=project.repository, token=project.token)
    ).pulls
    assert [forge.is_writer(name) for name in (STRANGER, "lead", "dev")] == [None, True, None]
    assert any("cannot tell writers from the readers" in one.message for one in forge.examine("main"))
    project.call("PUT", "collaborators/sluice", permission="admin")
    forge.forget()
    assert [forge.is_writer(name) for name in (STRANGER, "lead", "dev")] == [False, True, True]
    project.remote.owner.branch().commit({"a": "1\n"})
    project.remote.owner.git("push", project._url(STRANGER, project.repository), "HEAD:refs/for/main/topic")
    assert [pull.branch for pull in forge.open_pull_requests()] == [""]


def test_a_signed_webhook_wakes_the_peer(world, request):
    with project_on("github", world, request, story.files(world, "merge")) as project:
        config = project.config(more=', webhook_secret = "hush"')
        peer = project.peer("--listen", "127.0.0.1:0", config=config, poll="10m", lease="1h")
        url = until(lambda: re.search(r"http://127\.0\.0\.1:\d+", peer.log))[0] + "/webhook"
        until(lambda: any(one.path.endswith("/pulls") for one in project.standin.requests))
        project.label((pull := project.propose({"src/one": "1\n"})).number)

        def send(secret):
            signature = hmac.new(secret, b"{}", hashlib.sha256).hexdigest()
            headers = {"X-Hub-Signature-256": f"sha256={signature}", "Host": "queue.example.com"}
            return httpx2.post(url, content=b"{}", headers=headers, trust_env=False).status_code

        assert (send(b"wrong"), send(b"hush")) == (403, 200)
        until(lambda: project.look(pull.number).state == "merged")
