"""Exits 1 if a promise was broken, and then keeps the remote and every log."""

import argparse
import os
import shutil
import subprocess
import sys
import tempfile
from collections import Counter

from tests.campaigns.chaos import network
from tests.campaigns.chaos.auditor import RECORDS, Auditor
from tests.campaigns.chaos.story import Story
from tests.support.world import World

_INSIDE = "CHAOS_IS_ISOLATED"


def parse():
    parser = argparse.ArgumentParser(prog="python -m tests.campaigns.chaos", description=__doc__)
    parser.add_argument("--seed", type=int, default=1)
    parser.add_argument("--hosts", type=int, default=10, choices=range(2, 101), metavar="N")
    parser.add_argument("--submissions", type=int, default=1000)
    parser.add_argument("--takeovers", type=int, default=3, help="deaths to time once the faults are over")
    return parser.parse_args()


def listed(counts):
    return ", ".join(f"{count} {name.replace('_', ' ')}" for name, count in counts.most_common())


def run(options, scratch):
    with World(scratch) as world:
        story = Story(world, options.hosts)
        faults = story.storm(options.seed, options.submissions)
        takeovers_s = [story.time_a_takeover(f"takeover-{number}") for number in range(options.takeovers)]
        evidence = story.end()
    auditor = Auditor(evidence)
    verdicts = auditor.verdicts()
    story.say("audited")
    print(f"seed {options.seed}, {options.hosts} hosts, {len(evidence.offers)} submissions")
    print(f"faults     {faults.total()}: {listed(faults)}")
    print(f"outcomes   {listed(Counter(each['state'] for each in evidence.final))}")
    print(f"runs       {listed(Counter(sighting.event for sighting in evidence.sightings))}")
    print(f"repaired   {auditor.repaired} of those that landed")
    print(f"moves      {len(auditor.tips) - 1} of the branch, {len(auditor.history(RECORDS))} of the records")
    if takeovers_s:
        bound_s = network.LEASE_S + 2 * network.POLL_S
        times, verdict = ", ".join(f"{each:.1f}s" for each in takeovers_s), max(takeovers_s) <= bound_s
        print(f"takeovers  {times}: {'within' if verdict else 'OVER'} the lease plus two polls, {bound_s}s")
    for promise, breaches in verdicts.items():
        print(f"{'BROKEN' if breaches else 'held':11}{promise}", *breaches[:5], sep="\n             ")
    return 1 if any(verdicts.values()) else 0


def main():
    options = parse()
    if _INSIDE not in os.environ:
        if lack := network.why_not():
            print(lack, file=sys.stderr)
            return 2
        # The shell is the namespace's init, and reaps the orphans of killed daemons.
        command = [*network.ISOLATED, "sh", "-c", '"$@"; exit', "sh", sys.executable, "-m", __package__, *sys.argv[1:]]
        return subprocess.call(command, env=os.environ | {_INSIDE: "1", "PATH": network.PATH})
    scratch, code = tempfile.mkdtemp(prefix="sluice-chaos-"), 1
    try:
        code = run(options, scratch)
    finally:
        if code:
            print(f"The remote and the logs are in {scratch}", file=sys.stderr)
        else:
            shutil.rmtree(scratch)
    return code


if __name__ == "__main__":
    sys.exit(main())
