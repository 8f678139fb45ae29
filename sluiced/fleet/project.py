"""A project, and the only way to read a file in one.

A path or link that leaves the project is not followed, only regular files are opened, and a read is bounded.
"""

import os
import stat
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

from sluice_core.base.limits import MIB
from sluiced.system.errors import BadInput

MAX_PROJECT_FILE_BYTES = 4 * MIB

DESCRIPTOR = ".agents/config.yaml"
_FINE_TICK_NS, _COARSE_TICK_NS, _SECOND_NS = 50_000_000, 2_000_000_000, 1_000_000_000


class Project(NamedTuple):
    name: str  # Unique in one view: projects that declare the same name each get `@` and their directory.
    path: Path  # Absolute, with no link in it. This is the project's identity.
    tier: int | None = None
    problems: tuple[str, ...] = ()
    # Each is set only if the tier has it, and then lies inside `path` with its links resolved. It may not exist.
    memory: Path | None = None
    vault: Path | None = None
    graph: Path | None = None
    rag_endpoint: str = ""
    declared_name: str = ""


class Unreadable(OSError):
    """A file that is not read, or not understood. The message follows the file's name."""


def inside(root: Path, path: str | Path) -> Path | None:
    """`path`, taken from the project's `root`, with its links resolved; or None if it leaves the project."""
    top, given = str(root), str(path)
    if "\0" in given:
        return None
    below = given.removeprefix(f"{top}/")
    if _is_plain(top, below):
        return root / below
    real = Path(os.path.realpath(root / given))
    return real if real.is_relative_to(root) else None


def read_inside(root: Path, path: str | Path, limit: int = MAX_PROJECT_FILE_BYTES) -> bytes:
    """The bytes of a file in the project at `root`. Raises `Unreadable`, whatever the cause."""
    real = inside(root, path)
    if real is None:
        raise Unreadable("leaves the project")
    try:
        if not stat.S_ISREG(real.lstat().st_mode):  # Merely opening a device may act on it.
            raise Unreadable("is not a regular file")
        with os.fdopen(os.open(real, os.O_RDONLY | os.O_NOFOLLOW | os.O_NONBLOCK), "rb") as file:
            size = os.fstat(file.fileno()).st_size
            if size > limit:
                raise Unreadable(f"is larger than {limit} bytes")
            return file.read(size) or b""
    except Unreadable:
        raise
    except (FileNotFoundError, UnicodeEncodeError):  # No file has a name that the locale cannot spell.
        raise Unreadable("is missing") from None
    except OSError as error:
        raise Unreadable(f"cannot be read: {error.strerror}") from None


def is_settled(changed_ns: int, now_ns: int) -> bool:
    """A file changed within one tick of its file system's clock may change again, and keep its times."""
    return now_ns - changed_ns >= (_FINE_TICK_NS if changed_ns % _SECOND_NS else _COARSE_TICK_NS)


def select(projects: Sequence[Project], wanted: str) -> list[Project]:
    """The projects that a user means by a name or a path. A name that several declare means them all."""
    if named := [project for project in projects if wanted in (project.name, project.declared_name)]:
        return named
    path = Path(os.path.realpath(wanted))
    if found := [project for project in projects if project.path == path]:
        return found
    raise BadInput("unknown_project", f"there is no project {wanted!r}", "sluice-fleet projects lists them")


def _is_plain(top: str, below: str) -> bool:
    """No step goes up or through a link. This is several times cheaper than resolving the whole path."""
    for part in below.split("/"):
        top = f"{top}/{part}"
        if part in ("", "..") or os.path.islink(top):  # noqa: PTH114
            return False
    return True
