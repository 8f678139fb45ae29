"""The first half hour, with every printed command run as it is printed."""

import re
import shlex

import pytest

from tests.support.harm import hook
from tests.support.project import PROJECT

pytestmark = pytest.mark.slow

ONLY_PEERS = 'test "$1" != refs/heads/main || test -n "$IS_PEER" || { echo "main is protected"; exit 1; }'


def test_the_steps_that_init_prints_work_where_main_is_protected(world):
    remote = world.remote(None, {"Makefile": "test:\n\ttest ! -e bad\n"})
    hook(remote, "update", ONLY_PEERS)
    clone = remote.clone()
    check, commit, start, land, submit = clone.ctl("init", "--json").json["next"]
    world.start(*shlex.split(start), env={"IS_PEER": "1"})
    for step in (check, commit, land):
        world.run("sh", "-c", step, cwd=clone.path)
    assert ".sluice.toml" in remote.files()
    clone.commit({"a": ""})
    world.run("sh", "-c", submit, cwd=clone.path)
    assert "a" in remote.files()
    clone.ctl("verify")


def test_a_first_policy_does_not_open_a_branch_that_has_no_queue(world):
    remote = world.remote(None)
    remote.owner.push("release")
    policy = {".sluice.toml": '[checks.tests]\nrun = "true"\n'}
    before = remote.tip("release")
    remote.owner.commit(policy)
    remote.owner.push()
    remote.owner.branch(start=before).commit(policy | {"a": ""})
    id = remote.owner.submit("--to", "release")
    remote.owner.ctl("approve", id, code=None)
    world.settle(remote)
    assert remote.tip("release") == before


def test_the_tutorial_works_as_typed(world):
    blocks = re.findall(r"(?s)```sh\n(.*?)```", (PROJECT / "docs/getting-started.md").read_text())
    for key, value in {"user.name": "agent-1", "user.email": "agent-1@example.invalid"}.items():
        world.run("git", "config", "--global", key, value)
    world.run("sh", "-ec", blocks[0])
    said, shop = "", world.root / "shop"
    for block in blocks[1:]:
        if block.startswith("sluiced "):
            world.start(*shlex.split(block), cwd=shop)
        else:
            said += world.run("sh", "-ec", block, cwd=shop).stdout
    assert "plums.txt:BUG" in said and "undone" in said
    assert world.run("git", "-C", "shop.git", "grep", "-h", "", "main", "--", "*.txt").stdout == "apples\npears\n"
