"""Shards on real daemons, with a suite that sleeps."""

import tempfile
import time

from tests.support import stage
from tests.support.suite import Suite
from tests.support.waiting import until
from tests.support.world import World

SUITE_S = 60


def measure():
    with tempfile.TemporaryDirectory() as root, World(root) as world:
        share, suites = lone_submission(world), three_bad_among_32(world)
    return [
        ("ten real peers: a lone submission, to its suite's time", f"{share:.2f}", "at most 0.25", share <= 0.25),
        ("four real slots: suites run for 3 bad among 32", f"{suites:.2f}", "at most 5", suites <= 5),
    ]


def lone_submission(world):
    suite = Suite(world, files=40, each_s=SUITE_S / 40)
    remote = world.remote(suite.policy(), suite.files)
    peers = stage.fleet(world, remote, 10)
    remote.owner.branch().commit({"change": ""})
    began = time.perf_counter()
    remote.owner.ctl("submit", "--wait")
    took_s = time.perf_counter() - began
    for peer in peers:
        peer.stop()
    return took_s / SUITE_S


def three_bad_among_32(world):
    suite, bad = Suite(world, files=40, each_s=0.2), {4: 7, 18: 21, 27: 33}
    remote = world.remote(suite.policy(), suite.files)
    ids = [remote.owner.offer({f"src/{n}": suite.breaking(bad[n]) if n in bad else ""}) for n in range(32)]
    stage.peer(world, remote.path, slots=4)
    until(lambda: stage.all_settled(remote), timeout_s=300, every_s=0.5)
    states = remote.states()
    assert [n for n, id in enumerate(ids) if states[id] != "landed"] == list(bad)
    return sum(map(len, suite.runs)) / len(suite.files)
