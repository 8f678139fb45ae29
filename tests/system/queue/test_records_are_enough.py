"""The remote alone carries the queue: with no daemon, between daemons, and at rest."""

import re

import pytest

from tests.support.audit import audit, landed_ids
from tests.support.waiting import is_steady, until

pytestmark = pytest.mark.slow


def test_the_queue_works_with_no_daemon_and_a_new_one_carries_on(world):
    remote = world.remote(world.witness.policy(tests="test ! -e bad"))
    agent, start = remote.clone(), remote.tip()
    kept, dropped, bad = (agent.offer({name: "x"}) for name in ("kept", "dropped", "bad"))
    assert remote.states() == dict.fromkeys((kept, dropped, bad), "queued")

    agent.ctl("withdraw", dropped)
    assert remote.states() == {kept: "queued", dropped: "withdrawn", bad: "queued"}
    agent.ctl("wait", kept, "--timeout", "1s", code=5)
    assert remote.tip() == start

    world.settle(remote)
    stranger = remote.clone()
    for id, code in ((kept, 0), (bad, 1), (dropped, 4)):
        stranger.ctl("wait", id, code=code)
    assert stranger.status(kept)["commit"] == remote.tip()
    assert remote.files() == {".sluice.toml", "README", "kept"}
    assert audit(remote, world.witness)


@pytest.mark.long
def test_a_peer_with_an_empty_disk_repeats_no_run_that_has_a_result(world):
    remote = world.remote(world.witness.policy(first="true", second=world.witness.gate))
    id = remote.clone().offer({"a": "a"})
    peer = world.daemon(remote, slots=2)

    def running():
        [branch] = remote.owner.ctl("status", "--json").json["branches"]
        return [run["check"] for run in branch["runs"]]

    until(lambda: len(world.witness.saw("started")) == 2 and running() == ["second"])
    peer.stop()
    world.witness.open_gate()
    world.settle(remote)
    assert sorted(sighting.check for sighting in world.witness.saw("started")) == ["first", "second", "second"]
    assert landed_ids(remote) == [id]
    assert audit(remote, world.witness, checks=("first", "second"))


def test_the_run_of_a_killed_peer_is_done_elsewhere(world):
    remote = world.remote(world.witness.policy(tests=f'test "$SLUICE_HOST" != doomed || {{ {world.witness.gate}; }}'))
    id = remote.clone().offer({"a": "a"})
    doomed = world.daemon(remote, host="doomed", lease="2s")
    until(lambda: world.witness.saw("started"))
    doomed.kill()
    heir = world.settle(remote, lease="2s")
    assert remote.states() == {id: "landed"}
    assert [sighting.host for sighting in world.witness.saw("passed")] == [heir.host]
    assert audit(remote, world.witness)


@pytest.mark.long
def test_at_rest_nothing_is_written_and_nothing_is_left(world):
    remote = world.remote(world.witness.policy(tests="test ! -e bad"))
    peers = [world.daemon(remote, lease="3s") for _ in range(3)]
    agent = remote.clone()
    assert remote.outcomes(agent.offer({"good": "x"}), agent.offer({"bad": "x"})) == ["landed", "failed"]
    until(lambda: len(remote.refs("refs/sluice/hosts/")) == 3 and not remote.refs("refs/sluice/for/"))
    until(lambda: is_steady(remote.refs, for_s=2), timeout_s=20)

    refs, runs = remote.refs(), world.witness.text
    for command in ("status", "hosts", "logs"):
        agent.ctl(command)
    assert is_steady(remote.refs, for_s=4), "a peer wrote within a lease and a third"
    assert (remote.refs(), world.witness.text) == (refs, runs)

    for peer in peers:
        peer.stop()
    lasting = r"refs/heads/main|refs/sluice/(profile|kept/heads|records/main|(hosts|logs)/host-\d)"
    assert [ref for ref in remote.refs() if not re.fullmatch(lasting, ref)] == []
