"""`sluice-fleet bootstrap`: have `project-init` scaffold a new directory, then register it."""

import os
import shutil
import subprocess
import sys
from collections.abc import Sequence
from pathlib import Path

import click

from sluice_core.model.reports import Report
from sluiced.fleet.commands.registering import added_text, register
from sluiced.fleet.context import Fleet, with_fleet
from sluiced.system.environment import absolute
from sluiced.system.errors import BadInput
from sluiced.terminal import output


def bootstrap(path: Path, arguments: Sequence[str], *, as_json: bool) -> Report:
    if path.exists() and (not path.is_dir() or any(other.name != ".git" for other in path.iterdir())):
        hint = "give a new directory; or run project-init there yourself, then sluice-fleet add"
        raise BadInput("not_empty", f"{path} already has something in it", hint)
    line = [_scaffolder(), str(path)]
    if "--non-interactive" in arguments or not sys.stdin.isatty():
        # Nobody can be asked. Of an option given twice the last counts, so the user's own win.
        line += ["--non-interactive", "--preset=obsidian-only", f"--name={path.name}", f"--description={path.name}"]
    code = subprocess.run([*line, *arguments], stdout=sys.stderr if as_json else None, check=False).returncode
    if code:
        message = f"project-init exited with status {code}, so nothing was registered"
        raise BadInput("scaffold_failed", message, "project-init --help lists its arguments")
    return register([str(path)])


def _scaffolder() -> str:
    places = os.pathsep.join([*os.get_exec_path(), str(Path(sys.executable).parent)])
    if found := shutil.which("project-init", path=places):
        return found
    raise BadInput("no_scaffolder", "project-init is not installed", "pip install project-init")


@click.command(
    "bootstrap",
    context_settings={"ignore_unknown_options": True},
    epilog="Example: sluice-fleet bootstrap ~/work/billing --language python --memory obsidian",
)
@click.argument("path")
@click.argument("arguments", metavar="[ARGS]...", nargs=-1, type=click.UNPROCESSED)
@with_fleet
def command(fleet: Fleet, path: str, arguments: Sequence[str]) -> None:
    """Run project-init on the new directory PATH, with ARGS, and register the result."""
    if path.startswith("-") or not path.strip():
        raise click.UsageError("PATH must come before project-init's arguments")
    report = bootstrap(Path(os.path.realpath(absolute(path))), arguments, as_json=fleet.json)
    output.show(report, added_text, as_json=fleet.json)
