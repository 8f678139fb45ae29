"""Each fault that the lab offers really happens, and the queue comes through it."""

import pytest

from tests.campaigns.lab.fleet import Fleet
from tests.support.audit import audit, landed_ids
from tests.support.images import need_docker
from tests.support.waiting import until

pytestmark = pytest.mark.long


def test_work_outlives_its_host_and_a_restart_of_the_remote(world):
    need_docker()
    with Fleet(world) as fleet:
        remote = fleet.serve(world.witness.policy(tests=world.witness.gate))
        [first] = fleet.add_hosts(1, "--poll=250ms", "--lease=3s")
        orphan = first.offer({"a.txt": "a"})
        until(lambda: world.witness.saw("started"))

        first.wipe()
        assert not first.is_running and not list(first.disk.iterdir())
        fleet.restart_remote()
        world.witness.open_gate()
        [second] = fleet.add_hosts(1, "--poll=250ms", "--lease=3s")
        assert remote.outcomes(orphan) == ["landed"]

        first.start()
        assert first.address != second.address
        with second.frozen():
            assert "paused" in second.exec("true", code=None).stderr
            later = first.offer({"b.txt": "b"})
            assert remote.outcomes(later) == ["landed"]

        assert [sighting.host for sighting in world.witness.saw("passed")] == [second.name, first.name]
        assert len(audit(remote, world.witness)) == 2 and landed_ids(remote) == [orphan, later]
    assert not any(fleet.made(kind) for kind in ("container", "network", "image"))
