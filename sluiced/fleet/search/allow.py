"""`sluice-fleet allow`: consent to one project's endpoint, as its descriptor now gives it."""

from collections.abc import Iterator
from pathlib import Path
from typing import Any

import click

from sluiced.fleet.context import Fleet, with_fleet
from sluiced.fleet.project import DESCRIPTOR, Project, select
from sluiced.fleet.search import allowed, endpoint
from sluiced.system.errors import BadInput, redact
from sluiced.terminal import output


@click.command("allow", epilog="Example: sluice-fleet allow billing")
@click.argument("name", metavar="PROJECT")
@click.option("--revoke", is_flag=True, help="Stop asking the project's endpoint.")
@with_fleet
def command(fleet: Fleet, name: str, revoke: bool) -> None:
    """Let searches ask a project's rag_endpoint, until it changes. A command then runs as you, in the project."""
    project = _one(fleet, name)
    if not revoke and not project.rag_endpoint:
        message = f"{project.name} has no endpoint"
        raise BadInput("no_endpoint", message, f"at tier 3, set memory.rag_endpoint in its {DESCRIPTOR}")
    if not revoke and not endpoint.parse(project.rag_endpoint, project.path):
        output.warn("the endpoint is neither a URL nor an installed command, so searches fall back")
    allowed.change(project.path, None if revoke else project.rag_endpoint)
    report = {"project": project.name, "path": str(project.path), "endpoint": redact(project.rag_endpoint)}
    output.show({**report, "allowed": not revoke}, _lines, as_json=fleet.json)


def _one(fleet: Fleet, name: str) -> Project:
    if "/" in name and str(path := Path(name).resolve()) in allowed.endpoints() and not (path / DESCRIPTOR).exists():
        return Project(path.name, path)  # It is gone, but what it was allowed can still be revoked.
    project, *others = select(fleet.projects, name)
    if others:
        names = ", ".join(other.name for other in (project, *others))
        raise BadInput("ambiguous_project", f"several projects are named {name!r}", f"choose one of {names}")
    return project


def _lines(report: dict[str, Any]) -> Iterator[output.Line]:
    if report["allowed"]:
        yield ["searches of ", (report["project"], "bold"), f" now ask: {report['endpoint']}"]
    else:
        yield ["searches of ", (report["project"], "bold"), " ask no endpoint"]
