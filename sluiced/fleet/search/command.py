"""`sluice-fleet search`: its options and its help."""

import re
from collections.abc import Sequence

import click

from sluiced.fleet.context import Fleet
from sluiced.fleet.options import with_fleet
from sluiced.fleet.search.searching import USUAL_HITS, search, show

_NO_OPTION = re.compile(r"-(?!h$)[^-]|--[^=]*\s")


class _TakesText(click.Command):
    def parse_args(self, ctx: click.Context, args: list[str]) -> list[str]:
        """A space before a word such as `-Werror` keeps click from taking it for options."""
        return super().parse_args(
            ctx, [f" {argument}" if _NO_OPTION.match(argument) else argument for argument in args]
        )


@click.command("search", cls=_TakesText, epilog="Example: sluice-fleet search 'retry budget' --code")
@click.argument("query", nargs=-1, required=True)
@click.option("--project", metavar="P", help="Search only this project, by name or path.")
@click.option("--code", is_flag=True, help="Search the files that git tracks too.")
@click.option(
    "--semantic/--no-semantic",
    envvar="SLUICE_FLEET_SEMANTIC",
    help="Rank notes by meaning too. The first use downloads a model of 90 MB.",
)
@click.option("--limit", default=USUAL_HITS, show_default=True, metavar="N", help="The most hits to give.")
@with_fleet
def command(fleet: Fleet, query: Sequence[str], project: str | None, code: bool, semantic: bool, limit: int) -> None:
    """Search the memory, vault and graph of every project. Put -- before a query that looks like an option."""
    show(search(fleet, " ".join(query), project, code, semantic=semantic, limit=limit), fleet)
