"""Draw many histories and count what they reached, or shrink the one that fails for a seed."""

import multiprocessing
import os
import sys
from collections import Counter

import click
import hypothesis
from hypothesis import HealthCheck, Phase, settings
from hypothesis.stateful import run_state_machine_as_test

from tests.campaigns.histories.machine import Machine

_HISTORIES_PER_SEED, _STEPS = 20, 20


def draw(seed, *phases):
    long = settings(
        max_examples=_HISTORIES_PER_SEED,
        stateful_step_count=_STEPS,
        phases=[Phase.generate, *phases],
        deadline=None,
        database=None,
        report_multiple_bugs=False,
        suppress_health_check=list(HealthCheck),
    )
    run_state_machine_as_test(hypothesis.seed(seed)(lambda: Machine()), settings=long)


def try_seed(seed):
    Machine.reached, failure = Counter(), ""
    try:
        draw(seed)
    except Exception as error:
        story = next((note for note in getattr(error, "__notes__", ()) if "slots=" in note), "")
        failure = f"{story}\n{type(error).__name__}: {error}"
    return seed, failure, Machine.reached


@click.command(help=__doc__)
@click.option("--seeds", type=click.IntRange(1), default=50, help=f"How many, of {_HISTORIES_PER_SEED} histories each.")
@click.option("--first", type=int, default=0, help="The first of them.")
@click.option("--jobs", default="auto", help="How many processes to use.")
@click.option("--seed", type=int, help="Draw from this seed alone, and shrink what fails.")
def main(seeds, first, jobs, seed):
    if seed is not None:
        draw(seed, Phase.shrink)
        print("sluice and the oracle agree")
        return
    reached, failures = Counter(), 0
    with multiprocessing.Pool(os.cpu_count() if jobs == "auto" else click.IntRange(1)(jobs)) as pool:
        for number, failure, paths in pool.imap(try_seed, range(first, first + seeds)):
            reached.update(paths)
            if failure:
                failures += 1
                print(f"{failure}\nTo shrink it: python -m tests.campaigns.histories --seed {number}", flush=True)
    print(*(f"{times:9}  {name}" for name, times in sorted(reached.items())), sep="\n")
    print(f"{seeds} seeds, {failures} failed")
    sys.exit(bool(failures))


if __name__ == "__main__":
    main()
