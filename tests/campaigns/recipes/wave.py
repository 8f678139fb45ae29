"""Sending tasks at once to the workspace, under the guide's recipes, and judging what comes back."""

import re
from collections import Counter
from random import Random

from tests.campaigns.recipes import indexes, workspace
from tests.campaigns.recipes.guide import RECIPES
from tests.support.audit import audit
from tests.support.waiting import until

HOSTS, PATIENCE_S = 2, 900


def send(world, tasks, seed):
    """Each task with its report, once all have an outcome, and the remote. The seed decides their order."""
    recipes = "".join(RECIPES[name] for name in ("additions", "lock", "migrations", "format"))
    policy = world.witness.policy(lint=workspace.LINT, tests=workspace.TESTS) + recipes
    remote = world.remote(policy, workspace.files(indexes.for_uv(world.root / "index")))
    agent, sent = remote.owner, {}
    world.run("sh", "-ec", "uv lock; git add uv.lock", cwd=agent.path)
    agent.commit()
    agent.push()
    for task in Random(seed).sample(tasks, len(tasks)):
        agent.branch()
        if task.command:
            world.run("sh", "-ec", f"{task.command}; git add --update", cwd=agent.path)
        agent.commit(task.files, task.subject)
        sent[agent.submit()] = task
    daemons = [world.daemon(remote, slots=2, poll="1s", lease="5m") for _ in range(HOSTS)]
    until(lambda: not remote.refs("refs/sluice/for") or not all(one.is_running for one in daemons), PATIENCE_S, 1)
    reports = remote.submissions()
    return [(task, reports[id]) for id, task in sent.items()], remote


def judge(ended, remote):
    """Only the bugs and one of the clash come back, and the rest is all there on a branch that passed."""
    back = Counter((task.kind, report["state"]) for task, report in ended if report["state"] != "landed")
    reasons = [(task.subject, report["reason"]) for task, report in ended if report["state"] != "landed"]
    assert back == {("bug", "failed"): 2, ("clash", "failed"): 1}, reasons
    audit(remote, remote.world.witness, checks=("lint", "tests"))
    landed = [task for task, report in ended if report["state"] == "landed"]
    assert {path for task in landed for path in task.files if path.endswith(".py")} <= remote.files()
    lines = [f"- {task.subject}" for task in landed if task.kind == "changelog"]
    assert sorted(remote.read("CHANGELOG.md").splitlines()[2:-1]) == sorted(lines)
    assert len([path for path in remote.files() if re.match(r"migrations/000[123]_", path)]) == 3
