"""The repairs that `init` proposes: those recipes of docs/repairs.md that fit the project.

They are written as comments. A repair changes what lands, and needs its tools on the hosts, so the team turns it on.
"""

import re
from collections.abc import Collection
from importlib.resources import files

from sluiced.ctl.detect import python_tools
from sluiced.ctl.detect.project import Project

_HEADING = """
# These repairs fit this project. Uncomment one, and what it can mend no longer goes back to its author.
# Each runs as a check does, so give it an `image` or `setup` if it needs one. sluice's docs/repairs.md explains them.
"""
_LINT = '[checks.lint]\nrun = "ruff check --select I && ruff format --check"\n'
# Not Django's or Alembic's, which name each other, and not those that are numbered by the time.
_MIGRATION = re.compile(r"((?:\w[\w.-]*/)*migrations)/\d{1,6}_[^/]*\.sql")
_FOLDER = re.compile(r"(?<!repairs\.)migrations")  # Where the recipe names it.


def recipes() -> dict[str, str]:
    """Each one's table, in the order in which they should run."""
    tables = files("sluiced.ctl.detect").joinpath("recipes.toml").read_text(encoding="utf-8").strip().split("\n\n")
    return {table.partition("]")[0].removeprefix("[repairs."): f"{table}\n" for table in tables}


def propose(project: Project, checks: Collection[str]) -> str:
    has_lock = project.first("uv.lock", "Cargo.lock")
    folders = [found[1] for found in map(_MIGRATION.fullmatch, project.own_files) if found]
    fits = {
        "additions": has_lock or any(path.startswith(("CHANGELOG", "CHANGES")) for path in project.files),
        "lock": has_lock,
        "go": project.first("go.sum"),
        "migrations": folders,
        "format": project.first("ruff.toml", ".ruff.toml") or python_tools.pyproject(project, "tool", "ruff"),
    }
    tables = recipes()
    if folders:
        tables["migrations"] = _FOLDER.sub(min(folders, key=len), tables["migrations"])
    if "lint" not in checks:
        tables["format"] += _LINT
    text = "".join(f"\n{table}" for name, table in tables.items() if fits[name])
    return text and _HEADING + re.sub(r"(?m)^(?=.)", "# ", text)
