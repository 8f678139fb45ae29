"""Counting pushes in the simulator, where the real round runs on a simulated clock and remote."""

from collections import Counter
from functools import partial

from sluiced.git.pace import PACES
from tests.campaigns.bench.overhead.figures import Figure
from tests.campaigns.sim.setup import Setup
from tests.campaigns.sim.world import World

_HOUR_S = 3600
HOSTED = Setup(peers=10, pace=PACES["hosted"], fetch_s=0.5, push_s=1.5, check_s=300, spread=0.2)
BUSY = Setup(peers=10, pace=PACES["lan"], fetch_s=0.03, push_s=0.06, check_s=5)


def hosted(_, seeds=3):
    """Some submissions land together, so it takes more than thirty to move the branch thirty times."""
    hours = [pushes(HOSTED, seed, good=48, bad=3, over_s=_HOUR_S) for seed in range(seeds)]
    worst = max(hours, key=Counter.total)
    method = f"simulated; the worst of {seeds}: " + ", ".join(f"{n} {kind}" for kind, n in worst.most_common())
    yield Figure("landings an hour at the hosted pace", sum(hour["branch won"] for hour in hours) / seeds)
    yield Figure("pushes a minute at the hosted pace", worst.total() / 60, under=6, method=method)


def turns(_, seeds=2):
    for per_s in (0.5, 2):
        runs = (pushes(BUSY, seed, good=57, bad=3, over_s=60 / per_s) for seed in range(seeds))
        share = lost_share(sum(runs, Counter()))
        what = f"record writes lost, ten peers, {per_s:g} submissions a second"
        yield Figure(what, 100 * share, "%", under=15, method="simulated; a core for each peer")


def lost_share(counts):
    return counts["records lost"] / (counts["records lost"] + counts["records won"])


def pushes(setup, seed, *, good, bad, over_s):
    """Every push, by kind and verdict, from the peers' start until the last submission has its outcome."""
    with World(seed, setup) as world:
        for kind in ["good"] * good + ["bad"] * bad:
            world.loop.later(world.rng.random() * over_s, partial(world.users.submit, kind))
        world.loop.run_for(over_s)
        world.calm()
    del world.pushes["fetches"]
    return world.pushes + Counter(submitted=good + bad)
