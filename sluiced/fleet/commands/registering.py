"""`sluice-fleet add` and `remove`. A glob is kept as a glob, so it takes in projects made later."""

import glob
import os
from collections.abc import Iterator, Sequence
from pathlib import Path

import click

from sluice_core.model.reports import Report
from sluice_core.policy.model import POLICY_PATH
from sluiced.fleet import registry
from sluiced.fleet.commands import projects
from sluiced.fleet.context import Fleet, with_fleet
from sluiced.fleet.discover import discover, expand, is_glob
from sluiced.fleet.project import DESCRIPTOR, select
from sluiced.system.environment import absolute
from sluiced.system.errors import BadInput
from sluiced.terminal import output


def register(given: Sequence[str]) -> Report:
    """All are registered, or none."""
    entries = list(dict.fromkeys(map(_entry, given)))
    for entry in entries:
        if entry != entry.strip() or {"\n", "\r"} & set(entry):
            raise BadInput("usage", f"{entry!r} has a line break, or a space at its end", "rename it, or use a glob")
        if not discover([entry]):
            hint = "give a project or a directory of them; sluice-fleet bootstrap PATH makes a new one"
            raise BadInput(
                "no_project", f"there is no {DESCRIPTOR} at or below {entry}, nor a clone with {POLICY_PATH}", hint
            )
    registry.change(add=entries)
    return {"added": entries, **projects.describe(discover(entries))}


def unregister(given: Sequence[str]) -> Report:
    entries = list(dict.fromkeys(entry for written in given for entry in _registered(written)))
    registry.change(remove=entries)
    return {"removed": entries}


def _entry(given: str) -> str:
    if not given.strip():
        raise BadInput("usage", "the path is empty", "give a directory or a glob; . is this directory")
    path = absolute(given)
    if is_glob(given) and not path.exists():
        return os.path.normpath(absolute(given, Path(glob.escape(str(Path.cwd())))))
    return os.path.realpath(path)


def _registered(given: str) -> list[str]:
    """The entries that a path, a glob or a project's name means."""
    known, entry = registry.entries(), _entry(given)
    meant = {entry, given, *expand(entry)}
    if found := [written for written in known if written in meant or os.path.realpath(written) in meant]:
        return found
    try:
        paths = {project.path for project in select(discover(), given)}
    except BadInput:
        hint = f"it holds {', '.join(known)}" if known else "it is empty"
        raise BadInput("not_registered", f"{given} is not in the registry", hint) from None
    if len(paths) > 1:
        raise BadInput("ambiguous", f"several projects are called {given}", "give the path of the one to remove")
    if str(path := paths.pop()) in known:
        return [str(path)]
    holders = [
        written for written in known if expand(written) and any(found.path == path for found in discover([written]))
    ]
    message = f"{given} is registered by way of {', '.join(holders)}"
    raise BadInput("not_registered", message, "remove that, and add the projects to keep")


def added_text(report: Report) -> Iterator[output.Line]:
    yield from ([f"Registered {entry}"] for entry in report["added"])
    yield from projects.text(report)


def _removed_text(report: Report) -> Iterator[output.Line]:
    return ([f"Removed {entry} from the registry"] for entry in report["removed"])


@click.command("add", epilog="Example: sluice-fleet add ~/work/shop '~/work/mono/packages/*'")
@click.argument("given", metavar="PATH_OR_GLOB...", nargs=-1, required=True)
@with_fleet
def add(fleet: Fleet, given: Sequence[str]) -> None:
    """Register a project, a directory of projects, or a glob. Quote a glob, and it takes in later projects too."""
    output.show(register(given), added_text, as_json=fleet.json)


@click.command("remove", epilog="Example: sluice-fleet remove ~/work/shop")
@click.argument("given", metavar="PATH_GLOB_OR_NAME...", nargs=-1, required=True)
@with_fleet
def remove(fleet: Fleet, given: Sequence[str]) -> None:
    """Take something out of the registry. The projects themselves are not touched."""
    output.show(unregister(given), _removed_text, as_json=fleet.json)
