"""What a Job costs beside a Docker container, and what 200 of them cost one peer. `make bench-kubernetes` runs it."""

import json
import os
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path

from tests.campaigns.kubernetes import fleet
from tests.sluiced.places.bench import Bench
from tests.support import images
from tests.support.cluster import node, peer
from tests.support.meters import cpu_s, resident_mb, seconds
from tests.support.waiting import until
from tests.support.world import World

TIMES, JOBS, MEASURED_S = 9, 200, 40


def one_run(cluster):
    """Median seconds for a check of `true`, and for one with a `setup` too."""
    with tempfile.TemporaryDirectory() as directory:
        bench = Bench(Path(directory), images.busybox_image(), cluster)
        bench.passes("true")
        return [
            statistics.median(seconds(bench.passes, "true", **fields) for _ in range(TIMES))
            for fields in ({}, {"setup": "true"})
        ]


def many_in_flight():
    """No scheduler takes these pods. Their states are set from here, ten changes a second, and none ever runs."""
    from sluiced.places.kubernetes.api import Api

    with tempfile.TemporaryDirectory() as directory, World(directory) as world:
        checks = (fleet.policy("localhost/none:1", f"echo {n}").replace("tests", f"c{n}") for n in range(JOBS))
        remote = world.remote("".join(checks))
        config = fleet.config(world, schedulerName="nobody")
        daemon = world.daemon(remote, "--config", config, host="many", slots=JOBS, poll="1s")
        remote.owner.offer({"a": ""})
        pods = until(lambda: (found := peer.listed("pods", "-l", "sluice.host=many"))[JOBS - 1 :] and found, every_s=2)
        to_start = cpu_s(daemon)
        os.environ["KUBECONFIG"] = str(node.home() / "admin.json")
        admin, began = Api(peer.config(world.root)), time.monotonic()
        for tick in range(10 * MEASURED_S):
            name = pods[tick % JOBS]["metadata"]["name"]
            admin.call("PATCH", f"pods/{name}/status", {"status": {"message": f"change {tick}"}})
            time.sleep(max(began + (tick + 1) / 10 - time.monotonic(), 0))
        share = (cpu_s(daemon) - to_start) / (time.monotonic() - began)
        assert len(fleet.jobs("many")) == JOBS
        memory = resident_mb(daemon)
        daemon.stop()
        return to_start, share, memory, len(fleet.jobs("many"))


def inside(docker):
    os.environ["KUBECONFIG"] = str(peer.kubeconfig())
    for what, job, container in zip(("`true`", "with a setup"), one_run(peer.config(node.home())), docker, strict=True):
        print(f"{what}: a Job {job:.2f} s, a Docker container {container:.2f} s, ratio {job / container:.1f}")
    to_start, share, memory, left = many_in_flight()
    print(f"{JOBS} Jobs in flight, with their pods' states set by this benchmark:")
    print(
        f"  {to_start:.1f} s of CPU to start, then {share:.0%} of a core and {memory:.0f} MB; {left} left after a stop"
    )


if __name__ == "__main__":
    if node.is_here():
        inside(json.loads(sys.argv[1]))
    else:
        again = [sys.executable, "-m", __spec__.name, json.dumps(one_run(None))]
        sys.exit(subprocess.run([sys.executable, "-m", "tests.support.cluster", *again]).returncode)
