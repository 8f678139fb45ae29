"""Sends thirty tasks at once to a uv workspace, and exits 1 unless only the clash and the bugs come back."""

import argparse
import signal
import sys
import tempfile

from tests.campaigns.recipes.wave import judge, send
from tests.campaigns.recipes.workspace import PLAIN, TROUBLED
from tests.support.world import World


def main():
    parser = argparse.ArgumentParser(prog="python -m tests.campaigns.recipes", description=__doc__)
    parser.add_argument("--seed", type=int, default=1, help="decides the order of the tasks")
    seed = parser.parse_args().seed
    signal.signal(signal.SIGTERM, lambda *_: sys.exit(143))
    with tempfile.TemporaryDirectory(prefix="sluice-wave-") as scratch, World(scratch) as world:
        ended, remote = send(world, TROUBLED + PLAIN, seed)
        for task, report in ended:
            repairs = ", ".join(repair["name"] for repair in report["repairs"])
            said = repairs if report["state"] == "landed" else report["reason"]
            print(f"{task.kind:12}{task.subject:20}{report['state']:9}{said}".rstrip(), flush=True)
        judge(ended, remote)
    landed = [report for _, report in ended if report["state"] == "landed"]
    mended = sum(bool(report["repairs"]) for report in landed)
    print(f"seed {seed}: {len(landed)} of {len(ended)} landed, {mended} of them repaired")


main()
