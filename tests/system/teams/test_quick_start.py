"""The first half hour, with every printed command run as it is printed."""

import re
import shlex

import pytest

from tests.support.harm import hook
from tests.support.project import PROJECT
from tests.support.waiting import until

pytestmark = pytest.mark.slow

ONLY_PEERS = 'test "$1" != refs/heads/main || test -n "$IS_PEER" || { echo "main is protected"; exit 1; }'


@pytest.mark.long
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


@pytest.mark.long
def test_everything_tells_one_story_of_the_first_policy(world):
    clone = world.remote(None).clone()

    def said(*args):
        done = clone.ctl(*args, code=None)
        return done.stdout + done.stderr

    def doctors_word():
        findings = clone.ctl("doctor", "--json", code=None).json["findings"]
        return next((one["status"], one["hint"]) for one in findings if one["check"] == "policy")

    status, hint = doctors_word()
    assert status == "fail" and hint.endswith("sluicectl submit && sluicectl approve") and hint in said("status")
    clone.ctl("init", "--check", world.witness.gate)
    clone.git("add", ".sluice.toml")
    clone.commit()
    story = said("submit")
    id = clone.ctl("status", "--json").json["branches"][0]["submissions"][0]["id"]
    world.settle(clone.remote)  # So that the hold is in the records too.
    assert doctors_word() == ("warn", f"sluicectl approve {id}")
    story += said("approve")
    world.daemon(clone.remote)
    until(lambda: clone.status(id)["state"] == "testing")
    assert not clone.status(id)["held"] and doctors_word() == ("ok", None)
    world.witness.open_gate()
    story += said("wait")
    assert "landed" in story and not re.search("missing|held|straight|sluicectl init", story)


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
