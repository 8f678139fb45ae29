"""`sluicectl stats`: how fast the queue lands, what that costs, and which checks are slow or flaky."""

from collections.abc import Iterator

import click

from sluice_core.model.reports import Report
from sluiced.client.session import Session
from sluiced.ctl.options import shared_options
from sluiced.terminal import output, render

_HEADINGS = ("CHECK", "TYPICAL", "IN ALL", "RUNS", "FAILED", "FLAKES")


def _text(report: Report) -> Iterator[output.Line]:
    if not report["branches"]:
        yield ["No branch has a queue yet."]
    for index, branch in enumerate(report["branches"]):
        if index:
            yield []
        if branch["problem"]:
            yield [(branch["name"], "bold"), ": ", ("its records cannot be read: ", "red"), branch["problem"]]
            continue
        yield [(branch["name"], "bold"), f": {branch['landed']} landed, {branch['waiting']} waiting"]
        yield from render.table([[(label, "dim"), text] for label, text in _figures(branch)])
        if branch["checks"]:
            yield []
            yield from render.table([[(heading, "dim") for heading in _HEADINGS], *map(_row, branch["checks"])])


def _figures(branch: Report) -> Iterator[tuple[str, str]]:
    if outcomes := branch["outcomes"]:
        yield "latest outcomes", ", ".join(f"{number} {state}" for state, number in outcomes.items())
    if branch["time_to_land"]["median_s"] is not None:
        median, p90, longest = (_span(branch["time_to_land"][key]) for key in ("median_s", "p90_s", "max_s"))
        yield "time to land", f"median {median}, 9 in 10 within {p90}, longest {longest}"
    if branch["landed_per_hour"] is not None:
        yield "throughput", f"{branch['landed_per_hour']:.1f} landed an hour"
    if branch["failure_rate"] is not None:
        yield "failure rate", f"{branch['failure_rate']:.0%}"
    if branch["runs_per_landing"] is not None:
        yield "runs per landing", f"{branch['runs_per_landing']:.2f} for each landed submission"
    if (minutes := branch.get("run_minutes_per_landing")) is not None:
        yield "run-minutes", f"{minutes:.1f} for each landed submission, with runs that were cancelled"
    if branch["checks"]:
        yield "flakiest", ", ".join(branch["flakiest"]) or "no check has flaked"


def _row(check: Report) -> output.Line:
    flakes = (f"{check['flakes']} ({check['flake_rate']:.0%})", "yellow") if check["flakes"] else "0"
    times = _span(check["typical_s"]), _span(check["total_s"])
    return [(check["name"], "bold"), *times, str(check["runs"]), str(check["failures"]), flakes]


def _span(seconds: float) -> str:
    return f"{seconds:.1f}s" if seconds < 10 else render.age(seconds)


@click.command("stats", epilog="Example: sluicectl stats --to main --json")
@click.option("--to", "branch", metavar="BRANCH", help="Show only this branch.")
@shared_options
@click.pass_obj
def command(session: Session, branch: str | None) -> None:
    """Show the time to land, throughput, failure rate, runs per landing, and the slowest and flakiest checks."""
    output.show(session.ask("stats", branch=branch), _text, as_json=session.json)
