"""One backlog on ten real daemons, with checks that sleep, beside the simulation of the same workload."""

import tempfile

from tests.campaigns.bench.scheduling.fleet import Fleet
from tests.campaigns.bench.scheduling.workload import MEDIAN_RUN, Workload
from tests.support.waiting import until
from tests.support.world import World

_DRAWS = 16

# A run takes the next draw of its newest submission, as in the simulation. `mkdir` lets only one run have each.
_CHECK = """
newest=$(printf '%s\\n' $SLUICE_SUBMISSIONS | sed "s,^,{draws}/ids/," | xargs cat 2>/dev/null | sort -n | tail -n 1)
for k in $(seq {most}); do mkdir "{draws}/taken-$newest-$k" 2>/dev/null && break; done
set -- $(sed -n "$k p" "{draws}/of-$newest")
sleep "$1"
for clash in clashes/*; do test -e "$clash" && test -e "changes/$(cat "$clash")" && exit 1; done
test "$2" = 0 && ! grep -rq bad changes
"""


def confirm(cell, run_s):
    """Landings an hour, real and simulated, from the first run on. `run_s` stands for the median run."""
    work, scale = Workload(cell), run_s / MEDIAN_RUN
    with tempfile.TemporaryDirectory() as root, World(root) as world:
        draws = world.root / "draws"
        (draws / "ids").mkdir(parents=True)
        for number in range(-1, cell.size):
            lines = (f"{minutes * scale:.2f} {flakes:d}\n" for minutes, flakes in map(work.draw, [number] * _DRAWS))
            (draws / f"of-{number if number >= 0 else ''}").write_text("".join(lines))
        check = _CHECK.format(draws=draws, most=_DRAWS)
        remote = world.remote(f"[checks.tests]\nrun = '''{check}'''\n", {"changes/README": ""})
        ids = _submit(remote, work, draws / "ids")
        for _ in range(cell.slots):
            world.daemon(remote)
        until(lambda: not remote.refs("refs/sluice/for/"), 60 + run_s * cell.size, every_s=1)
        last = float(remote.git("log", "-1", "--format=%ct", remote.branch))
        began = min(path.stat().st_mtime for path in draws.glob("taken-*"))
        states = remote.states()
        landed = sum(states[id] == "landed" for id in ids)
    return 60 * landed * scale / (last - began), Fleet(cell).play().hourly


def _submit(remote, work, numbers):
    agent, ids = remote.clone(), []
    for number in range(work.cell.size):
        files = {f"changes/{number}": "bad" if work.bad >> number & 1 else "good"}
        for pair in (pair for pair in work.clashes if pair.bit_length() - 1 == number):
            files[f"clashes/{number}"] = str((pair & -pair).bit_length() - 1)
        ids.append(agent.offer(files))
        (numbers / ids[-1]).write_text(f"{number}\n")
    return ids
