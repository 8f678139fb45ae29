"""Time to land, against other queues. `make bench-scheduling ARGS="grid --size 300"` picks a part."""

import os
from concurrent.futures import ProcessPoolExecutor
from functools import partial
from statistics import geometric_mean

import click

from tests.campaigns.bench.scheduling import baselines, packages, plot, real, real_shards, sharded
from tests.campaigns.bench.scheduling.fleet import POLICY, Fleet
from tests.campaigns.bench.scheduling.workload import BACKLOG, Cell
from tests.support.project import PROJECT

RATES, SHARES = (10, 60, 120, 300), (0.02, 0.05, 0.15)
THROUGHPUT_TARGETS = (1.8, 1.6, 1.3)
# By minutes of setup: median, p95, and landings an hour.
SHARD_TARGETS = {0.5: (0.36, 0.32, 5), 2.0: (0.60, 0.55, 2.5)}
# Landings an hour from a backlog of 1,200 in a separately written simulator of the same policies.
STUDY = {
    "Mergify": (145, 83, 46),
    "GitHub": (123, 97, 61),
    "Zuul": (87, 72, 47),
    "Uber": (87, 72, 47),
    "bors": (37, 23, 12),
    "serial": (11, 10, 9),
}
PARTS = ("grid", "backlog", "two-slots", "no-hedge", "packages", "shards", "real", "real-shards")
PLOT = PROJECT / "docs/time-to-land.svg"


@click.command()
@click.argument("parts", nargs=-1, type=click.Choice(PARTS))
@click.option("--size", type=click.IntRange(20), default=1200, show_default=True, help="Submissions in a cell.")
@click.option("--seed", default=1000, show_default=True, help="The planner was tuned on seeds below 1000.")
@click.option("--real-size", type=click.IntRange(20), default=120, show_default=True, help="Submissions for `real`.")
@click.option("--run-seconds", type=click.FloatRange(1), default=8.0, show_default=True, help="Median run of `real`.")
def main(parts, size, seed, real_size, run_seconds):
    """Race sluice against other queues' policies, on JOBS processes. With no PARTS, all but the real ones."""
    parts, jobs = parts or PARTS[:-2], os.environ.get("JOBS", "")
    cell, targets, scores = partial(Cell, size=size, seed=seed), [], []
    with ProcessPoolExecutor(max(int(jobs), 1) if jobs.isdigit() else None) as pool:

        def race(cells, player=play):
            found = dict(zip(cells, pool.map(player, cells), strict=True))
            scores.extend(each["sluice"] for each in found.values())
            return found

        if "grid" in parts:
            grid = race([cell(rate, bad) for rate in RATES for bad in SHARES])
            PLOT.write_text(plot.draw(grid))
            medians, p95s = show_grid(f"Ten slots, {size} submissions a cell", grid)
            targets += [
                at_most("median, geometric mean over the grid", geometric_mean(medians), 0.55),
                at_most("p95, the same", geometric_mean(p95s), 0.62),
                at_most("the worst cell, median or p95", max(medians + p95s), 1.05),
            ]
        if "backlog" in parts:
            targets += show_backlog(race([cell(BACKLOG, bad) for bad in SHARES]))
        if "two-slots" in parts:
            grid = race([cell(rate, bad, slots=2) for rate in RATES for bad in SHARES])
            for name, ratios in zip(("median", "p95"), show_grid("Two slots", grid), strict=True):
                targets.append(at_most(f"two slots: {name}, geometric mean", geometric_mean(ratios), 1.0))
        if "no-hedge" in parts:
            targets += show_without_hedges(
                race(
                    [cell(rate, bad) for rate in RATES for bad in SHARES],
                    partial(play, policy="hedge = false\n" + POLICY),
                )
            )
        if "packages" in parts:
            show_packages(pool, [cell(rate, 0.05, size=max(size // 4, 20)) for rate in (20, 60)])
        for setup in SHARD_TARGETS if "shards" in parts else ():
            cells = [cell(rate, bad, setup=setup) for rate in (*RATES, BACKLOG) for bad in SHARES]
            targets += show_shards(setup, race(cells, sharded.play))
    if scores:
        wronged, good = sum(score.wronged for score in scores), sum(score.good for score in scores)
        figure = f"{wronged} in {good:,}"
        targets.append(("good submissions rejected", figure, "under 1 in 1,000", wronged * 1000 < good))
    if "real" in parts:
        measured, simulated = real.confirm(cell(BACKLOG, 0.05, size=real_size), run_seconds)
        figure, met = (
            f"{measured / simulated:.2f} ({measured:.0f} to {simulated:.0f})",
            abs(measured / simulated - 1) <= 0.2,
        )
        targets.append(("ten real daemons' throughput, to the simulation's", figure, "0.8 to 1.2", met))
    targets += real_shards.measure() if "real-shards" in parts else ()
    rows = [(*row, "met" if met else "missed") for *row, met in targets]
    table("Targets, against the best baseline in each cell", ["measure", "figure", "target", ""], rows)


def play(cell, policy=POLICY):
    others = baselines.play_all(cell)
    best = baselines.best(others.values())
    return {"sluice": Fleet(cell, policy).play(), **others, "best": best, "oracle": baselines.Oracle(cell).play()}


def play_packages(cell, policy):
    return packages.Packages(cell, packages.POLICIES[policy]).play()


def show_grid(title, grid):
    medians = [each["sluice"].median / each["best"].median for each in grid.values()]
    p95s = [each["sluice"].p95 / each["best"].p95 for each in grid.values()]
    rows = [
        [
            f"{cell.rate}, {cell.bad:.0%}",
            *(minutes(each[name]) for name in ("sluice", "best", "oracle")),
            f"{median:.2f} / {p95:.2f}",
            f"{each['sluice'].runs:.2f} / {each['best'].runs:.2f}",
        ]
        for (cell, each), median, p95 in zip(grid.items(), medians, p95s, strict=True)
    ]
    heads = ["arrivals an hour, bad", "sluice", "best baseline", "oracle", "sluice to best", "runs each: sluice / best"]
    table(f"{title}: median / p95 minutes to land", heads, rows)
    return medians, p95s


def show_without_hedges(grid):
    """Runs are compared with those of the baseline that has the best median in the cell."""
    medians, _ = show_grid("With hedge = false", grid)
    runs = {cell: each["sluice"].runs / each["best"].runs for cell, each in grid.items()}
    light, heavy = ([ratio for cell, ratio in runs.items() if cell.rate in rates] for rates in ((10,), (120, 300)))
    return [
        at_most("no hedging: runs at 10 an hour, geometric mean", geometric_mean(light), 1.2),
        at_most("no hedging: runs from 120 an hour, the same", geometric_mean(heavy), 0.5),
        at_most("no hedging: median in the worst cell", max(medians), 1.05),
    ]


def show_shards(setup, cells):
    title, (median, p95, hourly) = f"{setup * 60:.0f} s of setup", SHARD_TARGETS[setup]
    medians, p95s = show_grid(f"Shards, {title}", {cell: each for cell, each in cells.items() if cell.rate != BACKLOG})
    targets = [
        at_most(f"{title}: median, geometric mean", geometric_mean(medians), median),
        at_most(f"{title}: p95, the same", geometric_mean(p95s), p95),
        at_most(f"{title}: the worst cell", max(medians + p95s), 1.1),
    ]
    for cell, each in ((cell, each) for cell, each in cells.items() if cell.rate == BACKLOG):
        ours, best = each["sluice"].hourly, each["best"].hourly
        measure = f"{title}: landings an hour at {cell.bad:.0%} bad"
        figure = f"{ours / best:.2f} ({ours:.0f} to {best:.0f})"
        targets.append((measure, figure, f"at least {hourly}", ours / best >= hourly))
    return targets


def show_backlog(cells):
    names, rows, targets = ["sluice", *STUDY, "oracle"], [], []
    for place, (cell, each) in enumerate(cells.items()):
        study = {name: f" ({figures[place]})" for name, figures in STUDY.items()}
        rows.append([f"{cell.bad:.0%}", *(f"{each[name].hourly:.0f}{study.get(name, '')}" for name in names)])
        ratio, target = each["sluice"].hourly / each["best"].hourly, THROUGHPUT_TARGETS[place]
        targets.append(
            (f"landings an hour at {cell.bad:.0%} bad", f"{ratio:.2f}", f"at least {target}", ratio >= target)
        )
    table(f"Landings an hour from a backlog of {cell.size} (calibration: the study's figure)", ["bad", *names], rows)
    return targets


def show_packages(pool, cells):
    races = [(cell, policy) for cell in cells for policy in packages.POLICIES]
    scores = pool.map(play_packages, *zip(*races, strict=True))
    rows = [
        [cell.rate, policy, minutes(each), f"{each.runs:.2f}"]
        for (cell, policy), each in zip(races, scores, strict=True)
    ]
    heads = ["arrivals an hour", "policy", "median / p95 minutes", "runs each"]
    table(f"Eight packages, {cells[0].size} submissions, 5% bad", heads, rows)


def at_most(measure, figure, target):
    return measure, f"{figure:.2f}", f"at most {target}", figure <= target


def minutes(score):
    return f"{score.median:.1f} / {score.p95:.1f}"


def table(title, heads, rows):
    lines = ("| " + " | ".join(map(str, row)) + " |" for row in (heads, ["---"] * len(heads), *rows))
    if rows:
        click.echo("\n".join([title, "", *lines, ""]))


if __name__ == "__main__":
    main()
