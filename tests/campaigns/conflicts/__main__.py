"""Exits 1 unless 95% of the merges land with exactly their authors' files, in each merge method."""

import argparse
import signal
import sys
import tempfile
from collections import Counter
from itertools import islice
from pathlib import Path

from tests.campaigns.conflicts.replay import EXACT, METHODS, Queue
from tests.support.world import World

WANTED_SHARE = 0.95


def main():
    parser = argparse.ArgumentParser(prog="python -m tests.campaigns.conflicts", description=__doc__)
    parser.add_argument("repository", type=Path, help="any git repository with its whole history; it is only read")
    parser.add_argument("--merges", type=Path, help="a file of the merges to draw from; by default, all")
    parser.add_argument("--sample", type=int, default=100)
    parser.add_argument("--seed", type=int, default=1)
    parser.add_argument("--methods", nargs="+", choices=METHODS, default=METHODS)
    options, exact, count = parser.parse_args(), Counter(), 0
    signal.signal(signal.SIGTERM, lambda *_: sys.exit(143))
    with tempfile.TemporaryDirectory(prefix="sluice-conflicts-") as scratch, World(scratch) as world:
        queue = Queue(world, options.repository)
        given = options.merges and options.merges.read_text().split()
        for merge in islice(queue.history.drawn(options.seed, given), options.sample):
            count += 1
            for method, verdict in queue.replay(merge, options.methods):
                exact[method] += verdict == EXACT
                print(f"{merge.commit[:12]} {len(merge.conflicts):3} in conflict  {method:7}{verdict}", flush=True)
    if not count:
        parser.error("none of its merges had a conflict")
    for method in options.methods:
        print(f"seed {options.seed}, {method}: {exact[method]} of {count} landed with exactly their authors' files")
    return 0 if all(exact[method] >= WANTED_SHARE * count for method in options.methods) else 1


sys.exit(main())
