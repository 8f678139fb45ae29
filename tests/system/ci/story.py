"""A project whose own CI is its check, and a day's pull requests on it."""

import json

from tests.support.forges.projects import project_on
from tests.support.forges.runner import REPORTERS, WORKFLOW, runner_for, status_name

DOZEN = ("a", "bad-1", "b", "left", "c", "d", "right", "e", "bad-2", "f", "g", "h")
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


def play(world, request, kind, names):
    """Those named `bad-…` fail, and `left` and `right` clash."""
    with (
        project_on(kind, world, request, files(kind, 'merge = "squash"', "[pull_requests]\n")) as project,
        runner_for(project),
    ):
        pulls = {name: project.propose({f"src/{name}": f"{name}\n"}, title=f"{name} [skip ci]") for name in names}
        for pull in pulls.values():
            project.label(pull.number)
        assert project.peer("--until-idle", poll="500ms", **NO_SLOTS).wait(240) == 0
        states = {name: project.look(pull.number).state for name, pull in pulls.items()}
        unmerged, bad = (
            {name for name, state in states.items() if state != "merged"},
            {name for name in names if "bad" in name},
        )
        assert unmerged in [bad | ({loser} & set(names)) for loser in ("left", "right")]
        assert project.remote.files() >= {f"src/{name}" for name in states.keys() - unmerged}
        assert not trial_branches(project)
        clone, (notice,) = project.remote.owner, project.notices(pulls["bad-1"])
        report = clone.status(f"#{pulls['bad-1'].number}")
        assert f"{status_name(kind, 'test-all')} failed" in report["reason"]
        assert report["log_tail"] == "src/bad-1:bad-1"
        assert f"(<{report['failures'][0]['url']}>)" in notice and "src/bad-1:bad-1" in notice
        clone.git("fetch", "--quiet")
        clone.ctl("verify")
        clone.ctl("checkout", report["id"])
        assert clone.ctl("stats", "--json").json["branches"][0]["run_minutes_per_landing"] > 0
