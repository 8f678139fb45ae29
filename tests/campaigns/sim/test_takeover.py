"""How soon a dead peer's run starts elsewhere."""

import pytest

from sluiced.git.pace import Pace
from tests.campaigns.sim.setup import Setup
from tests.campaigns.sim.world import World

PACE = Pace(poll_s=1.0, idle_poll_s=20.0, lease_s=30.0)


def takeover_s(seed, peers, quiet_s):
    with World(seed, Setup(peers=peers, pace=PACE, check_s=600.0)) as world:
        world.loop.run_for(quiet_s)
        world.users.submit()
        while not world.audit.starts:
            world.loop.run_for(0.1)
        world.loop.run_for(world.rng.choice((0.0, world.rng.random() * PACE.lease_s)))
        (dead,) = (host for host in world.hosts if host.running)
        died_at = world.loop.now
        dead.die()
        world.loop.run_for(2 * PACE.lease_s)
        (_, _, first), (again_at, host, second) = world.audit.starts
        assert (second.key, host != dead.name) == (first.key, True)
        return again_at - died_at


@pytest.mark.parametrize("peers", [2, 5])
def test_a_dead_peers_run_starts_elsewhere_within_the_lease_plus_two_polls(peers):
    assert max(takeover_s(seed, peers, quiet_s=1.0) for seed in range(8)) <= PACE.lease_s + 2 * PACE.poll_s


def test_a_peer_that_has_been_idle_first_needs_one_of_its_slower_polls_to_see_the_claim():
    longest_s = max(takeover_s(seed, peers=2, quiet_s=200.0) for seed in range(8))
    assert longest_s <= PACE.lease_s + PACE.idle_poll_s + PACE.poll_s


def test_a_living_peer_keeps_a_run_that_lasts_many_leases():
    world = World(0, Setup(peers=2, pace=PACE, submissions=1, check_s=4 * PACE.lease_s)).run()
    assert (len(world.audit.starts), world.audit.outcomes) == (1, {"sub1": "landed"})
