"""Finding projects: directories with a descriptor, and repositories with a queue, at or below some roots.

Hidden directories and those of dependencies are passed over. A link is followed only outside any project, and
a directory reached twice counts once. Whatever is wrong with one project becomes its problem, never an error.
"""

import os
from collections import Counter, deque
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path

from sluice_core.policy.model import POLICY_PATH
from sluiced.fleet import registry
from sluiced.fleet.declared import PATH_FIELDS, Declared, read_declared
from sluiced.fleet.project import DESCRIPTOR, Project, inside
from sluiced.system.errors import BadInput

MAX_ROOT_DEPTH = 5
MAX_SUBTREE_DEPTH = 2  # Below a project that was itself found below a root.
MAX_ROOT_DIRECTORIES = 100_000

_PASSED_OVER = frozenset({"node_modules", "__pycache__", "site-packages", "venv"})


def discover(roots: Sequence[str | Path] = ()) -> list[Project]:
    """The projects of `roots`, or with none those of the registry, in order of name."""
    paths: dict[str, None] = {}
    troubles: dict[str, str] = {}  # Of what is registered, where an error would hide all the rest.
    for entry in map(str, roots or registry.entries()):
        directories = expand(entry)
        if not directories and roots:
            raise BadInput("no_such_root", f"there is no directory {entry}", "give a project, or a directory of them")
        found = []
        for directory in directories:
            try:
                for path in _below(directory):
                    found.append(path)
            except BadInput as error:
                if roots:
                    raise
                troubles[directory] = f"{error.message}: {error.hint}"
        if not (found or roots or (is_glob(entry) and not os.path.lexists(entry))):
            lack = f"has no {DESCRIPTOR} or {POLICY_PATH}" if directories else "is not there"
            mend = "restore it, or run sluice-fleet remove with its path"
            troubles.setdefault(directories[0] if directories else entry, f"it is registered, but {lack}: {mend}")
        paths.update(dict.fromkeys(found))
    declared = {path: read_declared(Path(path)) if _is_described(path) else Declared() for path in paths}
    for path, trouble in troubles.items():
        said = declared.get(path, Declared())
        declared[path] = said._replace(problems=[*said.problems, trouble])
    projects = [_project(Path(path), said) for path, said in declared.items()]
    return sorted(_named_apart(projects), key=lambda project: project.name)


def is_glob(entry: str) -> bool:
    return bool(set(entry) & set("*?["))


def expand(entry: str) -> list[str]:
    """The real directories that a path or a glob names."""
    matches = [entry]
    if is_glob(entry) and not Path(entry).exists():
        import glob

        matches = sorted(glob.glob(entry, recursive=True))  # noqa: PTH207
    return [os.path.realpath(match) for match in matches if os.path.isdir(match)]  # noqa: PTH112


def is_project(directory: str | Path) -> bool:
    return _is_described(directory) or all(os.access(f"{directory}/{name}", os.F_OK) for name in (POLICY_PATH, ".git"))


def _is_described(directory: str | Path) -> bool:
    """One whose `.agents` is locked counts, so that it is listed with that problem."""
    agents = f"{directory}/.agents"
    if not os.access(agents, os.F_OK):
        return False
    if os.access(f"{directory}/{DESCRIPTOR}", os.F_OK, follow_symlinks=False):
        return True
    return Path(agents).is_dir() and not os.access(agents, os.X_OK)


def _below(root: str) -> Iterator[str]:
    pending, seen = deque([(root, MAX_ROOT_DEPTH, False)]), {root}
    while pending:
        directory, depth, in_project = pending.popleft()
        if is_project(directory):
            yield directory
            depth, in_project = depth if directory == root else MAX_SUBTREE_DEPTH, True
        for child in _children(directory, follow_links=not in_project) if depth else ():
            if child not in seen:
                seen.add(child)
                pending.append((child, depth - 1, in_project))
        if len(seen) > MAX_ROOT_DIRECTORIES:
            message = f"{root} holds more than {MAX_ROOT_DIRECTORIES} directories"
            raise BadInput("root_too_large", message, "name the projects more closely, as with a glob")


def _children(directory: str, *, follow_links: bool) -> Iterable[str]:
    try:
        with os.scandir(directory) as listing:
            entries = [child for child in listing if child.name[0] != "." and child.name not in _PASSED_OVER]
        children = [entry.path for entry in entries if entry.is_dir(follow_symlinks=False)]
        links = [entry.path for entry in entries if follow_links and entry.is_symlink()]
    except OSError:
        return ()
    return children + [os.path.realpath(link) for link in links if is_project(link)]


def _project(path: Path, declared: Declared) -> Project:
    problems = list(declared.problems)
    places: list[Path | None] = [None] * len(PATH_FIELDS)
    for index, written in enumerate(declared.paths):
        places[index] = None if written.startswith("~") else inside(path, written.replace("\\", "/"))
        if places[index] is None:
            problems.append(f"memory.{PATH_FIELDS[index]} leaves the project, so it is not read: {written[:200]}")
    memory, vault, graph = places
    # A graph is built later, so a sound project may lack one.
    for field, place in zip(PATH_FIELDS, (memory, vault), strict=False):
        if place and not os.path.isdir(place):  # noqa: PTH112 - pathlib raises for a name that is too long.
            problems.append(f"memory.{field} is not a directory: {str(place.relative_to(path))[:200]}")
    name = declared.name or path.name
    return Project(name, path, declared.tier, tuple(problems), memory, vault, graph, declared.rag_endpoint, name)


def _named_apart(projects: list[Project]) -> list[Project]:
    """Namesakes take as much of the end of their paths as tells them apart."""
    for length in range(1, max((len(project.path.parts) for project in projects), default=0) + 1):
        uses = Counter(project.name for project in projects)
        if len(uses) == len(projects):
            break
        projects = [
            project._replace(name=f"{project.declared_name}@{Path(*project.path.parts[-length:])}")
            if uses[project.name] > 1
            else project
            for project in projects
        ]
    return projects
