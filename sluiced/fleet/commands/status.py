"""`sluice-fleet status`: how each project's merge queue is doing."""

from collections.abc import Iterator, Sequence

import click

from sluice_core.model.reports import Report, held_line
from sluiced.ctl.options import timeout_option
from sluiced.fleet.commands.projects import NONE_FOUND, problem_lines
from sluiced.fleet.context import Fleet, with_fleet
from sluiced.fleet.project import Project
from sluiced.fleet.queues import read_queues
from sluiced.terminal import output, render

MAX_QUEUE_READ_S = 20


def status(projects: Sequence[Project], timeout_s: float | None = None) -> Report:
    return {"projects": read_queues(projects, MAX_QUEUE_READ_S if timeout_s is None else timeout_s)}


def _summary(queue: Report) -> output.Span:
    if queue["queue"] is None:
        return ("unknown", "yellow")
    if not queue["queue"]:
        return (f"no queue: {queue['reason']}", "dim")
    if not queue["waiting"]:
        return "nothing waiting"
    return f"{queue['waiting']} waiting (oldest {render.age(queue['oldest_wait_s'])})"


def _text(report: Report) -> Iterator[output.Line]:
    queues = report["projects"]
    rows = render.table([[(queue["name"], "bold"), _summary(queue)] for queue in queues], indent="")
    for listed, row in zip(queues, rows, strict=True):
        yield row
        for branch in listed["branches"]:
            if held := branch["held"]:
                kind, colon, reason = held_line(held).partition(": ")
                yield ["  ", (f"{branch['name']} is {kind}{colon}", "red"), reason]
        yield from problem_lines(filter(None, [listed["problem"]]))
    if not queues:
        yield NONE_FOUND


@click.command("status", epilog="Example: sluice-fleet status --timeout 1m")
@timeout_option("Give up on remotes that have not answered after this long.", default=f"{MAX_QUEUE_READ_S}s")
@with_fleet
def command(fleet: Fleet, timeout_s: float | None) -> None:
    """Show how many submissions wait in each project's queue, for how long, and whether it is held."""
    output.show(status(fleet.projects, timeout_s), _text, as_json=fleet.json)
