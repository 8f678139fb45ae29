"""`sluicectl flakes`: the tests that have both failed and passed on the same files."""

from collections.abc import Iterator

import click

from sluice_core.base.text import short
from sluice_core.model.reports import Report
from sluiced.client.session import Session
from sluiced.ctl.options import with_session
from sluiced.system.errors import BadInput
from sluiced.terminal import output, render

_HEADINGS = ("TEST", "CHECK", "RATE", "FIRST FLAKED ON", "LATEST MESSAGE")


def _with_log(session: Session, flakes: list[Report], name: str) -> Report:
    if not (flake := next((flake for flake in flakes if flake["name"] == name), None)):
        raise BadInput("unknown_test", f"no flaky test is called {name!r}", "sluicectl flakes lists them")
    if (log := session.client.read_log(flake["host"], flake["run"])) is None:
        raise BadInput("unknown_log", f"{flake['host']} no longer keeps that log", "its next flake will have one")
    return {**flake, "log": log.decode(errors="replace")}


def _text(report: Report) -> Iterator[output.Line]:
    if not report["flakes"]:
        yield ["No test has flaked. Tests are known by name only where a check has a `report`."]
        return
    yield from render.table([[(heading, "dim") for heading in _HEADINGS], *map(_row, report["flakes"])], indent="")
    yield output.hint_line(report["flakes"][0]["log"])


def _row(flake: Report) -> output.Line:
    first = flake["first_flaked"]
    landing = f" ({first['landing']})" if first["landing"] else ""
    return [
        (flake["name"], "bold"),
        flake["check"],
        (f"{flake['rate']:.0%} of {flake['runs']}", "yellow"),
        f"{flake['branch']}@{short(first['commit'])}{landing}",
        (flake["message"], "dim"),
    ]


@click.command("flakes", epilog="Example: sluicectl flakes --to main")
@click.option("--to", "branch", metavar="BRANCH", help="Show only this branch.")
@click.option("--log", "name", metavar="TEST", help="Print the output of this test's latest flake.")
@with_session
def command(session: Session, branch: str | None, name: str | None) -> None:
    """List the flaky tests: how often each flakes, and the landing on which it first did."""
    report = session.ask("flakes", branch=branch)
    if name is None:
        output.show(report, _text, as_json=session.json)
    else:
        flake = _with_log(session, report["flakes"], name)
        output.show(flake, lambda _: [[flake["log"].removesuffix("\n")]], as_json=session.json)
