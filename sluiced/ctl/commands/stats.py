"""`sluicectl stats`: how fast the queue lands, what that costs, and which checks are slow or flaky."""

from collections.abc import Iterator

import click

from sluice_core.base.text import one_line
from sluice_core.model.reports import Report
from sluiced.client.session import Session
from sluiced.ctl.options import moment_option, with_session
from sluiced.terminal import output, render

_HEADINGS = ("CHECK", "TYPICAL", "IN ALL", "RUNS", "FAILED", "FLAKES")
_REPAIR_HEADINGS = ("REPAIR", "TYPICAL", "IN ALL", "RUNS", "MENDED", "IN VAIN")
_PATH_CHARS = 200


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
        if repairs := branch.get("repairs"):
            yield []
            yield from render.table([[(heading, "dim") for heading in _REPAIR_HEADINGS], *map(_repair_row, repairs)])
        if conflicts := branch["conflicts"]:
            yield []
            rows: list[output.Line] = [[str(one["count"]), one_line(one["path"], _PATH_CHARS)] for one in conflicts]
            yield from render.table([[("CONFLICTS", "dim"), ("PATH", "dim")], *rows])
            yield from (output.hint_line(one["hint"]) for one in conflicts if one["hint"])


def _figures(branch: Report) -> Iterator[tuple[str, str]]:
    if outcomes := branch["outcomes"]:
        yield "latest outcomes", ", ".join(f"{number} {state}" for state, number in outcomes.items())
    if branch["time_to_land"]["median_s"] is not None:
        median, p90, longest = (render.span(branch["time_to_land"][key]) for key in ("median_s", "p90_s", "max_s"))
        yield "time to land", f"median {median}, 9 in 10 within {p90}, longest {longest}"
    if branch["landed_per_hour"] is not None:
        yield "throughput", f"{branch['landed_per_hour']:.1f} landed an hour"
    if branch["failure_rate"] is not None:
        yield "failure rate", f"{branch['failure_rate']:.0%}"
    if branch.get("repairs"):
        cost = render.span(sum(one["total_s"] for one in branch["repairs"]))
        yield "mended", f"{branch['mended']} landed as repaired; repairs have run for {cost}"
    if branch["runs_per_landing"] is not None:
        yield "runs per landing", f"{branch['runs_per_landing']:.2f} for each landed submission"
    if (minutes := branch["run_minutes_per_landing"]) is not None:
        yield "run-minutes", f"{minutes:.1f} for each landed submission, with runs that were cancelled"
    if branch["checks"]:
        yield "flakiest", ", ".join(branch["flakiest"]) or "no check has flaked"


def _row(check: Report) -> output.Line:
    flakes = (f"{check['flakes']} ({check['flake_rate']:.0%})", "yellow") if check["flakes"] else "0"
    times = render.span(check["typical_s"]), render.span(check["total_s"])
    return [(check["name"], "bold"), *times, str(check["runs"]), str(check["failures"]), flakes]


def _repair_row(repair: Report) -> output.Line:
    times = render.span(repair["typical_s"]), render.span(repair["total_s"])
    return [(repair["name"], "bold"), *times, *(str(repair[key]) for key in ("runs", "mended", "failed"))]


@click.command("stats", epilog="Example: sluicectl stats --to main --json")
@click.option("--to", "branch", metavar="BRANCH", help="Show only this branch.")
@moment_option("--since", "Count only from then")
@with_session
def command(session: Session, branch: str | None, since: float | None) -> None:
    """Show the time to land, throughput, failure rate, runs per landing, slow or flaky checks, repairs, conflicts."""
    output.show(session.ask("stats", branch=branch, since=since), _text, as_json=session.json)
