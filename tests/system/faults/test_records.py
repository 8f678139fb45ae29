"""Records that another writer left: broken, newer, or at the end of their chain."""

import json
import shutil

import pytest

from sluiced.records.refs import MAX_RECORDS_CHAIN
from tests.support.deployments import use
from tests.support.harm import RECORDS, beside, branch_status, land, read_records, write_records

pytestmark = pytest.mark.long


@pytest.mark.parametrize(
    ("text", "words"), [('{"format": 1, "bra', "do not parse"), ('{"format": 99}', "upgrade")], ids=["cut", "newer"]
)
def test_unreadable_records_are_reported_and_left_alone(world, remote, text, words):
    land(world, remote, "a", host="keeper")
    id, sound = remote.owner.offer({"b": "b"}), remote.refs()[RECORDS]
    remote.owner.git("push", "--quiet", "origin", "origin/main:refs/heads/other")
    elsewhere = remote.owner.offer({"c": "c"}, "--to", "other")
    broken = write_records(remote, text)
    daemon = world.settle(remote, host="keeper")
    assert words in daemon.log and words in branch_status(remote)["problem"]
    assert remote.owner.status(elsewhere)["state"] == "landed"
    for command in ("recheck", "accept", "restore"):
        assert words in remote.owner.ctl(command, env=beside(daemon), code=6).stderr
    assert remote.refs()[RECORDS] == broken
    remote.git("update-ref", RECORDS, sound, broken)
    world.settle(remote, host="keeper")
    assert remote.states()[id] == "landed"


def test_records_beyond_repair_can_be_deleted_and_restored(world, remote):
    [id] = land(world, remote, "a", host="keeper")
    write_records(remote, "rubbish")
    daemon = world.settle(remote, host="keeper")
    remote.owner.git("push", "--quiet", "origin", "--delete", RECORDS)
    remote.owner.ctl("restore", env=beside(daemon))
    assert remote.states() == {id: "landed"}


def test_a_peer_follows_across_a_cut_of_the_chain(world, remote):
    [first] = land(world, remote, "a", host="keeper")
    old = write_records(remote, json.dumps(read_records(remote)), f"Records\n\nChain: {MAX_RECORDS_CHAIN - 2}")
    [second] = land(world, remote, "b")
    assert old not in remote.git("rev-list", RECORDS)
    remote.git("reflog", "expire", "--expire=now", RECORDS)
    remote.git("gc", "--quiet", "--prune=now")
    [third] = land(world, remote, "c", host="keeper")
    assert remote.states() == dict.fromkeys([first, second, third], "landed")


def test_restore_lists_what_may_have_been_withdrawn_and_lands_none_of_it(world, remote):
    land(world, remote, "a", host="keeper")
    gone, kept = remote.owner.offer({"gone": ""}), remote.owner.offer({"kept": ""})
    daemon = world.settle(remote, host="keeper", slots=0)
    remote.owner.ctl("withdraw", gone)
    remote.git("update-ref", "-d", RECORDS)
    said = remote.owner.ctl("restore", env=beside(daemon))
    assert gone in said.stdout and kept in said.stdout and "later withdrawals are unknown" in said.stderr
    world.settle(remote, host="keeper")
    assert branch_status(remote)["held"]["kind"] == "paused" and "gone" not in remote.files()
    remote.owner.ctl("withdraw", gone)
    remote.owner.ctl("resume")
    world.settle(remote, host="keeper")
    assert remote.files() & {"gone", "kept"} == {"kept"}


@pytest.mark.parametrize("profile", ["refs", "files"])
def test_a_copy_of_the_records_is_ignored(world, remote, profile):
    use(world, SLUICE_RECORDS=profile)
    state = world.settle(remote, "--records", profile, host="keeper").state_dir
    remote.owner.ctl("pause")
    remote.owner.ctl("resume")
    if profile == "refs":
        remote.git("update-ref", f"{RECORDS}-backup", RECORDS)
    else:
        [live] = state.glob("records/*/branches/main")
        shutil.copytree(live, live.with_name("main-backup"))
    remote.git("branch", "main-backup", "main")
    id = remote.owner.offer({"a": ""})
    world.settle(remote, "--records", profile, host="keeper")
    [branch] = remote.owner.ctl("pause", "--json").json["branches"]
    assert branch["landed"] == 1
    assert [branch["name"] for branch in remote.owner.ctl("status", "--all", "--json").json["branches"]] == ["main"]
    other = {"refs": "files", "files": "refs"}[profile]
    assert remote.owner.ctl("migrate", other, "--json").json["branches"] == ["main"]
    use(world, SLUICE_RECORDS=other)
    assert remote.states() == {id: "landed"}
