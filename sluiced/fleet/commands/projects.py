"""`sluice-fleet projects`: which projects there are, and what is wrong with any."""

from collections.abc import Iterable, Iterator

import click

from sluice_core.model.reports import Report
from sluiced.fleet.context import Fleet, with_fleet
from sluiced.fleet.memory_index import index_problems
from sluiced.fleet.project import Project
from sluiced.terminal import output, render

NONE_FOUND: output.Line = ["No projects found. Register some with sluice-fleet add PATH, or give --root DIR."]


def describe(projects: Iterable[Project]) -> Report:
    return {
        "projects": [
            {
                "name": project.name,
                "path": str(project.path),
                "tier": project.tier,
                "problems": [*project.problems, *index_problems(project)],
            }
            for project in projects
        ]
    }


def problem_lines(problems: Iterable[str]) -> list[output.Line]:
    return [["  ", ("problem: ", "red"), problem] for problem in problems]


def text(report: Report) -> Iterator[output.Line]:
    projects = report["projects"]
    rows: list[output.Line] = [
        [
            (project["name"], "bold"),
            "no memory" if project["tier"] is None else f"tier {project['tier']}",
            (project["path"], "dim"),
        ]
        for project in projects
    ]
    for listed, row in zip(projects, render.table(rows, indent=""), strict=True):
        yield row
        yield from problem_lines(listed["problems"])
    if not projects:
        yield NONE_FOUND


@click.command("projects", epilog="Example: sluice-fleet --root ~/work projects")
@with_fleet
def command(fleet: Fleet) -> None:
    """List the projects, with the tier of each one's memory and any problem in reading it."""
    output.show(describe(fleet.projects), text, as_json=fleet.json)
