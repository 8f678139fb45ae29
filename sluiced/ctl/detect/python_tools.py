"""Installing a Python project with the tool that it uses. Each tool installs into `.venv` in the checkout.

Where there is a lock file, the install fails if that is stale, and never mends it.
"""

import re
import tomllib
from collections.abc import Iterator
from fnmatch import fnmatch
from typing import Any

from sluiced.ctl.detect.project import Install, Project

_ACTIVATE = ". .venv/bin/activate && "
_PIP_INSTALL = ".venv/bin/python -m pip install --no-compile"
_TEST_SETS = ("test", "tests", "testing", "dev")
_REQUIREMENTS = ("requirements-{}.txt", "requirements_{}.txt", "{}-requirements.txt", "requirements/{}.txt")
_LOCK_FILES = {"uv": "uv.lock", "poetry": "poetry.lock", "pdm": "pdm.lock", "pipenv": "Pipfile.lock"}
_PDM_BUILD_KEYS = {"build", "version"}  # Its build backend reads these, whichever tool installs.
# The names at the root that setuptools takes for the project's code.
_PACKAGE = re.compile(r"(?!(tests?|docs?|examples?|scripts|tools|utils?|bin|ci|benchmarks?|requirements)$)[^\W\d_]\w*")
_MODULE = re.compile(r"(?!(conftest|tests?|examples?|build|noxfile|tasks|fabfile|manage)$)[^\W\d_]\w*")
# Only what the project depends on is then installed. The path is relative, so that no other package's build finds it.
_WITHOUT_ITS_CODE = r"printf '[options]\npy_modules =\n' > .venv/no-code.cfg && DIST_EXTRA_CONFIG=.venv/no-code.cfg"


def tool_of(project: Project) -> str:
    """Going by the lock file, or else by whose settings the project has."""
    has_settings = {
        "poetry": pyproject(project, "tool", "poetry"),
        "uv": pyproject(project, "tool", "uv"),
        "pdm": pyproject(project, "tool", "pdm").keys() - _PDM_BUILD_KEYS,
        "pipenv": project.first("Pipfile"),
    }
    locked = [tool for tool, lock in _LOCK_FILES.items() if project.first(lock)]
    return next(iter([*locked, *(tool for tool, settings in has_settings.items() if settings)]), "pip")


def pyproject(project: Project, *keys: str) -> dict[str, Any]:
    return project.table("pyproject.toml", tomllib.loads, *keys)


def is_installed(project: Project, tool: str) -> bool:
    """Whether the tool installs the project's own code too, and not only what that depends on."""
    settings = pyproject(project, "tool", tool)
    match tool:
        case "uv":
            return bool(settings.get("package", "build-system" in pyproject(project)))
        case "poetry":
            return bool(settings.get("package-mode", True))
        case "pdm":
            return bool(settings.get("distribution", True))
        case "pip":
            return _is_a_package(project) and not _confuses_setuptools(project)
    return False


def _is_a_package(project: Project) -> bool:
    return bool({"project", "build-system"} & pyproject(project).keys() or project.first("setup.py"))


def _confuses_setuptools(project: Project) -> bool:
    """Whether setuptools is left to find the code, and would refuse since the root has several packages or modules."""
    backend = pyproject(project, "build-system").get("build-backend", "setuptools")
    is_told = {"packages", "py-modules", "package-dir"} & pyproject(project, "tool", "setuptools").keys()
    has_setup = project.first("setup.py") or "[options" in project.text("setup.cfg")
    if "setuptools" not in str(backend) or is_told or has_setup:
        return False
    folders = {path.partition("/")[0] for path in project.files if "/" in path}
    modules = {path.removesuffix(".py") for path in project.files if path.endswith(".py")}
    packages = list(filter(_PACKAGE.fullmatch, folders)) or list(filter(_MODULE.fullmatch, modules))
    return "src" not in folders and len(packages) > 1


def _pip(project: Project) -> Install:
    steps, wanted = ["python3 -m venv .venv"], ["pytest"]
    if _is_a_package(project):
        extra = _test_set(project, "project", "optional-dependencies")
        wanted.append(f"-e '.[{extra}]'" if extra else "-e .")
    if group := _test_set(project, "dependency-groups"):
        steps.append(f"{_PIP_INSTALL} 'pip>=25.1'")
        wanted.append(f"--group {group}")
    for_tests = project.first(*(pattern.format(name) for name in _TEST_SETS for pattern in _REQUIREMENTS))
    wanted += [f"-r {name}" for name in (project.first("requirements.txt"), for_tests) if name]
    pip = _PIP_INSTALL
    if _is_a_package(project) and _confuses_setuptools(project):
        pip = f"{_WITHOUT_ITS_CODE} {pip}"
    return Install(" && ".join([*steps, " ".join([pip, *wanted])]), ("~/.cache/pip",), enter=_ACTIVATE)


def _uv(project: Project) -> Install:
    setup = "uv sync --locked" if project.first("uv.lock") else "uv sync"
    if _has_members_apart(project):
        setup += " --all-packages"
    by_default = [pyproject(project, "dependency-groups").get("dev"), pyproject(project, "tool", "uv")]
    if "pytest" not in str(by_default):
        setup += _option("--group", _test_set(project, "dependency-groups"))
        setup += _option("--extra", _test_set(project, "project", "optional-dependencies"))
    if not _depends_on_pytest(project, "uv.lock"):
        setup += " && uv pip install pytest"
    return Install(setup, ("~/.cache/uv",), "ghcr.io/astral-sh/uv:python3.12-bookworm", "uv", _ACTIVATE)


def _poetry(project: Project) -> Install:
    # Its usual environment is outside the checkout, and would keep what an earlier candidate installed.
    setup = "POETRY_VIRTUALENVS_IN_PROJECT=true poetry install --no-interaction"
    group = _test_set(project, "tool", "poetry", "group") or _test_set(project, "dependency-groups")
    extra = _test_set(project, "project", "optional-dependencies") or _test_set(project, "tool", "poetry", "extras")
    setup += _option("--with", group) + _option("--extras", extra)
    if not _depends_on_pytest(project, "poetry.lock"):
        setup += f" && {_PIP_INSTALL} pytest"
    return Install(setup, ("~/.cache/pypoetry",), from_pip="poetry", enter=_ACTIVATE)


def _pdm(project: Project) -> Install:
    setup = "pdm install --check" if project.first("pdm.lock") else "pdm install"
    by_default = [pyproject(project, "dependency-groups"), pyproject(project, "tool", "pdm", "dev-dependencies")]
    if "pytest" not in str(by_default):
        setup += _option("--group", _test_set(project, "project", "optional-dependencies"))
    if not _depends_on_pytest(project, "pdm.lock"):
        setup += f" && .venv/bin/python -m ensurepip && {_PIP_INSTALL} pytest"
    return Install(setup, ("~/.cache/pdm",), from_pip="pdm", enter=_ACTIVATE)


def _pipenv(project: Project) -> Install:
    setup = "PIPENV_VENV_IN_PROJECT=1 pipenv install --dev" + (" --deploy" if project.first("Pipfile.lock") else "")
    if "pytest" not in project.text("Pipfile"):
        setup += f" && {_PIP_INSTALL} pytest"
    return Install(setup, ("~/.cache/pipenv",), from_pip="pipenv", enter=_ACTIVATE)


INSTALLERS = {"pip": _pip, "uv": _uv, "poetry": _poetry, "pdm": _pdm, "pipenv": _pipenv}


def _test_set(project: Project, *keys: str) -> str:
    """The group or extra in that table that the tests need: one that names pytest, or else one with a usual name."""
    offered = {name: "pytest" in str(listed) for name, listed in pyproject(project, *keys).items()}
    usual = [name for name in _TEST_SETS if name in offered]
    with_pytest = [name for name in (*usual, *offered) if offered[name] and re.fullmatch(r"\w[\w.-]*", name)]
    return next(iter([*with_pytest, *usual]), "")


def _option(flag: str, value: str) -> str:
    return f" {flag} {value}" if value else ""


def _depends_on_pytest(project: Project, lock_file: str) -> bool:
    if project.first(lock_file):
        return 'name = "pytest"' in project.text(lock_file)
    return bool(re.search(r"""["']pytest\b|^pytest\s*=""", project.text("pyproject.toml"), re.MULTILINE))


def _has_members_apart(project: Project) -> bool:
    """Whether a uv workspace has a member that its root does not depend on, which a plain sync would leave out."""
    root = pyproject(project)
    needed = [root.get("dependency-groups"), pyproject(project, "project").get("dependencies")]
    names = {_canonical(name) for name in re.findall(r"[\w.-]+", str(needed))}
    return "project" in root and any(_canonical(member) not in names for member in _members(project))


def _members(project: Project) -> Iterator[str]:
    patterns = pyproject(project, "tool", "uv", "workspace").get("members")
    for pattern in patterns if isinstance(patterns, list) else ():
        for path in project.files:
            if fnmatch(path, f"{str(pattern).removeprefix('./').rstrip('/')}/pyproject.toml"):
                yield str(project.table(path, tomllib.loads, "project").get("name"))


def _canonical(name: str) -> str:
    return re.sub(r"[-_.]+", "-", name).lower()
