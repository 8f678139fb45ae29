"""The check for a Python project: pytest, under the project's own tool."""

import re
from fnmatch import fnmatch

from sluiced.ctl.detect import python_tools
from sluiced.ctl.detect.project import Project, Proposal
from sluiced.terminal import output

_TEST_FILES = ("test_*.py", "*_test.py")
_SETTINGS = ("pyproject.toml", "pytest.ini", "pytest.toml", "setup.cfg", "tox.ini", ".coveragerc")


def with_tests(project: Project) -> list[Proposal]:
    found_in = project.first("pyproject.toml", "setup.py", "requirements.txt", "Pipfile")
    return [_pytest(project, found_in)] if found_in and _test_files(project) else []


def without_tests(project: Project) -> list[Proposal]:
    """The check is the same, so it fails until pytest finds a test."""
    if not python_tools.pyproject(project):
        return []
    output.warn("found no test file, and pytest fails where it finds no test; commit a first one with the policy")
    return [_pytest(project, "pyproject.toml")]


def _pytest(project: Project, found_in: str) -> Proposal:
    tool = python_tools.tool_of(project)
    install = python_tools.INSTALLERS[tool](project)
    if tool == "pdm" and "test" in python_tools.pyproject(project, "tool", "pdm", "scripts"):
        return Proposal("python", found_in, "pdm run test", install)
    enter = {"pip": install.enter, "uv": "uv run --no-sync "}.get(tool, f"{tool} run ")
    pytest = "python -m pytest" if _needs_python_m(project, tool) else "pytest"
    run = f'{enter}{pytest} -q --junitxml=report.xml "$@"'
    # A few files alone would always fall short of a threshold on coverage.
    split = () if re.search(r"fail.under", _settings(project)) else _TEST_FILES
    return Proposal("python", found_in, run, install, split, "report.xml")


def _test_files(project: Project) -> list[str]:
    return [path for path in project.files if any(fnmatch(path.rpartition("/")[2], name) for name in _TEST_FILES)]


def _settings(project: Project) -> str:
    return "\n".join(map(project.text, _SETTINGS))


def _needs_python_m(project: Project, tool: str) -> bool:
    """Whether the tests import from the root, and only `python -m pytest` would put that on Python's path.

    Elsewhere that form is avoided, since it passes imports that plain `pytest` fails.
    """
    tests = [*_test_files(project), *(path for path in project.files if path.endswith("/conftest.py"))]
    code = "\n".join(map(project.text, tests))
    is_on_path = (
        python_tools.is_installed(project, tool)
        or project.first("conftest.py", *(f"{path.partition('/')[0]}/__init__.py" for path in tests))
        or any("/" not in path for path in tests)
        or "pythonpath" in _settings(project)
        or "sys.path" in code
    )
    at_root = {path.partition("/")[0].removesuffix(".py") for path in project.files if path.endswith(".py")}
    return not is_on_path and not at_root.isdisjoint(re.findall(r"^[ \t]*(?:from|import) (\w+)", code, re.MULTILINE))
