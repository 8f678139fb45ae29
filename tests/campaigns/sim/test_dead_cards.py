"""The card of a peer that died long ago must not keep the queue from ending, or from saying why it cannot."""

from msgspec.structs import replace

from sluice_core.commands import Resume
from sluice_core.queue import holds
from tests.campaigns.sim.abilities import USUAL
from tests.campaigns.sim.setup import Setup
from tests.campaigns.sim.world import World
from tests.support.cards import card_of

SIGNING = USUAL | {"host.signing_key": "listed"}
SETUP = Setup(peers=1, forge="call", check_s=5.0, hosts=(SIGNING,))


def test_landings_that_an_old_card_keeps_unsigned_become_a_hold_that_names_it():
    with World(0, replace(SETUP, settings={"policy.signers": "the fleet"})) as world:
        cards = world.origin.cards
        cards["old-host"] = card_of("old-host", 1)
        world.forge.queue()
        world.loop.run_for(100)
        hold = holds.held(world.audit.records, cards)
        assert world.reached["an empty commit voids a landing"] == 3
        assert "3 landings in a row were cancelled" in hold.reason
        assert "sluicectl hosts --forget old-host" in hold.reason
        del cards["old-host"]
        world.users.do(Resume(at=world.time()))
        world.loop.run_for(60)
        assert list(world.audit.outcomes.values()) == ["landed"]


def test_a_dead_host_with_a_key_does_not_keep_the_first_pull_request_waiting():
    with World(0, replace(SETUP, peers=2, hosts=(SIGNING, USUAL))) as world:
        world.loop.run_for(5)
        world.hosts[0].die()
        assert world.main.records is None
        world.forge.queue()
        world.loop.run_for(300)
        assert list(world.audit.outcomes.values()) == ["landed"]
