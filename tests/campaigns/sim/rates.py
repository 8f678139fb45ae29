"""What a fleet asks of GitHub in an hour: the real round and client, against the stand-in, in simulated time."""

from collections import Counter
from functools import partial

from sluiced.git.pace import PACES
from tests.campaigns.sim.setup import Setup
from tests.campaigns.sim.world import World

HOUR_S = 3600
LIMITS = {
    "REST requests an hour": 5000,
    "GraphQL requests an hour": 5000,
    "points a minute": 900,
    "writes an hour": 500,
    "writes a minute": 80,
}


def fleet(peers=10, merge="squash"):
    pace = PACES["hosted"]
    return World(
        1, Setup(peers=peers, forge="github", merge=merge, approvals=1, pace=pace, check_s=300, fetch_s=0.5, push_s=1.5)
    )


def measure(landings=30, idle_pull_requests=50):
    """One in ten fails. Each is labelled at a random moment, and approved up to five minutes later."""
    with fleet() as world:
        forge, rng = world.forge, world.rng

        def propose(kind):
            number = forge.propose(kind)
            forge.label(number)
            world.loop.later(rng.random() * 300, lambda: forge.review(number))

        for _ in range(idle_pull_requests):
            forge.propose()
        for kind in ["good"] * landings + ["bad"] * (landings // 10):
            world.loop.later(rng.random() * (HOUR_S - 300), partial(propose, kind))
        world.loop.run_for(1.5 * HOUR_S)  # All of it is counted as one hour.
        merged = sum(pull.state == "merged" for pull in forge.pulls.values())
    requests = forge.standin.requests
    graphql = [one for one in requests if one.path.endswith("graphql")]
    writes = [one for one in requests if one.method != "GET" and one not in graphql]
    points, writes_in = Counter(), Counter(one.at // 60 for one in writes)
    for one in requests:
        points[one.at // 60] += 5 if one in writes else 1
    return {
        "merged": merged,
        "REST requests an hour": sum(one.status != 304 for one in requests) - len(graphql),
        "GraphQL requests an hour": len(graphql),
        "points a minute": max(points.values()),
        "writes an hour": len(writes),
        "writes a minute": max(writes_in.values()),
        "pushes a minute": round(sum(count for kind, count in world.pushes.items() if kind != "fetches") / 60, 1),
    }


if __name__ == "__main__":
    for name, value in measure().items():
        print(f"{value:8}  {name}" + (f" (GitHub allows {LIMITS[name]})" if name in LIMITS else ""))
