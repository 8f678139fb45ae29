"""Plant bugs in the real code, one at a time, and see the simulator catch each by the promise that it breaks.

A bug is planted in a copy of the source, which a new interpreter then imports. The tree itself is never changed.
The seed that last caught a bug is tried first. Any change to the product or the worlds may spoil it, and the search
then goes on through the others, the likely ones first. A seed that also fails without the bug is no catch.
"""

import shutil
import subprocess
import sys
import tempfile
from functools import cache
from pathlib import Path

import click

from tests.campaigns.sim.mutants import MUTANTS
from tests.campaigns.sim.promises import Broken
from tests.campaigns.sim.world import World, setup_of
from tests.support.project import PROJECT

_HUNT = """
import sys
from tests.campaigns.sim.world import World
for seed in sys.argv[2:]:
    try:
        World(int(seed)).run()
    except Exception as error:
        if str(getattr(error, "promise", None)) == sys.argv[1]:
            print(seed, error)
            break
"""


def hunt(mutant, seeds):
    """What caught the bug, or "" if nothing did. A crash is not a catch."""
    with tempfile.TemporaryDirectory(prefix="sluice-mutant-") as scratch:
        for folder in ("sluice_core", "sluiced", "tests/support", "tests/campaigns/sim"):
            shutil.copytree(PROJECT / folder, Path(scratch, folder), ignore=shutil.ignore_patterns("__pycache__"))
        shutil.copy(PROJECT / "tests/__init__.py", Path(scratch, "tests"))
        for path, sound, broken in mutant.edits:
            if (text := Path(scratch, path).read_text()).count(sound) != 1:
                raise click.ClickException(f"{path} no longer has the one place to {mutant.name}")
            Path(scratch, path).write_text(text.replace(sound, broken))
        left = [str(seed) for seed in _in_order(mutant, seeds)]
        command = [sys.executable, "-c", _HUNT, str(mutant.promise)]
        while said := subprocess.run([*command, *left], cwd=scratch, text=True, stdout=subprocess.PIPE).stdout:
            seed, how = said.strip().split(" ", 1)
            if _holds_without_the_bug(int(seed)):
                return f"seed {seed}: {how}"
            left = left[left.index(seed) + 1 :]
    return ""


def _in_order(mutant, seeds):
    others = sorted(range(seeds), key=lambda seed: sum(sign not in _setup_in_words(seed) for sign in mutant.signs))
    return list(dict.fromkeys((mutant.seed, *others)))


@cache
def _setup_in_words(seed):
    return repr(setup_of(seed))


def _holds_without_the_bug(seed):
    try:
        World(seed).run()
    except Broken:
        return False
    return True


@click.command(help=__doc__)
@click.option("--seeds", type=click.IntRange(1), default=2_000, help="The most seeds to spend on one bug.")
@click.argument("words", nargs=-1)
def main(seeds, words):
    chosen = [mutant for mutant in MUTANTS if not words or any(word in mutant.name for word in words)]
    caught = 0
    for mutant in chosen:
        how = hunt(mutant, seeds)
        caught += bool(how)
        print(f"{'caught' if how else 'MISSED'}  {mutant.name}\n        {how[:110]}", flush=True)
    print(f"{caught} of {len(chosen)} planted bugs were caught")
    sys.exit(caught < len(chosen))


if __name__ == "__main__":
    main()
