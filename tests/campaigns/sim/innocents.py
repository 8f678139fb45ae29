"""How often a good submission is blamed, when a test on the branch fails one run in four and the check has a report.

The work is shared among several worlds. Each must find out anew that the test is flaky, which is when blame is most
likely to go wrong. Half of them are quiet, so that most submissions are tested alone, and half are busy.
"""

import sys
from collections import Counter
from functools import partial

import click

from sluiced.git.pace import Pace
from tests.campaigns.sim.setup import Setup
from tests.campaigns.sim.world import World

TARGET = 1 / 200
CHECKS = {
    "no split": {"check.report": "report.xml"},
    "split, shards = false": {"check.report": "report.xml", "check.split": True, "check.shards": False},
    "split, in shards": {"check.report": "report.xml", "check.split": True},
}
_CHECK_S = 10.0
_PACE = Pace(poll_s=5.0, idle_poll_s=30.0, lease_s=60.0)
_CHANGES = ("good",) * 5 + ("unread",) * 4 + ("bad",)  # A new test, a change of the docs, a test that fails.


def measure(settings, submissions, per_world):
    counts = Counter()
    for seed, first in enumerate(range(0, submissions, per_world)):
        counts += _in_one_world(seed, settings, min(per_world, submissions - first))
    return counts


def _in_one_world(seed, settings, submissions):
    setup = Setup(peers=2, slots=2, pace=_PACE, check_s=_CHECK_S, odd_test="flaky", settings=settings)
    span_s = submissions * _CHECK_S * (1 if seed % 2 else 5)
    kinds = {}
    with World(seed, setup) as world:

        def submit(kind):
            kinds[world.users.submit(kind)] = kind

        for _ in range(submissions):
            world.loop.later(world.rng.random() * span_s, partial(submit, world.rng.choice(_CHANGES)))
        world.loop.run_for(span_s)
        world.calm()
    outcomes = world.audit.outcomes
    good = [outcomes[id] for id, kind in kinds.items() if kind != "bad"]
    bad = [outcomes[id] for id, kind in kinds.items() if kind == "bad"]
    return Counter(
        innocent=len(good),
        blamed=len(good) - good.count("landed"),
        bad=len(bad),
        caught=bad.count("failed"),
        runs=len(world.audit.starts),
        holds=world.reached["held red"],
    )


@click.command(help=__doc__)
@click.option("--submissions", type=click.IntRange(10), default=2_000, help="How many to make for each check.")
@click.option("--per-world", type=click.IntRange(10), default=50, help="After so many, a new world begins.")
def main(submissions, per_world):
    is_met = True
    for name, settings in CHECKS.items():
        found = measure(settings, submissions, per_world)
        is_met &= found["blamed"] < TARGET * found["innocent"]
        print(
            f"{name:22} {found['blamed']} of {found['innocent']} innocents blamed, "
            f"{found['caught']} of {found['bad']} bad ones failed, "
            f"{found['runs'] / submissions:.2f} runs a submission, held red {found['holds']} times",
            flush=True,
        )
    print(f"The target of under 1 innocent in {1 / TARGET:.0f} is {'met' if is_met else 'MISSED'}")
    sys.exit(not is_met)


if __name__ == "__main__":
    main()
