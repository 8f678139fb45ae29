"""Taking turns must not keep free hosts from the work."""

from msgspec.structs import replace

from sluiced.git.pace import Pace
from sluiced.peer.latency import Latency
from tests.campaigns.sim.setup import Setup
from tests.campaigns.sim.world import World
from tests.support.story import Queue

QUICK = Setup(peers=5, pace=Pace(poll_s=0.5, idle_poll_s=0.5, lease_s=30.0), check_s=1.5, spread=0.2)


def test_peers_that_started_while_the_remote_was_slow_all_take_runs():
    with World(0, replace(QUICK, fetch_s=1.0, push_s=2.0)) as world:
        world.loop.run_for(5)
        world.setup = QUICK
        world.loop.run_for(2)
        for kind in ["good", "good", "bad", "good"] * 3:
            world.users.submit(kind)
        world.loop.run_for(5)
        assert {host for _, host, _ in world.audit.starts} == {host.name for host in world.hosts}


def test_one_quick_push_ends_the_long_turns_that_a_slow_one_began():
    slow, quick = Latency(), Latency()
    slow.pushed(3.0)
    for lag in (slow, quick):
        lag.pushed(0.05)
    assert slow.turn_s < 2 * quick.turn_s


def test_a_result_goes_at_once_unless_another_peer_is_landing():
    queue = Queue(hosts=2, slots=1)
    for name in "ab":
        queue.submit(name)
        queue.rounds()
    first, second = sorted(queue.live, key=lambda host: len(next(iter(host.running.values())).submissions))
    first.finish()
    second.finish()
    assert second.decide().turn == 0
    first.round(push=False)
    assert queue.records.intent and second.decide().turn > first.decide().turn == 0
