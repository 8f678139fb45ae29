"""Run the benchmarks that are named, or both."""

import tempfile
from pathlib import Path

import click

from tests.campaigns.bench.search.quality import quality
from tests.campaigns.bench.search.speed import speed


@click.command()
@click.argument("names", nargs=-1, type=click.Choice(["speed", "quality"]))
@click.option("--note-bytes", multiple=True, type=int, default=[500, 2000, 8000], help="A size of note to time.")
def main(names, note_bytes):
    """Measure `sluice-fleet search` beside grep. Exits 1 if a target is missed."""
    missed = False
    if "speed" in names or not names:
        for size in note_bytes:
            click.echo(f"speed, with notes of {size} bytes")
            with tempfile.TemporaryDirectory(prefix="sluice-search-") as top:
                for figure in speed(Path(top), size):
                    click.echo(figure)
                    missed |= figure.missed
    if "quality" in names or not names:
        with tempfile.TemporaryDirectory(prefix="sluice-search-") as top:
            for line in quality(Path(top)):
                click.echo(line)
    raise SystemExit(missed)


if __name__ == "__main__":
    main()
