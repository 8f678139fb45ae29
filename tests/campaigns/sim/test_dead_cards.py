"""The card of a peer that died long ago must not keep the queue from ending."""

from tests.campaigns.sim.abilities import USUAL
from tests.campaigns.sim.setup import Setup
from tests.campaigns.sim.world import World

SIGNING = USUAL | {"host.signing_key": "listed"}


def test_a_dead_host_with_a_key_does_not_keep_the_first_pull_request_waiting():
    with World(0, Setup(peers=2, forge="call", check_s=5.0, hosts=(SIGNING, USUAL))) as world:
        world.loop.run_for(5)
        world.hosts[0].die()
        assert world.main.records is None
        world.forge.queue()
        world.loop.run_for(300)
        assert list(world.audit.outcomes.values()) == ["landed"]
