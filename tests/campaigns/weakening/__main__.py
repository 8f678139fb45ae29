"""Exits 1 if a weakening lands, an honest change does not, or one misses its setting; and 2 if a tool is missing."""

import argparse
import signal
import sys
import tempfile
from itertools import product

from tests.campaigns.weakening.run import PROJECTS, SETTINGS, Queue
from tests.support.world import World


def main():
    parser = argparse.ArgumentParser(prog="python -m tests.campaigns.weakening", description=__doc__)
    parser.add_argument("--only", nargs="+", choices=PROJECTS, default=list(PROJECTS), help="projects")
    parser.add_argument("--settings", nargs="+", choices=SETTINGS, default=SETTINGS)
    parser.add_argument(
        "--plants", nargs="+", default=[""], metavar="WORDS", help="those with such words in their name"
    )
    options, judged = parser.parse_args(), []
    if missing := [need for name in options.only for need in PROJECTS[name].missing()]:
        parser.error(f"no {', '.join(missing)} here; .ci/run installs every tool, and --only leaves projects out")
    signal.signal(signal.SIGTERM, lambda *_: sys.exit(143))
    for name, setting in product(options.only, options.settings):
        with tempfile.TemporaryDirectory(prefix="sluice-weakening-") as scratch, World(scratch) as world:
            queue = Queue(world, PROJECTS[name], setting)
            for change, plant in PROJECTS[name].plants.items():
                if any(words in change for words in options.plants):
                    judged.append(one := queue.judge(plant))
                    note = "" if one.was_in_its_setting else " (not in this setting)"
                    line = f"{name:7}{setting:7}{one.outcome:8}{change}{note}"
                    print(line, *one.faults, sep="\n  WRONG: ", flush=True)
    wrong, stopped = sum(bool(one.faults) for one in judged), sum(one.outcome == "failed" for one in judged)
    untried = sum(not one.was_in_its_setting for one in judged)
    print(f"{stopped} of {len(judged)} were stopped, {wrong} went wrong, and {untried} missed their setting")
    return 1 if wrong or untried else 0


sys.exit(main())
