"""The team's own CI as a check, with real daemons: under the real Gitea Actions server, and on the stand-ins."""

import json
from collections import Counter

import pytest

from tests.support.forges.projects import KINDS, OnGitea, project_on
from tests.support.forges.runner import REPORTERS, WORKFLOW, runner_for, status_name
from tests.support.waiting import until

pytestmark = pytest.mark.slow

JOBS = """\
jobs:
  build:
    runs-on: host
    steps:
      - run: test -d src
  test-all:
    needs: build
    runs-on: host
    steps:
      - run: if grep -r bad src; then exit 1; fi
      - run: if [ -e src/left ] && [ -e src/right ]; then echo they clash; exit 1; fi
"""
ON_TRIALS = 'name: ci\non:\n  push:\n    branches: ["sluice-ci/**"]\n'
NO_SLOTS = {"slots": 0, "host_checks": False}


def files(kind, top="", rest=""):
    statuses = json.dumps([status_name(kind, "build"), status_name(kind, "test*")])
    policy = f'{top}\n[checks.ci]\nstatuses = {statuses}\nreported_by = ["{REPORTERS[kind]}"]\n{rest}'
    return {".sluice.toml": policy, WORKFLOW: ON_TRIALS + JOBS, "src/main": "1\n"}


def trial_branches(project):
    return project.remote.git("for-each-ref", "--format=%(refname)", "refs/heads/sluice-ci").split()


@pytest.mark.parametrize("kind", KINDS[:2])
def test_a_dozen_pull_requests_get_the_right_outcomes(world, request, kind):
    content = files(kind, 'merge = "squash"', "[pull_requests]\n")
    with project_on(kind, world, request, content) as project, runner_for(project):
        names = ["a", "bad-1", "b", "left", "c", "d", "right", "e", "bad-2", "f", "g", "h"]
        pulls = {name: project.propose({f"src/{name}": f"{name}\n"}, title=f"{name} [skip ci]") for name in names}
        for pull in pulls.values():
            project.label(pull.number)
        project.settle(poll="500ms", **NO_SLOTS)
        states = {name: project.look(pull.number).state for name, pull in pulls.items()}
        unmerged = {name for name, state in states.items() if state != "merged"}
        assert unmerged in ({"bad-1", "bad-2", "right"}, {"bad-1", "bad-2", "left"})
        assert project.remote.files() >= {f"src/{name}" for name in states.keys() - unmerged}
        assert not trial_branches(project)
        clone, comment = project.remote.owner, project.comment(pulls["bad-1"])
        report = clone.status(f"#{pulls['bad-1'].number}")
        assert f"{status_name(kind, 'test-all')} failed" in report["reason"]
        assert report["log_tail"] == "src/bad-1:bad-1"
        assert f"(<{report['failures'][0]['url']}>)" in comment and "src/bad-1:bad-1" in comment
        clone.git("fetch", "--quiet")
        clone.ctl("verify")
        clone.ctl("checkout", report["id"])
        assert clone.ctl("stats", "--json").json["branches"][0]["run_minutes_per_landing"] > 0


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
    assert f'in {WORKFLOW}:\n  on:\n    push:\n      branches: ["sluice-ci/**"]' in said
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
