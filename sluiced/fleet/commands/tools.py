"""`sluice-fleet tools`: who has which skill, hook and MCP server, from the tables of `CAPABILITIES.md`."""

import re
from collections.abc import Iterator, Sequence

import click

from sluice_core.base.limits import MAX_NAME_CHARS
from sluice_core.base.text import one_line
from sluice_core.model.reports import Report
from sluiced.fleet.commands.projects import problem_lines
from sluiced.fleet.context import Fleet, with_fleet
from sluiced.fleet.markdown import blocks
from sluiced.fleet.project import Project, Unreadable, read_inside
from sluiced.terminal import output, render

_CAPABILITIES = ".agents/CAPABILITIES.md"
_KINDS = {"skill": "skill", "skills": "skill", "hook": "hook", "hooks": "hook", "mcp": "mcp", "mcps": "mcp"}
_NAME_COLUMNS = ("skill", "script", "server", "name", "hook")


def tools(projects: Sequence[Project], name: str | None = None) -> Report:
    """A `name` matches in any case, and a script's with or without its extension."""
    owners: dict[tuple[str, str], list[str]] = {}
    problems = []
    for project in projects:
        try:
            found = set(_listed(read_inside(project.path, _CAPABILITIES)))
        except Unreadable as error:
            problems.append({"project": project.name, "problem": f"{_CAPABILITIES} {error}"})
            continue
        for kind, tool in found:
            if name is None or name.strip().casefold() in (tool.casefold(), tool.casefold().rsplit(".", 1)[0]):
                owners.setdefault((kind, tool), []).append(project.name)
    listed = [{"name": tool, "kind": kind, "projects": names} for (kind, tool), names in sorted(owners.items())]
    return {"tools": listed, "problems": problems}


def _listed(data: bytes) -> Iterator[tuple[str, str]]:
    """Each kind and name. The heading above a table gives the kind, and its header the column of names."""
    kind, level, column = "", 0, 0
    for block in blocks(data):
        cells = [one_line(text, MAX_NAME_CHARS).strip("`*") for text in block.texts]
        if block.kind == "heading":
            word = re.split(r"\W", cells[0].lower())[0]
            if not kind or block.level <= level or word in _KINDS:
                kind, level = _KINDS.get(word, ""), block.level
        elif block.kind == "header":
            titles = [cell.lower() for cell in cells]
            column = next((titles.index(title) for title in _NAME_COLUMNS if title in titles), 0)
        elif block.kind == "row" and kind and cells[column]:
            yield kind, cells[column]


def _text(report: Report) -> Iterator[output.Line]:
    rows: list[output.Line] = [[(tool["kind"], "dim"), (tool["name"], "bold")] for tool in report["tools"]]
    for listed_tool, row in zip(report["tools"], render.table(rows, indent=""), strict=True):
        yield [*row, ", ".join(listed_tool["projects"])]
    if not rows:
        yield ["No project has such a tool."]
    yield from problem_lines(f"{problem['project']}: {problem['problem']}" for problem in report["problems"])


@click.command("tools", epilog="Example: sluice-fleet tools context7")
@click.argument("name", required=False)
@with_fleet
def command(fleet: Fleet, name: str | None) -> None:
    """Show which projects have each skill, hook and MCP server, or only the one called NAME."""
    output.show(tools(fleet.projects, name), _text, as_json=fleet.json)
