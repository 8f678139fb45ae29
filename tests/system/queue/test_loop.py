"""A submitter's day on real daemons."""

import json
import shlex

import pytest

from tests.support.audit import audit, landed_ids
from tests.support.waiting import until

pytestmark = pytest.mark.slow


def test_priority_after_and_stacks_decide_the_order(world):
    remote = world.remote(world.witness.policy(tests="test ! -e bad"))
    clone = remote.clone()
    plain, lower = clone.offer({"plain": "1"}), clone.offer({"lower": "1"})
    clone.branch(start="HEAD").commit({"lower": "2"})
    upper = clone.submit("--priority", "5")
    urgent = clone.offer({"urgent": "1"}, "--priority", "9")
    follower = clone.offer({"follower": "1"}, "--after", plain)
    bad = clone.offer({"bad": "1"}, "--priority", "-1")
    orphan = clone.offer({"orphan": "1"}, "--after", bad, "--priority", "-1")
    world.settle(remote)
    assert landed_ids(remote) == [urgent, lower, upper, plain, follower]
    assert remote.outcomes(bad, orphan) == ["failed", "refused"]
    audit(remote, world.witness)


@pytest.mark.long
def test_a_pause_lets_only_the_allowed_land_and_a_watcher_sees_it_all(world):
    remote = world.remote(world.witness.policy(tests="true"))
    clone = remote.clone()
    clone.ctl("pause", "--reason", "release")
    held, fix = clone.offer({"a": "1"}), clone.offer({"fix": "1"})
    watcher = world.start("sluicectl", "status", held, "--watch", "--json", cwd=clone.path)
    until(lambda: "paused" in watcher.log)
    world.daemon(remote)
    clone.ctl("pause", "--allow", fix)
    clone.ctl("wait", fix)
    assert clone.ctl("wait", held, "--timeout", "0", "--json", code=8).json["held"]["reason"] == "release"
    assert landed_ids(remote) == [fix]
    clone.ctl("resume")
    until(lambda: '"state": "landed"' in watcher.log and watcher.log.endswith("\n"))
    assert json.loads(watcher.log.splitlines()[-1])["commit"] == remote.tip()
    audit(remote, world.witness)


@pytest.mark.long
def test_a_retry_from_a_clone_without_the_head_runs_afresh_and_a_flake_is_counted(world):
    mended, flaked = (shlex.quote(str(world.root / name)) for name in ("mended", "flaked"))
    body = f"test ! -e a || {{ test -e {mended}; test -e {flaked} || {{ touch {flaked}; exit 1; }}; }}"
    remote = world.remote(world.witness.policy(tests=body))
    other = remote.clone("agent-2")
    old = remote.clone("agent-1").offer({"a": "1"})
    world.settle(remote)
    remote.git("prune")
    (world.root / "mended").touch()
    new = other.ctl("retry", old, "--json").json
    world.settle(remote)
    assert remote.states() == {old: "failed", new["id"]: "landed"}
    assert new["submitter"] == "agent-1@example.invalid"
    assert other.ctl("stats", "--json").json["branches"][0]["flakiest"] == ["tests"]
    shown = other.ctl("stats").stdout
    assert "time to land" in shown and "failure rate      50%" in shown
    audit(remote, world.witness)
