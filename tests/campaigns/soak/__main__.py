"""Exits 1 if a round, `status`, the live records or the daemon's memory has grown by more than half."""

import argparse
import signal
import sys
import tempfile
import time

from tests.campaigns.soak.run import LIMIT, Soak, too_grown
from tests.support.world import World


def main():
    parser = argparse.ArgumentParser(prog="python -m tests.campaigns.soak", description=__doc__)
    parser.add_argument("--early", type=int, default=500, help="submissions before the first measurement")
    parser.add_argument("--late", type=int, default=5000, help="submissions before the second")
    options, began = parser.parse_args(), time.monotonic()
    signal.signal(signal.SIGTERM, lambda *_: sys.exit(143))
    with tempfile.TemporaryDirectory(prefix="sluice-soak-") as scratch, World(scratch) as world:
        soak = Soak(world)
        soak.advance_to(options.early)
        early = soak.figures()
        while soak.submitted < options.late:
            print(f"{time.monotonic() - began:4.0f}s  {soak.submitted} submissions", file=sys.stderr)
            soak.advance_to(min(soak.submitted + 500, options.late))
        late = soak.figures()
        assert soak.landed() == soak.submitted - soak.bad, "not exactly the good submissions landed"
        soak.daemon.stop()
    grown = too_grown(early, late)
    print(f"{'after':30}{options.early:9}{options.late:9}    ratio")
    for name in early:
        verdict = f"  over {LIMIT}" if name in grown else ""
        print(f"{name:30}{early[name]:9.1f}{late[name]:9.1f}{late[name] / early[name]:9.2f}{verdict}")
    return 1 if grown else 0


sys.exit(main())
