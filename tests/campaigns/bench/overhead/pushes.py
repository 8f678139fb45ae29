"""What a landing costs the remote: the pushes of one peer, and the writes that ten peers lose to each other."""

import random
import time

from tests.campaigns.bench.overhead.commands import lander
from tests.campaigns.bench.overhead.figures import Figure
from tests.support import stage
from tests.support.audit import landed_ids
from tests.support.meters import GitTrace, logged
from tests.support.waiting import until


def pushes(world, times=3):
    remote, trace = world.remote(stage.policy()), GitTrace(world, "host-1")
    (daemon,) = stage.fleet(world, remote, 1, remote.path.as_uri())  # By URL, each poll is a fetch.
    land, counts = lander(remote, daemon), []
    for _ in range(times + 1):  # The first also writes the card and the profile.
        land()
        trace.wait_for("fetch", more=2)  # A whole round has followed, so nothing is left to push.
        counts.append(trace.count("push") - sum(counts))
    yield Figure("the daemon's pushes for one landing", max(counts[1:]), at_most=4, method=f"the most of {times}")


def contention(world, seconds=50):
    """A write is lost once another has won its version, whether a push or only a glance at the remote finds that."""
    for per_s in (0.5, 2):
        remote, count = world.remote(stage.policy("sleep 2")), int(per_s * seconds)
        hosts = [world.name("host") for _ in range(10)]
        traces = [GitTrace(world, host) for host in hosts]
        peers = [stage.peer(world, remote.path, host=host) for host in hosts]
        until(lambda remote=remote: len(remote.refs("refs/sluice/hosts")) == 10)
        under_load(remote, count, per_s)
        for peer in peers:
            peer.stop()
        won, lost = logged("write won", *peers), logged("write lost", *peers)
        pushed = sum(trace.pushes_to("refs/sluice/records/") for trace in traces)
        what = f"record writes lost, ten peers, {per_s:g} submissions a second"
        yield Figure(what, 100 * lost / (won + lost), "%", under=15, method=f"{lost} of {won + lost}; checks of 2 s")
        yield Figure("pushes of the records rejected", 100 * (1 - won / pushed), "%", method=f"of {pushed}")


def under_load(remote, count, per_s):
    """Submit at random moments, and return once all have landed."""
    chance, before = random.Random(1), len(landed_ids(remote))
    for oid in stage.heads(remote, count):
        stage.offer(remote, oid)
        time.sleep(chance.expovariate(per_s))
    until(lambda: stage.all_settled(remote), timeout_s=300)
    assert len(landed_ids(remote)) - before == count, "not all have landed"
