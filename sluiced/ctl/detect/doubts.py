"""The signs of tests that the proposed checks may not run. `init` cannot be sure of them, so it says what it saw."""

import json
import re
import tomllib
from collections.abc import Collection, Iterator

from sluice_core.base.text import some
from sluiced.ctl.detect import makefile, python
from sluiced.ctl.detect.project import Project

_OTHER_TOOLS = re.compile(
    r"tox\.ini|noxfile\.py|manage\.py|[Jj]ustfile|Taskfile\.ya?ml|pom\.xml|build\.(gradle(\.kts)?|sbt|zig)|Gemfile"
    r"|composer\.json|mix\.exs|CMakeLists\.txt|meson\.build|Package\.swift|deno\.jsonc?|MODULE\.bazel|.*\.(sln|csproj)"
)
_MAKE_ARGUMENTS = re.compile(r"\bmake ([^;&|\n]*)")
_JS_TEST = re.compile(r".*\.(test|spec)\.[cm]?[jt]sx?")


def about(project: Project, languages: Collection[str]) -> Iterator[str]:
    """For a project that names no test command, and gets the usual one of these languages."""
    made = makefile.read(project)
    if made.unread:
        yield f"{made.name} includes {some(made.unread)}, which init cannot read; use any test target in that"
    if targets := sorted(target for target in made.targets if re.search(r"(\b|_)tests?(\b|_)", target)):
        yield f"no check runs make {some(targets)}; if that is how the project is tested, use it"
    if signs := sorted(path for path in project.own_files if _is_left_out(project, path, languages)):
        yield f"there may be tests that no check runs, going by {some(signs)}; add a check for each suite"


def about_make(project: Project, run: str) -> Iterator[str]:
    """For any command, whether `init` proposed it or was given it."""
    made = makefile.read(project)
    called = " ".join(_MAKE_ARGUMENTS.findall(run)).split()
    for target in filter(made.may_skip, called):
        yield (
            f"wherever a file or folder is called {target}, a plain make {target} may pass having run nothing; "
            f"add `.PHONY: {target}` to {made.name}"
        )


def _is_left_out(project: Project, path: str, languages: Collection[str]) -> bool:
    folder, _, name = path.rpartition("/")
    match name:
        case "go.mod":
            return bool(folder)  # `./...` stops at another module.
        case "Cargo.toml":
            return bool(folder) and "workspace" not in project.table("Cargo.toml", tomllib.loads)
        case "package.json":
            return bool(folder) and "test" in project.table(path, json.loads, "scripts")
        case _ if name in python.MANIFESTS or name == "tests.py":
            return "python" not in languages and (bool(folder) or name == "tests.py")
        case _ if _JS_TEST.fullmatch(name):
            return "node" not in languages
    return bool(_OTHER_TOOLS.fullmatch(name))
