"""Exits 1 if the queue and a project's plain command disagree on any change, and 2 if a tool is missing."""

import argparse
import signal
import sys
import tempfile

from tests.campaigns.verdicts.run import KINDS, Queue, changes
from tests.support.world import World


def main():
    parser = argparse.ArgumentParser(prog="python -m tests.campaigns.verdicts", description=__doc__)
    parser.add_argument("--seed", type=int, default=1)
    parser.add_argument("--only", nargs="+", choices=KINDS, default=list(KINDS), help="kinds of project")
    options, judged = parser.parse_args(), []
    if missing := [need for name in options.only for need in KINDS[name].missing()]:
        parser.error(f"no {', '.join(missing)} here; .ci/run installs every tool, and --only leaves projects out")
    signal.signal(signal.SIGTERM, lambda *_: sys.exit(143))
    for name in options.only:
        with tempfile.TemporaryDirectory(prefix="sluice-verdicts-") as scratch, World(scratch) as world:
            queue = Queue(world, KINDS[name])
            for change, files in changes(KINDS[name], options.seed):
                judged.append(one := queue.judge(change, files))
                fault = f"  WRONG: it should have {one.expected}" * (one.outcome != one.expected)
                print(f"{name:6}{one.outcome:8}{change}{' (with a reason)' * one.needed_a_reason}{fault}", flush=True)
    wrong = sum(one.outcome != one.expected for one in judged)
    print(f"seed {options.seed}: {wrong} of {len(judged)} verdicts differ from the plain command's")
    return 1 if wrong else 0


sys.exit(main())
