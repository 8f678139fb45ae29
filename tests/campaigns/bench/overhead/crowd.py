"""Ten real peers on one branch: how soon a result is seen, how many versions they write, and how fast they settle."""

import json
import math
import time
from concurrent.futures import ThreadPoolExecutor
from datetime import datetime

from sluiced.git.pace import PACES
from tests.campaigns.bench.overhead.distance import served
from tests.campaigns.bench.overhead.figures import Figure
from tests.campaigns.bench.overhead.pushes import under_load
from tests.support import stage
from tests.support.audit import landed_ids
from tests.support.meters import logged, medians
from tests.support.release import FIRST, Release
from tests.support.waiting import until

PEERS = 10
_PATIENCE_S = 600


def shown(world, count=80):
    """One host asks for `status` all the time. A run is shown as ended once an answer no longer lists it."""
    remote = world.remote(stage.policy("sleep 2"))
    with served(remote, 0.05) as url, ThreadPoolExecutor() as pool:
        reader, *others = stage.fleet(world, remote, PEERS, url)
        clone = remote.clone()
        clone.git("remote", "set-url", "origin", url)
        load, listed, gone_at = pool.submit(under_load, remote, count, 2), set(), {}
        while not load.done():
            branches = clone.ctl("status", "--json", env=stage.beside(reader)).json["branches"]
            going = {run["id"] for branch in branches for run in branch["runs"]}
            gone_at |= dict.fromkeys(listed - going - gone_at.keys(), time.time())
            listed |= going
            time.sleep(0.2)
        load.result()
        for peer in (reader, *others):
            peer.stop()
    ended_at = {line["run"]: line["timestamp"] for peer in others for line in _lines(peer, "run passed")}
    delays = sorted(
        gone_at[run] - datetime.fromisoformat(at).timestamp() for run, at in ended_at.items() if run in gone_at
    )
    method = f"of {len(delays)} runs, median {delays[len(delays) // 2]:.1f} s; two submissions a second, 50 ms away"
    p99 = delays[math.ceil(0.99 * len(delays)) - 1]
    what = "from a run's end until another host shows it, p99"
    yield Figure(what, p99, " s", under=2 + PACES["lan"].poll_s, method=method)


def versions(world, submissions=20, checks=50):
    remote = world.remote("".join(f'[checks.check-{number}]\nrun = "true {number}"\n' for number in range(checks)))
    peers = stage.fleet(world, remote, PEERS)
    took = _settle(remote, stage.heads(remote, submissions), peers)
    method = f"{logged('run started', *peers)} runs in {took:.0f} s; {logged('write lost', *peers)} writes lost"
    what = f"versions for {submissions} submissions with {checks} checks"
    yield Figure(what, logged("write won", *peers), under=60, method=method)


def throughput(world, count=300, times=1):
    format_1 = Release(world.root / "format-1", FIRST).env

    def empty_a_backlog(env=None):
        remote = world.remote(stage.policy())
        return _settle(remote, stage.heads(remote, count), stage.fleet(world, remote, PEERS, env=env))

    took = medians(times, now=empty_a_backlog, then=lambda: empty_a_backlog(format_1))
    method = f"{count / took['now']:.1f} and {count / took['then']:.1f} a second, from a backlog of {count}"
    yield Figure("submissions settled a second, against a4fb31d", took["then"] / took["now"], at_least=3, method=method)


def _settle(remote, heads, peers):
    """The seconds until all have landed and their refs are gone. The peers are then stopped."""
    began = time.perf_counter()
    stage.offer(remote, *heads)
    until(lambda: stage.all_settled(remote), timeout_s=_PATIENCE_S, every_s=0.2)
    took = time.perf_counter() - began
    assert len(landed_ids(remote)) == len(heads), "not all have landed"
    for peer in peers:
        peer.stop()
    return took


def _lines(peer, event):
    return [json.loads(line) for line in peer.log.splitlines() if f'"{event}"' in line]
