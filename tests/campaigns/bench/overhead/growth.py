"""How cost grows with peers, waiting submissions, files and distance, and where one records ref is the limit."""

import time

from tests.campaigns.bench.overhead.commands import lander
from tests.campaigns.bench.overhead.distance import served
from tests.campaigns.bench.overhead.figures import Figure
from tests.campaigns.bench.overhead.pushes import under_load
from tests.support import stage
from tests.support.meters import GitTrace, cpu_s, logged, medians, seconds
from tests.support.waiting import until

_DISTANCES_MS = (0, 50)


def peers(world, count=20):
    for size in (1, 10, 30):
        remote = world.remote(stage.policy("sleep 1"))
        fleet = stage.fleet(world, remote, size)
        before = cpu_s(*fleet)
        took = seconds(under_load, remote, count, per_s=2)
        each_ms = 1000 * (cpu_s(*fleet) - before) / size / count
        won, lost = logged("write won", *fleet), logged("write lost", *fleet)
        method = f"{count} landed in {took:.0f} s; {won} writes won, {lost} lost"
        yield Figure(f"{size} peer(s): each one's CPU for a submission", each_ms, " ms", method=method)
        for each in fleet:
            each.stop()


def waiting(world, polls=20):
    admit_ms = {}
    for count in (10, 100, 1000):
        quiet, one_more = _with_waiting(world, count, polls)
        admit_ms[count] = one_more.value
        yield from (quiet, one_more)
    yield Figure("CPU to admit one more, 1,000 waiting against 10", admit_ms[1000] / admit_ms[10], at_most=2)


def files(world, times=3):
    for count in (1_000, 100_000):
        remote = world.remote(stage.policy())
        stage.add_files(remote, count)
        (daemon,) = stage.fleet(world, remote, 1)
        took = medians(times, landing=lander(remote, daemon))["landing"]
        yield Figure(f"{count:,} files: submit --wait", took, " s", method=f"median of {times}")
        daemon.stop()


def distance(world, times=5):
    for ms in _DISTANCES_MS:
        remote = world.remote(stage.policy())
        with served(remote, ms / 1000) as url:
            (daemon,) = stage.fleet(world, remote, 1, url)
            took = medians(times, landing=lander(remote, daemon, url))["landing"]
            daemon.stop()
        yield Figure(f"a remote {ms} ms away: submit --wait", took, " s", method=f"median of {times}")


def ceiling(world, for_s=8):
    """With no batches and a check that takes no time, a peer writes versions as fast as it can."""
    for ms in _DISTANCES_MS:
        remote = world.remote(stage.policy(more="batch = false"))
        stage.offer(remote, *stage.heads(remote, 100))
        with served(remote, ms / 1000) as url:
            (daemon,) = stage.fleet(world, remote, 1, url)
            until(lambda daemon=daemon: logged("landed", daemon))
            before = logged("write won", daemon), logged("landed", daemon)
            time.sleep(for_s)
            writes, landings = logged("write won", daemon) - before[0], logged("landed", daemon) - before[1]
            assert not stage.all_settled(remote), "the backlog ran out"
            daemon.stop()
        method = f"{3600 * landings / for_s:,.0f} landings an hour, one at a time"
        yield Figure(f"a remote {ms} ms away: versions of one records ref", writes / for_s, "/s", method=method)


def _with_waiting(world, count, polls):
    """The one slot is taken by a check that does not end, so the rest wait."""
    remote, host = world.remote(stage.policy("sleep 600")), world.name("watcher")
    *backlog, last = stage.heads(remote, count + 1)
    stage.offer(remote, *backlog)
    trace = GitTrace(world, host)
    daemon = stage.peer(world, remote.path.as_uri(), host=host, flags=("--poll", "200ms", "--lease", "1h"))

    def come_to_rest():
        writes = None
        while writes != (writes := logged("write won", daemon)):
            trace.wait_for("fetch", more=3)

    def poll_ms():
        whole, own, fetches = cpu_s(daemon), cpu_s(daemon, children=False), trace.count("fetch")
        trace.wait_for("fetch", more=polls)
        scale = 1000 / (trace.count("fetch") - fetches)
        return scale * (cpu_s(daemon) - whole), scale * (cpu_s(daemon, children=False) - own)

    until(lambda: logged("run started", daemon))
    come_to_rest()
    quiet_ms, own_ms = poll_ms()
    method = f"{own_ms:.1f} ms sluice's, the rest git fetch's"
    yield Figure(f"{count:,} waiting: CPU for a poll that finds nothing", quiet_ms, " ms", method=method)
    before, fetches, writes = cpu_s(daemon), trace.count("fetch"), logged("write won", daemon)
    stage.offer(remote, last)
    until(lambda: logged("write won", daemon) > writes)
    come_to_rest()
    more_ms = 1000 * (cpu_s(daemon) - before) - quiet_ms * (trace.count("fetch") - fetches - 1)
    yield Figure(f"{count:,} waiting: CPU to admit one more", more_ms, " ms")
    daemon.stop()
