"""A group is one kind of file in one project, with a mark that changes whenever any of its files does.

Notes are the text files of the memory and the vault, hidden ones aside. Code is whatever else git tracks.

Every search marks every group, so the walk opens no file and does as little as it can for each. Which of them are
notes is worked out only for a project that has changed.
"""

import os
import stat
import time
from collections.abc import Iterable, Iterator
from operator import attrgetter
from pathlib import Path
from typing import Literal, NamedTuple
from zlib import crc32

from sluiced.fleet.project import Project, inside, is_settled

MAX_INDEXED_FILES = 200_000  # Of one kind, in one project.

Kind = Literal["memory", "vault", "graph", "code"]
Stamps = dict[str, int | None]  # By the path from the root. None: the file must be read to know.
_Folder = tuple[str, dict[str, tuple[int, ...]]]  # What comes before its names in a path, and the status of each.

_NOTES = (".md", ".txt", ".markdown", ".mdx", ".rst", ".org", ".adoc")
_status = attrgetter("st_mode", "st_ctime_ns", "st_mtime_ns", "st_size", "st_ino")  # No tool can set ctime back.


class FileGroup(NamedTuple):
    root: str
    kind: Kind
    mark: int
    empty: bool
    problems: list[str]


def survey(projects: Iterable[Project], *, code: bool) -> dict[Project, list[FileGroup]]:
    return {project: [group for group, _ in _walk(project, code)] for project in projects}


def stamped(project: Project, *, code: bool) -> Iterator[tuple[FileGroup, Stamps]]:
    """A project's groups as they are now, with a stamp for each file. No file is on two of them."""
    now, taken = time.time_ns(), set[str]()
    for group, folders in _walk(project, code):
        stamps: Stamps = {
            prefix + name: hash(status) if is_settled(status[1], now) else None
            for prefix, statuses in folders
            for name, status in statuses.items()
            if prefix + name not in taken and _belongs(group.kind, name, status[0])
        }
        taken.update(stamps)
        yield group, stamps


def _belongs(kind: Kind, name: str, mode: int) -> bool:
    if kind == "code":  # A link's stamp would stay the same while its target changed.
        return not stat.S_ISLNK(mode)
    return kind == "graph" or _is_note(name, mode)


def _is_note(name: str, mode: int) -> bool:
    """A pipe counts, and so does a link that leaves the project, so that the search says that it did not read them."""
    return name[0] != "." and (stat.S_ISLNK(mode) or (name.lower().endswith(_NOTES) and not stat.S_ISDIR(mode)))


def _walk(project: Project, code: bool) -> Iterator[tuple[FileGroup, list[_Folder]]]:
    root, mark = str(project.path), 0
    tops: dict[Kind, Path | None] = {"memory": project.memory, "vault": project.vault, "graph": project.graph}
    tops["code"] = project.path if code else None
    for kind, top in tops.items():
        if top is None:
            continue
        problems: list[str] = []
        if kind == "code":
            folders = [_folder(root, "", _tracked(top, problems), problems)]
        elif kind == "graph":
            folders = [_folder(root, "", [str(top).removeprefix(f"{root}/")], problems)]
        else:
            folders = list(_notes(project.path, top, problems))
        for prefix, statuses in folders:  # Each mark takes in the last, since an earlier group may claim a file.
            mark = hash((mark, crc32(os.fsencode("\0".join([prefix, *statuses]))), *statuses.values()))
        yield FileGroup(root, kind, mark, not any(statuses for _, statuses in folders), problems), folders


def _tracked(root: Path, problems: list[str]) -> list[str]:
    from sluiced.fleet.search.tracked import tracked

    paths = tracked(root)
    if paths is None:
        problems.append("its code is not searched: git cannot list its files")
    elif len(paths) > MAX_INDEXED_FILES:
        problems.append(f"only {MAX_INDEXED_FILES} files of its code are searched")
    return (paths or [])[:MAX_INDEXED_FILES]


def _notes(project: Path, top: Path, problems: list[str]) -> Iterator[_Folder]:
    root, left = str(project), MAX_INDEXED_FILES
    pending, seen = [f"{top}/".removeprefix(f"{root}/")], set()
    while pending:
        if (prefix := pending.pop()) in seen:
            continue
        seen.add(prefix)
        _, statuses = _folder(root, prefix, None, problems)
        if len(statuses) > left:
            problems.append(f"only {MAX_INDEXED_FILES} files below {top.relative_to(project)} are searched")
            yield prefix, dict(sorted(statuses.items())[:left])
            return
        left -= len(statuses)
        for name in [name for name, status in statuses.items() if not stat.S_ISREG(status[0]) and name[0] != "."]:
            if stat.S_ISDIR(statuses[name][0]):
                pending.append(f"{prefix}{name}/")
            elif stat.S_ISLNK(statuses[name][0]) and (real := inside(project, prefix + name)):
                del statuses[name]
                if os.path.isdir(real):  # noqa: PTH112 - pathlib raises for a name that is too long.
                    pending.append(f"{real}/".removeprefix(f"{root}/"))
                else:
                    yield _folder(root, f"{real.parent}/".removeprefix(f"{root}/"), [real.name], problems)
        yield prefix, statuses


def _folder(root: str, prefix: str, names: Iterable[str] | None, problems: list[str]) -> _Folder:
    """The files named, or else all that the directory holds. One that is not there is left out."""
    statuses = {}
    try:
        directory = os.open(f"{root}/{prefix}", os.O_RDONLY | os.O_DIRECTORY)
        try:
            for name in os.listdir(directory) if names is None else names:  # noqa: PTH208
                try:
                    statuses[name] = _status(os.lstat(name, dir_fd=directory))
                except (OSError, ValueError):
                    continue
        finally:
            os.close(directory)
    except (FileNotFoundError, NotADirectoryError, ValueError):
        pass
    except OSError as error:
        problems.append(f"{prefix[:200] or '.'} cannot be read: {error.strerror}")
    return prefix, statuses
