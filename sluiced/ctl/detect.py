"""The checks that `init` proposes, from the files at the root of a project.

A proposal works on the host and in an image of its language alike: all that needs the network is in `setup`.
Nothing is proposed that would fail on a sound project, and no build output is cached, since tools that go by
file times would take one candidate's for another's.
"""

import json
import re
import tomllib
from collections.abc import Callable, Sequence
from fnmatch import fnmatch
from pathlib import Path
from typing import Any, NamedTuple

from sluiced.system.limits import MAX_DESCRIPTOR_BYTES
from sluiced.terminal import output

_TEST_SETS = ("test", "tests", "testing", "dev")
_REQUIREMENTS = ("requirements-{}.txt", "requirements_{}.txt", "{}-requirements.txt", "requirements/{}.txt")
_PYTEST_SETTINGS = ("pyproject.toml", "pytest.ini", "pytest.toml", "setup.cfg", "tox.ini")
# With any of these, the runner's own choice of files may differ from the usual patterns, and a split would miss tests.
_CHOOSES_FILES = re.compile(
    r"python_files|norecursedirs|collect_ignore|pytest_collect|pytest_ignore_collect|--ignore|--doctest|--pyargs"
    r"|fail.under|testMatch|testRegex|coverageThreshold|thresholds|\b(include|projects|workspace)['\"]?\s*:"
)
_SCRIPT_TESTS = tuple(f"*.{kind}.{end}" for kind in ("test", "spec") for end in ("[jt]s", "[jt]sx", "[cm][jt]s"))


class Proposal(NamedTuple):
    name: str
    found_in: str  # The file that it was drawn from, if any.
    run: str
    setup: str = ""
    caches: tuple[str, ...] = ()
    likely_image: str = "python:3.12"  # Only offered, in a comment: the host is known to have the tools.
    split: tuple[str, ...] = ()
    report: str = ""


class Project(NamedTuple):
    root: Path
    files: Sequence[str]  # Those that a commit of everything would hold.

    def first(self, *names: str) -> str:
        return next((name for name in names if name in self.files and (self.root / name).is_file()), "")

    def text(self, name: str) -> str:
        return (self.root / name).read_text(encoding="utf-8-sig", errors="replace") if self.first(name) else ""

    def table(self, name: str, parse: Callable[[str], Any], *keys: str) -> dict[str, Any]:
        """A table in one of its files. One that is absent or malformed is empty."""
        try:
            found = parse(self.text(name))
        except (ValueError, RecursionError):
            return {}
        for key in keys:
            found = found.get(key) if isinstance(found, dict) else None
        return found if isinstance(found, dict) else {}


def _python(project: Project) -> list[Proposal]:
    found_in = project.first("pyproject.toml", "setup.py", "requirements.txt")
    names = (path.rpartition("/")[2] for path in project.files)
    has_tests = any(fnmatch(name, "test_*.py") or name.endswith("_test.py") for name in names)
    return [_pytest(project, found_in)] if found_in and has_tests else []


def _young_python(project: Project) -> list[Proposal]:
    """With no test in sight, the check shows that the project installs, and runs those that come."""
    if not project.table("pyproject.toml", tomllib.loads):
        return []
    return [_pytest(project, "pyproject.toml")]


def _pytest(project: Project, found_in: str) -> Proposal:
    def test_set(*keys: str) -> str:
        offered = project.table("pyproject.toml", tomllib.loads, *keys)
        return next((name for name in _TEST_SETS if name in offered), "")

    install, steps, wanted = ".venv/bin/python -m pip install --no-compile", ["python3 -m venv .venv"], ["pytest"]
    if {"project", "build-system"} & project.table("pyproject.toml", tomllib.loads).keys() or project.first("setup.py"):
        extra = test_set("project", "optional-dependencies")
        wanted.append(f"-e '.[{extra}]'" if extra else "-e .")
    if group := test_set("dependency-groups"):
        steps.append(f"{install} 'pip>=25.1'")
        wanted.append(f"--group {group}")
    for_tests = project.first(*(pattern.format(name) for name in _TEST_SETS for pattern in _REQUIREMENTS))
    wanted += [f"-r {name}" for name in (project.first("requirements.txt"), for_tests) if name]
    setup = " && ".join([*steps, " ".join([install, *wanted])])
    run = '. .venv/bin/activate && python -m pytest -q --junitxml=report.xml "$@" || test $? = 5  # 5: no test there'
    proposal = Proposal("python", found_in, run, setup, ("~/.cache/pip",))
    return proposal._replace(split=_pytest_files(project), report="report.xml")


def _pytest_files(project: Project) -> tuple[str, ...]:
    settings = [*_PYTEST_SETTINGS, *(path for path in project.files if path.endswith("conftest.py"))]
    text = "\n".join(map(project.text, settings))
    options = project.table("pyproject.toml", tomllib.loads, "tool", "pytest", "ini_options")
    folders = options.get("testpaths", [])
    folders = folders.split() if isinstance(folders, str) else folders
    is_plain = isinstance(folders, list) and all((project.root / str(folder)).is_dir() for folder in folders)
    if _CHOOSES_FILES.search(text) or not is_plain or ("testpaths" in text and not folders):
        return ()
    starts = [f"{str(folder).strip('/')}/**/" for folder in folders] or [""]
    return tuple(start + name for start in starts for name in ("test_*.py", "*_test.py"))


def _node(project: Project) -> list[Proposal]:
    script = project.table("package.json", json.loads, "scripts").get("test")
    if not isinstance(script, str) or "no test specified" in script:
        return []
    setup, run, cache = "npm install", "npm test", "~/.npm"
    if project.first("pnpm-lock.yaml"):
        setup, run, cache = "corepack pnpm install --frozen-lockfile", "corepack pnpm test", "~/.local/share/pnpm"
    elif project.first("yarn.lock"):
        setup, run, cache = "corepack yarn install --frozen-lockfile", "corepack yarn test", "~/.cache/yarn"
    elif project.first("package-lock.json", "npm-shrinkwrap.json"):
        setup = "npm ci"
    return [_with_script_tests(project, Proposal("node", "package.json", run, setup, (cache,), "node:22"), script)]


def _with_script_tests(project: Project, proposal: Proposal, script: str) -> Proposal:
    settings = (path for path in project.files if re.fullmatch(r"package\.json|(jest|vitest|vite)\.\w+\.\w+", path))
    is_usual = not _CHOOSES_FILES.search("\n".join(map(project.text, settings)))
    run = f"{proposal.run}{' --' * proposal.run.startswith('npm')} --passWithNoTests"
    if script.strip() in ("vitest", "vitest run"):
        run += ' --reporter=default --reporter=junit --outputFile=report.xml "$@"'
        return proposal._replace(run=run, split=_SCRIPT_TESTS * is_usual, report="report.xml")
    if script.strip() != "jest":
        return proposal
    has_junit = "jest-junit" in project.table("package.json", json.loads, "devDependencies")
    run = f"JEST_JUNIT_ADD_FILE_ATTRIBUTE=true {run} --reporters=default --reporters=jest-junit" if has_junit else run
    split = (*_SCRIPT_TESTS, "**/__tests__/**/*.[jt]s", "**/__tests__/**/*.[jt]sx") * is_usual
    run += ' --runTestsByPath "$@"' * is_usual
    return proposal._replace(run=run, split=split, report="junit.xml" * has_junit)


def _rust(project: Project) -> list[Proposal]:
    proposal = Proposal("rust", "Cargo.toml", "cargo test --workspace --offline", "cargo fetch", (), "rust:1")
    return [proposal] if project.first("Cargo.toml") else []


def _go(project: Project) -> list[Proposal]:
    proposal = Proposal("go", "go.mod", "go test ./...", "go mod download", ("~/.cache/go-build",), "golang:1")
    return [proposal] if project.first("go.mod") else []


def _languages(project: Project) -> list[Proposal]:
    return [proposal for language in (_python, _node, _rust, _go) for proposal in language(project)]


def _make(project: Project) -> list[Proposal]:
    name = project.first("GNUmakefile", "makefile", "Makefile")
    rules = re.findall(r"^([^\s:=#][^:=#\n]*)::?(?![:=])", project.text(name), re.MULTILINE)
    targets = " ".join(rules).split()
    target = next((name for name in ("test", "tests", "check") if name in targets), "")
    return [Proposal("make", name, f"make {target}", likely_image="gcc:14")] if target else []


def _declared(project: Project) -> list[Proposal]:
    """The commands that a project's descriptor names."""
    name = ".agents/config.yaml"
    path = project.root / name
    if not path.is_file() or not path.resolve().is_relative_to(project.root.resolve()):
        return []
    from sluiced.system import descriptor  # It imports PyYAML, which few projects need.

    try:
        with path.open("rb") as file:
            document = descriptor.parse(file.read(MAX_DESCRIPTOR_BYTES + 1))
    except descriptor.BadDescriptor as error:
        output.warn(f"{name} {error}, so no check is drawn from it")
        return []
    proposals = []
    for check, field in (("tests", "test_command"), ("lint", "lint_command")):
        if run := descriptor.text_at(document, "tooling", field):
            setup = "uv sync" if run.startswith("uv run ") and project.first("pyproject.toml") else ""
            proposals.append(Proposal(check, name, run, setup))
    return proposals


# The first that proposes anything is followed, since later ones would mostly run the same tests again.
PROPOSERS: list[Callable[[Project], list[Proposal]]] = [_languages, _make, _young_python]


def propose(project: Project) -> list[Proposal]:
    """What the project declares comes first. Its tests are guessed at only if it names none."""
    declared = _declared(project)
    if any(proposal.name == "tests" for proposal in declared):
        return declared
    found = next(filter(None, (proposer(project) for proposer in PROPOSERS)), [])
    return ([found[0]._replace(name="tests")] if len(found) == 1 else found) + declared
