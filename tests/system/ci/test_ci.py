"""The team's own CI as a check, with real daemons: under the real Gitea Actions server, and on the stand-ins."""

import json
import re
from collections import Counter

import pytest

from tests.support.forges.projects import KINDS, OnGitea, project_on
from tests.support.forges.runner import WORKFLOW, runner_for, status_name
from tests.support.waiting import until
from tests.system.ci.story import DOZEN, JOBS, NO_SLOTS, ON_TRIALS, files, play, trial_branches

pytestmark = pytest.mark.long


@pytest.mark.parametrize(("kind", "names"), [("gitea", DOZEN[:2]), ("github", DOZEN)], ids=["gitea", "github"])
def test_pull_requests_get_the_right_outcomes(world, request, kind, names):
    """`make pull-requests` plays the whole dozen on each forge."""
    play(world, request, kind, names)


@pytest.mark.parametrize("kind", KINDS)
def test_another_peer_adopts_the_run_of_one_that_died(world, request, kind):
    keys = [world.root / name for name in ("one", "two")]
    for key in keys:
        world.run("ssh-keygen", "-q", "-t", "ed25519", "-N", "", "-f", key)
    signers = json.dumps([key.with_suffix(".pub").read_text().strip() for key in keys])
    with project_on(kind, world, request, files(kind, f"signers = {signers}")) as project, runner_for(project) as ci:
        ci.going.clear()
        clone = project.remote.owner
        clone.branch("work").commit({"src/new": "1\n"})
        id = clone.submit()
        first = project.peer("--signing-key", keys[0], lease="2s", **NO_SLOTS)
        (ref,) = until(lambda: trial_branches(project))
        first.kill()
        project.status(project.remote.git("rev-parse", ref).strip(), status_name(kind, "build"), "failure")
        second = project.peer("--until-idle", "--signing-key", keys[1], **NO_SLOTS)
        until(lambda: "run adopted" in second.log)
        assert clone.status(id)["reason"] == "running ci on the CI"
        assert re.search(r" 0/0 .* checks on the CI +ci for main on the CI", clone.ctl("hosts").stdout)
        ci.going.set()
        assert second.wait() == 0
        assert (clone.status(id)["state"], trial_branches(project)) == ("landed", [])
        assert Counter(branch for branch, _ in ci.ran) == {ref.removeprefix("refs/heads/"): 2}
        clone.git("fetch", "--quiet")
        clone.ctl("verify")


@pytest.mark.parametrize("kind", ["github", "gitlab"])
def test_a_run_that_nobody_needs_is_cancelled(world, request, kind):
    with project_on(kind, world, request, files(kind)) as project, runner_for(project) as ci:
        ci.going.clear()
        clone = project.remote.owner
        clone.branch("work").commit({"src/new": "1\n"})
        id = clone.submit()
        peer = project.peer("--until-idle", **NO_SLOTS)
        (workflow,) = until(lambda: list(project.workflows.values()))
        clone.ctl("withdraw", id)
        assert (peer.wait(), workflow.is_cancelled, trial_branches(project)) == (0, True, [])


def test_from_init_by_way_of_doctor_to_a_landing(world, gitea):
    project = OnGitea(world, gitea, {WORKFLOW: "name: ci\non: pull_request\n" + JOBS, "src/main": "1\n"})
    clone = project.remote.owner
    clone.branch("policy")
    said = clone.ctl("init").stdout
    assert f'into {WORKFLOW}:\n  on:\n    push:\n      branches: ["sluice-ci/**"]' in said
    policy = (clone.path / ".sluice.toml").read_text()
    assert 'statuses = ["ci / build (push)", "ci / test-all (push)"]' in policy
    clone.commit(
        {WORKFLOW: ON_TRIALS + JOBS, ".sluice.toml": policy.replace('# start_timeout = "10m"', 'start_timeout = "5s"')}
    )
    clone.ctl("approve", id := clone.submit())
    with runner_for(project):
        project.settle(**NO_SLOTS)
    assert clone.status(id)["state"] == "landed"

    def findings():
        found = clone.ctl("doctor", "--json", "--config", project.config(), code=None).json["findings"]
        return [(one["status"], one["message"].partition("main, ")[2]) for one in found if one["check"] == "ci"]

    assert findings() == [("ok", "every named status came")]
    clone.commit({WORKFLOW: ON_TRIALS + JOBS.replace("test-all", "renamed")})
    clone.git("pull", "--quiet", "--rebase", "origin", "main")
    clone.git("push", "--quiet", "origin", "HEAD:main")
    assert findings() == [("fail", "these never came within 5s: ci / test-all (push)")]
    assert not trial_branches(project)
