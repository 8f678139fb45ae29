"""A remote that refuses writes, or hangs, or has been given refs that are in sluice's way."""

import signal

import pytest

from tests.support.harm import beside, branch_status, held_as, hook, read_records
from tests.support.waiting import until

pytestmark = pytest.mark.long

SCANNER = """case $1 in refs/sluice/records/*|refs/sluice/logs/*)
    if git grep -q 'ghp_[0-9]' $3; then echo 'push protection: found a token'; exit 1; fi
esac"""
CLOSED = """case $1 in refs/sluice/records/*) echo 'over quota until Monday'; exit 1; esac"""


def test_the_queue_goes_on_without_text_that_a_scanner_refuses(world):
    remote = world.remote('[checks.tests]\nrun = "if test -e bad; then echo ghp_$((6 * 7)); exit 1; fi"\n')
    hook(remote, "update", SCANNER)
    bad, good = remote.owner.offer({"bad": ""}), remote.owner.offer({"a": ""}, subject="Revoke ghp_1")
    world.settle(remote)
    assert remote.states() == {bad: "failed", good: "landed"}
    assert "withheld" in remote.owner.ctl("status", bad).stdout


def test_a_refusal_that_lasts_is_shown_everywhere_until_it_ends(world, remote):
    closed, id = hook(remote, "update", CLOSED), remote.owner.offer({"a": ""})
    daemon = world.daemon(remote)
    for env in (None, beside(daemon)):
        assert "over quota until Monday" in held_as(remote, "push_refused", env)["reason"]
    assert "over quota until Monday" in daemon.log
    assert "over quota until Monday" in remote.owner.ctl("doctor", code=1).stdout
    closed.unlink()
    assert remote.outcomes(id) == ["landed"]
    until(lambda: not branch_status(remote)["held"])


def test_a_result_is_shown_while_its_host_cannot_write_the_records(world):
    remote = world.remote(world.witness.policy(tests=world.witness.gate))
    id, _ = remote.owner.offer({"a": ""}), world.daemon(remote)
    until(lambda: branch_status(remote)["runs"])
    closed = hook(remote, "update", CLOSED)
    world.witness.open_gate()
    until(lambda: not branch_status(remote)["runs"])
    assert read_records(remote)["runs"]
    closed.unlink()
    assert remote.outcomes(id) == ["landed"] and len(world.witness.saw("started")) == 1


def test_a_ref_in_the_way_of_a_branchs_submissions_holds_nobody_up(world, remote):
    first = remote.clone()
    first.branch().commit({"a": ""})
    first.git("push", "--quiet", "origin", "HEAD:refs/sluice/for/main")
    id = remote.owner.offer({"b": ""})
    world.settle(remote)
    assert remote.states()[id] == "landed" and not remote.refs("refs/sluice/for/")


def test_a_peer_obeys_sigterm_while_the_remote_hangs(world, remote):
    arrived = world.root / "arrived"
    remote.owner.offer({"a": ""})
    hook(remote, "update", f"case $1 in refs/sluice/records/*) touch {arrived}; {world.witness.gate}; esac")
    daemon = world.daemon(remote)
    until(arrived.exists)
    daemon.signal(signal.SIGTERM)
    assert daemon.wait(timeout_s=10) == 0
