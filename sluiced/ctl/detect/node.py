"""The check for a JavaScript project: its `test` script, under its own package manager."""

import json
import re
from typing import NamedTuple

from sluiced.ctl.detect.project import Install, Project, Proposal

_TEST_FILES = tuple(f"*.{kind}.{end}" for kind in ("test", "spec") for end in ("[jt]s", "[jt]sx", "[cm][jt]s"))
_JEST_FILES = (*_TEST_FILES, "**/__tests__/**/*.[jt]s", "**/__tests__/**/*.[jt]sx")


class _Manager(NamedTuple):
    command: str
    lock_files: tuple[str, ...]
    locked_install: str  # Fails if the lock file is stale.
    cache: str
    image: str = "node:22"


_MANAGERS = {
    "pnpm": _Manager("corepack pnpm", ("pnpm-lock.yaml",), "install --frozen-lockfile", "~/.local/share/pnpm"),
    "yarn": _Manager("corepack yarn", ("yarn.lock",), "install --frozen-lockfile", "~/.cache/yarn"),
    "bun": _Manager(
        "bun", ("bun.lock", "bun.lockb"), "install --frozen-lockfile", "~/.bun/install/cache", "oven/bun:1"
    ),
    "npm": _Manager("npm", ("package-lock.json", "npm-shrinkwrap.json"), "ci", "~/.npm"),
}
_YARN_2 = _MANAGERS["yarn"]._replace(locked_install="install --immutable", cache="~/.yarn/berry/cache")


def propose(project: Project) -> list[Proposal]:
    script = project.table("package.json", json.loads, "scripts").get("test")
    if not isinstance(script, str) or "no test specified" in script:
        return []
    manager = _manager(project)
    setup = f"{manager.command} {manager.locked_install if project.first(*manager.lock_files) else 'install'}"
    run = "bun run test" if manager.command == "bun" else f"{manager.command} test"  # `bun test` is its own runner.
    proposal = Proposal("node", "package.json", run, Install(setup, (manager.cache,), manager.image))
    return [_with_split_and_report(project, proposal, script.strip())]


def _manager(project: Project) -> _Manager:
    """The one that `packageManager` names, or else the one whose lock file is there."""
    named = str(project.table("package.json", json.loads).get("packageManager")).partition("@")[0]
    locked = (name for name, manager in _MANAGERS.items() if project.first(*manager.lock_files))
    name = named if named in _MANAGERS else next(locked, "npm")
    return _YARN_2 if name == "yarn" and "\n__metadata:" in project.text("yarn.lock") else _MANAGERS[name]


def _with_split_and_report(project: Project, proposal: Proposal, script: str) -> Proposal:
    """Only a script that is the runner alone is known to take files and reporters."""
    paths = (path for path in project.files if re.fullmatch(r"package\.json|(jest|vitest|vite)\.\w+\.\w+", path))
    settings = "\n".join(map(project.text, paths))
    # Reporters on the command line replace the project's own, one of which may be what fails a run.
    may_report = not re.search(r"\breporters\b", settings)
    run, report = f"{proposal.run} --" if proposal.run.startswith("npm") else proposal.run, ""
    if script in ("vitest", "vitest run"):
        if may_report:
            run, report = f"{run} --reporter=default --reporter=junit --outputFile=report.xml", "report.xml"
        run, split = f'{run} "$@"', _TEST_FILES
    elif script == "jest":
        if may_report and "jest-junit" in project.table("package.json", json.loads, "devDependencies"):
            # Without these, the report names no files, and leaves out one that fails at import.
            settings = "JEST_JUNIT_ADD_FILE_ATTRIBUTE=true JEST_JUNIT_REPORT_TEST_SUITE_ERRORS=true"
            run = f"{settings} {run} --reporters=default --reporters=jest-junit"
            report = "junit.xml"
        run, split = f'{run} ${{1+--runTestsByPath}} "$@"', _JEST_FILES
    else:
        return proposal
    # A few files alone would always fall short of a threshold on coverage.
    has_threshold = re.search(r"coverageThreshold|\bthresholds\b", settings)
    return proposal._replace(run=run, split=() if has_threshold else split, report=report)
