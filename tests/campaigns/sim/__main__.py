"""Run many seeds and count what they reached, or replay one and print its trace."""

import multiprocessing
import os
import sys
import time
import traceback
from collections import Counter

import click

from tests.campaigns.sim import pairs
from tests.campaigns.sim.setup import HAZARDS
from tests.campaigns.sim.story import PATHS
from tests.campaigns.sim.world import EVENTS, World


def try_seed(seed):
    world, began, failure = World(seed), time.process_time(), ""
    try:
        world.run()
    except Exception as error:
        failure = f"{type(error).__name__}: {error}"
    return seed, failure, world.reached, pairs.given(world.setup), time.process_time() - began


def replay(seed):
    world = World(seed)
    try:
        world.run()
    except Exception as error:
        error.__notes__ = []
        print(world.setup, world.told(), traceback.format_exc(), sep="\n")
        return 1
    print(world.setup, world.told(), "every promise held", sep="\n")
    return 0


def survey(results):
    reached, seeds, failures, cpu_s = Counter(), 0, 0, 0.0
    met = pairs.Pairs()
    for seed, failure, paths, settings, seconds in results:
        met.add(settings)
        reached.update(paths)
        seeds, failures, cpu_s = seeds + 1, failures + bool(failure), cpu_s + seconds
        if failure:
            print(f"seed {seed}: {failure}", flush=True)
    for heading, names in (("Faults and commands", (*HAZARDS, *EVENTS)), ("Paths", PATHS)):
        print(f"\n{heading}", *(f"{reached[name]:9}  {name}" for name in names), sep="\n")
    never = [name for name in (*HAZARDS, *EVENTS, *PATHS) if not reached[name]]
    print(f"\nNever reached: {', '.join(never) or 'nothing'}")
    apart = met.never_met()
    print(f"Pairs of settings that no seed had together: {len(apart) or 'none'}", *apart, sep="\n  ")
    print(f"{seeds} seeds, {failures} failed, {1000 * cpu_s / seeds:.0f} ms of CPU a seed")
    if failures:
        print("To see what happened: make simulate SEED=N")
    return int(bool(failures))


@click.command(help=__doc__)
@click.option("--seeds", type=click.IntRange(1), default=20_000, help="How many seeds to run.")
@click.option("--first", type=int, default=0, help="The first of them.")
@click.option("--jobs", default="auto", help="How many processes to use.")
@click.option("--seed", type=int, help="Replay this seed alone.")
def main(seeds, first, jobs, seed):
    if seed is not None:
        sys.exit(replay(seed))
    processes = os.cpu_count() if jobs == "auto" else click.IntRange(1)(jobs)
    if processes == 1:
        sys.exit(survey(map(try_seed, range(first, first + seeds))))
    with multiprocessing.Pool(processes) as pool:
        sys.exit(survey(pool.imap(try_seed, range(first, first + seeds), chunksize=20)))


if __name__ == "__main__":
    main()
