"""Run the benchmarks that are named, or all of them, and print each figure beside its target."""

import signal
import tempfile

import click

from tests.campaigns.bench.overhead import commands, crowd, growth, idle, load, pushes, simulated
from tests.support.world import World

BENCHMARKS = {
    each.__name__: each
    for each in (
        commands.submit,
        commands.status,
        pushes.pushes,
        pushes.contention,
        crowd.shown,
        crowd.versions,
        crowd.throughput,
        simulated.turns,
        simulated.hosted,
        idle.idle,
        growth.peers,
        growth.waiting,
        load.backlog,
        load.stack,
        load.branches,
        growth.files,
        growth.distance,
        growth.ceiling,
    )
}


@click.command()
@click.argument("names", nargs=-1, type=click.Choice(list(BENCHMARKS)))
def main(names):
    """Measure sluice's overhead. Exits 1 if a target is missed."""
    signal.signal(signal.SIGTERM, signal.default_int_handler)  # So that the daemons are ended too.
    missed = False
    for name in names or BENCHMARKS:
        click.echo(name)
        with tempfile.TemporaryDirectory(prefix="sluice-overhead-") as root, World(root) as world:
            try:
                for figure in BENCHMARKS[name](world):
                    click.echo(figure)
                    missed |= figure.missed
            except Exception as error:
                error.add_note("\n".join(f"{title}\n{log}" for title, log in world.logs()))
                raise
    raise SystemExit(missed)


if __name__ == "__main__":
    main()
