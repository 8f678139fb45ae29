"""What a daemon costs while it has nothing to do."""

import time
from pathlib import Path

from tests.campaigns.bench.overhead.figures import Figure
from tests.support import stage
from tests.support.meters import cpu_s, resident_mb
from tests.support.waiting import until

_SLOWING_S = 100  # How long polls take to slow to their idle pace.
_WATCHED_S = 60


def idle(world):
    """Two daemons side by side: one has its remotes by path, and one by URL, for which every poll runs git."""
    daemons = {"by path": _at_rest(world, str), "by URL": _at_rest(world, Path.as_uri)}
    slowing, slowed = _shares(daemons, _SLOWING_S), _shares(daemons, _WATCHED_S)
    for how, daemon in daemons.items():
        method = f"with its git children; {slowing[how]:.2f}% in the first {_SLOWING_S} s"
        yield Figure(f"idle with ten repositories {how}: of a core", slowed[how], "%", under=1, method=method)
        yield Figure(f"idle with ten repositories {how}: memory", resident_mb(daemon), " MB", under=80)


def _at_rest(world, address):
    remotes = [world.remote(stage.policy()) for _ in range(10)]
    for remote in remotes:
        stage.offer(remote, *stage.heads(remote, 1))
    daemon = stage.peer(world, *(address(remote.path) for remote in remotes))
    until(lambda: all(map(stage.all_settled, remotes)))
    return daemon


def _shares(daemons, for_s):
    before = {how: cpu_s(daemon) for how, daemon in daemons.items()}
    time.sleep(for_s)
    return {how: 100 * (cpu_s(daemon) - before[how]) / for_s for how, daemon in daemons.items()}
