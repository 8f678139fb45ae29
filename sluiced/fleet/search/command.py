"""`sluice-fleet search`: its options, and what it prints."""

import re
from collections.abc import Iterator, Sequence
from typing import Any

import click

from sluiced.fleet.context import Fleet, with_fleet
from sluiced.fleet.search.searching import USUAL_HITS, search
from sluiced.terminal import output

_NO_OPTION = re.compile(r"-(?!h$)[^-]|--[^=]*\s")


class _TakesText(click.Command):
    def parse_args(self, ctx: click.Context, args: list[str]) -> list[str]:
        """A space before a word such as `-Werror` keeps click from taking it for options."""
        return super().parse_args(
            ctx, [f" {argument}" if _NO_OPTION.match(argument) else argument for argument in args]
        )


def _lines(report: dict[str, Any]) -> Iterator[output.Line]:
    for hit in report["hits"]:
        yield [(hit["project"], "bold"), "  ", (f"{hit['path']}:{hit['line']}", "cyan"), "  ", (hit["via"], "dim")]
        yield ["    ", hit["snippet"]]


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
    report = search(fleet, " ".join(query), project, code, semantic=semantic, limit=limit)
    output.show(report, _lines, as_json=fleet.json)
    if not fleet.json:
        for warning in report["warnings"]:
            output.warn(warning)
        shown = {hit["project"] for hit in report["hits"]}
        for name, reasons in report["fallbacks"].items():
            if name not in shown and reasons[0].startswith("endpoint "):  # No `via` has said so.
                output.warn(f"{name}: {reasons[0]}")
        if not report["hits"]:
            output.say("nothing was found" if fleet.projects else "there are no projects: use --root, or add some")
