"""Durable changes to a directory that a group shares.

Whatever is made takes its parent's group and is writable by it, whatever the umask. That is done by hand, since
a hardened systemd unit may forbid the set-group-ID bit. Only one process at a time may place a given file.
"""

import os
from contextlib import suppress
from pathlib import Path


def make_directory(path: Path) -> None:
    """The parent must exist, so that a write never brings back a directory that was wiped."""
    if not path.is_dir():
        with suppress(FileExistsError):
            path.mkdir(mode=0o770)
            handle = os.open(path, os.O_RDONLY | os.O_DIRECTORY | os.O_NOFOLLOW)
            try:
                _share(handle, path, 0o770)
            finally:
                os.close(handle)
        sync(path.parent)


def place(path: Path, data: bytes) -> None:
    """Write, fsync and rename. The caller syncs the directory."""
    draft = path.with_name(f"{path.name}.new")
    draft.unlink(missing_ok=True)
    with draft.open("xb") as file:
        _share(file.fileno(), path, 0o660)
        file.write(data)
        file.flush()
        os.fsync(file.fileno())
    draft.replace(path)


def sync(directory: Path) -> None:
    handle = os.open(directory, os.O_RDONLY | os.O_DIRECTORY)
    try:
        os.fsync(handle)
    finally:
        os.close(handle)


def _share(handle: int, path: Path, mode: int) -> None:
    parent = path.parent.stat()
    with suppress(PermissionError):  # The owner need not be in the group.
        os.fchown(handle, parent.st_uid if os.geteuid() == 0 else -1, parent.st_gid)
    os.fchmod(handle, mode)
