"""`sluice-fleet memory`: every project's memory index as one view, which can be exported as a global index."""

import os
import re
from collections.abc import Iterator, Sequence
from pathlib import Path
from urllib.parse import quote

import click
from msgspec.structs import asdict

from sluice_core.model.reports import Report
from sluiced.fleet import homes
from sluiced.fleet.commands.projects import NONE_FOUND, problem_lines
from sluiced.fleet.context import Fleet, with_fleet
from sluiced.fleet.discover import is_project
from sluiced.fleet.memory_index import INDEX, read_facts
from sluiced.fleet.project import Project, Unreadable, read_inside, select
from sluiced.system.environment import absolute
from sluiced.system.errors import BadInput
from sluiced.terminal import output, render

_MARK = "<!-- Written by sluice-fleet memory --export, which will replace it. -->"


def memory(projects: Sequence[Project], wanted: str | None = None) -> Report:
    return {"projects": [_of(project) for project in (projects if wanted is None else select(projects, wanted))]}


def _of(project: Project) -> Report:
    facts, problems = read_facts(project)
    return {
        "name": project.name,
        "path": str(project.path),
        "tier": project.tier,
        "facts": [asdict(fact) for fact in facts],
        "problems": [*project.problems, *problems],
    }


def export(report: Report, directory: Path) -> Path:
    """Write the global index: never in a project, registered or not, and never over somebody's own file."""
    directory = Path(os.path.realpath(directory))
    if owner := next(filter(is_project, (directory, *directory.parents)), None):
        message = f"{directory} is in the project {owner}, and sluice-fleet never writes into a project"
        raise BadInput("export_into_project", message, "give --export a directory outside every project")
    if directory.exists() and not directory.is_dir():
        raise BadInput("usage", f"{directory} is not a directory", f"--export takes the directory to write {INDEX} in")
    path = directory / INDEX
    if os.path.lexists(path) and not _is_an_export(path):
        raise BadInput("export_exists", f"{path} was not written by sluice-fleet", "move it, or export elsewhere")
    directory.mkdir(parents=True, exist_ok=True)
    homes.replace_file(path, "".join(f"{line}\n" for line in _markdown(report)).encode(errors="replace"))
    return path


def _is_an_export(path: Path) -> bool:
    try:
        return _MARK.encode() in read_inside(path.parent, path, path.lstat().st_size).partition(b"\n")[0]
    except Unreadable:
        return False


def _markdown(report: Report) -> Iterator[str]:
    yield from (_MARK, "", "# Memory of all projects")
    for project in report["projects"]:
        if project["facts"] or project["problems"]:
            yield from ("", f"## {_link(project['name'], project['path'])}", "")
        for fact in project["facts"]:
            yield " — ".join(filter(None, [f"- {_link(fact['title'], fact['path'])}", _escaped(fact["summary"])]))
        yield from (f"- Problem: {_escaped(problem)}" for problem in project["problems"])


def _link(title: str, path: str | None) -> str:
    return f"[{_escaped(title)}]({quote(os.fsencode(path))})" if path else _escaped(title)


def _escaped(text: str) -> str:
    """A project's words cannot add a link or markup of their own."""
    return re.sub(r"[\\\[\]<]", r"\\\g<0>", " ".join(text.split()))


def _text(report: Report) -> Iterator[output.Line]:
    projects = report["projects"]
    if "exported" in report:
        facts = render.count(sum(len(project["facts"]) for project in projects), "fact")
        yield [f"Wrote {report['exported']}: {facts} from {render.count(len(projects), 'project')}"]
        yield from problem_lines(
            f"{project['name']}: {problem}" for project in projects for problem in project["problems"]
        )
        return
    for index, project in enumerate(projects):
        if index:
            yield []
        yield [(project["name"], "bold"), "  ", (project["path"], "dim")]
        for fact in project["facts"]:
            where = os.path.relpath(fact["path"], project["path"]) if fact["path"] else ""
            yield [f"  {fact['title']}", f": {fact['summary']}" if fact["summary"] else "", "  ", (where, "dim")]
        yield from problem_lines(project["problems"])
        if not project["facts"] and not project["problems"]:
            yield [("  no memory" if project["tier"] is None else "  no facts yet", "dim")]
    if not projects:
        yield NONE_FOUND


@click.command("memory", epilog="Example: sluice-fleet memory --export ~/notes/all-projects")
@click.option("--project", "wanted", metavar="P", help="Show only this project, by name or path.")
@click.option("--export", "directory", metavar="DIR", help=f"Write DIR/{INDEX}, which links back to each fact.")
@with_fleet
def command(fleet: Fleet, wanted: str | None, directory: str | None) -> None:
    """Show what the agents of every project have learned, from each one's memory index."""
    if directory == "":
        raise BadInput("usage", "--export is empty", "give a directory; . is this one")
    report = memory(fleet.projects, wanted)
    if directory is not None:
        report["exported"] = str(export(report, absolute(directory)))
    output.show(report, _text, as_json=fleet.json)
