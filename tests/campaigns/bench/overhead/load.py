"""The CPU that one peer with two slots takes to empty a queue, at one load and at ten times that.

It is counted from the peer's start to its exit, and includes git and the checks.
"""

import random
import resource

from tests.campaigns.bench.overhead.figures import Figure
from tests.support import stage
from tests.support.meters import logged

_PATIENCE_S = 900


def backlog(world):
    small, large = (empty_backlog(world, count) for count in (200, 2000))
    method = f"{small:.1f} s and {large:.1f} s; 2% bad"
    yield Figure("CPU for each submission, 2,000 waiting against 200", large / small / 10, at_most=1.5, method=method)


def stack(world):
    small, large = (empty_stack(world, count) for count in (20, 200))
    yield Figure(
        "CPU for a stack of 200 against 20", large / small, at_most=15, method=f"{small:.1f} s and {large:.1f} s"
    )


def branches(world):
    small, large = (empty_branches(world, count) for count in (20, 200))
    yield Figure(
        "CPU for 200 branches against 20", large / small, at_most=12, method=f"{small:.1f} s and {large:.1f} s"
    )


def empty_backlog(world, count):
    remote, bad = world.remote(stage.policy("test ! -e bad")), random.Random(1).sample(range(count), count // 50)
    stage.offer(remote, *stage.heads(remote, count, bad=bad))
    return _cpu_to_empty(world, remote, count - len(bad))


def empty_stack(world, count):
    remote = world.remote(stage.policy())
    stage.offer(remote, *stage.heads(remote, count, stacked=True))
    return _cpu_to_empty(world, remote, count)


def empty_branches(world, count):
    remote = world.remote(stage.policy())
    stage.offer(remote, *stage.heads(remote, count), to=stage.add_branches(remote, count))
    return _cpu_to_empty(world, remote, count)


def _cpu_to_empty(world, remote, landings):
    before = _childrens_cpu_s()
    peer = stage.peer(world, remote.path, slots=2, flags=("--until-idle",))
    assert peer.wait(_PATIENCE_S) == 0
    seconds = _childrens_cpu_s() - before
    assert stage.all_settled(remote), remote.refs("refs/sluice/for/")
    assert logged("landed", peer) == landings, f"{logged('landed', peer)} of {landings} landed"
    return seconds


def _childrens_cpu_s():
    return sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2])
