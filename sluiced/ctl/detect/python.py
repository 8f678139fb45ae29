"""The check for a Python project: pytest, under the project's own tool."""

import re

from sluice_core.base.patterns import matches
from sluiced.ctl.detect import python_tools
from sluiced.ctl.detect.project import Project, Proposal
from sluiced.terminal import output

MANIFESTS = ("pyproject.toml", "setup.py", "requirements.txt", "Pipfile")

_TEST_FILES = ("test_*.py", "*_test.py")
# In the order in which pytest looks for them.
_PYTEST_SETTINGS = ("pytest.toml", "pytest.ini", ".pytest.ini", "pyproject.toml", "tox.ini", "setup.cfg")
_PYTEST_SECTION = re.compile(r"^\[(tool[.:])?pytest\b", re.MULTILINE)
_PYTHON_FILES = re.compile(r"^[ \t]*python_files\s*[=:][ \t]*(\[[^]]*\]|.*(?:\n[ \t]+[^=\n]*$)*)", re.MULTILINE)


def with_tests(project: Project) -> list[Proposal]:
    """Settings for pytest show that there are tests, even where no file is named like one."""
    configured = [name for name in _PYTEST_SETTINGS if _PYTEST_SECTION.search(project.text(name))]
    tests, found_in = _test_files(project), project.first(*MANIFESTS)
    if not found_in:  # Those under a manifest of their own are another project's, and need its packages.
        parts = (path.rpartition("/") for path in project.files)
        others = tuple(f"{folder}/" for folder, _, name in parts if name in MANIFESTS)
        tests = [path for path in tests if not path.startswith(others)]
    if not (signs := [*configured, *tests]):
        return []
    if not found_in:
        output.warn(f"{signs[0]} is taken for pytest's, but no manifest says what it needs; see to that in `setup`")
    return [_pytest(project, found_in or signs[0])]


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
    settings, patterns = _settings(project), _test_patterns(project)
    report = "" if "no:junitxml" in settings else "report.xml"
    run = f'{enter}{pytest} -q{f" --junitxml={report}" if report else ""} "$@"'
    # A few files alone would always fall short of a threshold on coverage.
    split = () if re.search(r"fail.under", settings) else patterns
    return Proposal("python", found_in, run, install, split, report)


def _test_patterns(project: Project) -> tuple[str, ...]:
    """pytest's `python_files`. One with a folder in it may begin anywhere."""
    listed = _PYTHON_FILES.search(_settings(project))
    patterns = re.findall(r"[\w*?./-]*(?:\.py|\*)(?![\w*?./-])", listed[1]) if listed else []
    return tuple(f"**/{pattern}" if "/" in pattern else pattern for pattern in patterns) or _TEST_FILES


def _test_files(project: Project) -> list[str]:
    patterns = _test_patterns(project)
    return [path for path in project.own_files if path.endswith(".py") and matches(patterns, path)]


def _settings(project: Project) -> str:
    return "\n".join(map(project.text, (*_PYTEST_SETTINGS, ".coveragerc")))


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
