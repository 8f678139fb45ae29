"""A warm search as a whole command, start-up and freshness check included, against `grep -ri` on the same notes.

The commands take turns, and each figure is the least of its runs, which other work on the machine disturbs least.
"""

import itertools
import random
import subprocess
import time

from tests.campaigns.bench.overhead.figures import Figure
from tests.campaigns.bench.search.corpus import write_projects
from tests.support.scaffold import BIN, FleetCommand

PROJECTS, FEW, NOTES_EACH, RUNS = 200, 20, 100, 11
SOUGHT = "idempotency"  # In one note of each project.


def _notes(size):
    """Invented words with English's letters, as often as Zipf's law has them."""
    chance = random.Random(1)
    letters = "eeeeeetttttaaaaooooiiiinnnnssshhhrrrddllccumwfgypbvk"
    words = ["".join(chance.choices(letters, k=chance.randint(2, 10))) for _ in range(30_000)]
    weights = list(itertools.accumulate(1 / rank for rank in range(1, len(words) + 1)))
    lines = [" ".join(chance.choices(words, cum_weights=weights, k=12)) for _ in range(50_000)]
    for _ in range(PROJECTS):
        notes = ["\n".join(chance.choices(lines, k=size // 50))[:size] for _ in range(NOTES_EACH)]
        yield [f"{notes[0]}\nRecord an {SOUGHT} key.\n", *notes[1:]]


def speed(top, size):
    projects = list(write_projects(top, _notes(size)))
    for project in projects[:FEW]:
        (top / "few").mkdir(exist_ok=True)
        (top / "few" / project.name).symlink_to(project)
    search = [BIN / "sluice-fleet", "search", SOUGHT, "--json", "--root"]
    grep = [
        "grep",
        "-ri",
        SOUGHT,
        *(project / ".agents" / home for project in projects for home in ("memory", "vault")),
    ]
    env = FleetCommand(top / "home").env
    env.pop("PYTHONDONTWRITEBYTECODE", None)  # An installed command has its bytecode.
    commands = {
        "search": ([*search, top / "projects"], env),
        "few": ([*search, top / "few"], env | {"XDG_CACHE_HOME": str(top / "few-cache")}),
        "grep": (grep, env | {"LC_ALL": "C.UTF-8"}),
    }
    first = {name: _seconds(*command) for name, command in commands.items()}
    runs = [{name: _seconds(*command) for name, command in commands.items()} for _ in range(RUNS)]
    least = {name: min(run[name] for run in runs) for name in commands}
    yield Figure("the first search, which builds the index", first["search"], " s")
    yield Figure(f"a warm search of {PROJECTS * NOTES_EACH} notes", least["search"] * 1000, " ms")
    yield Figure("grep -ri", least["grep"] * 1000, " ms")
    yield Figure("search against grep", least["search"] / least["grep"], "x", under=1)
    yield Figure(f"{PROJECTS} projects against {FEW}", least["search"] / least["few"], "x", at_most=PROJECTS / FEW)


def _seconds(command, env):
    started = time.perf_counter()
    ran = subprocess.run(command, env=env, capture_output=True, text=True, check=True)
    elapsed = time.perf_counter() - started
    assert ran.stdout.count(SOUGHT) >= FEW
    return elapsed
