"""The runner's disk: whether it has room, and getting rid of what checks leave on it."""

import os
import secrets
import stat
import subprocess
import sys
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from sluice_core.base.limits import MIB
from sluice_core.base.text import one_line
from sluiced.places.sandbox import TICK_S, Deadline, Warn
from sluiced.system import files
from sluiced.system.limits import MIN_FREE_BYTES

_FULL_BYTES = MIB
_FULL_FILES = 16
_ENTER_NO_MOUNT = "--one-file-system" if sys.platform == "linux" else "-x"
_NO_SPACE = (b"no space left on device", b"enospc", b"disk is full")


def shortage(path: Path) -> str:
    """Why the disk that holds this path should be given no new run, or ""."""
    usage = os.statvfs(next(other for other in (path, *path.parents) if other.exists()))
    free = usage.f_bavail * usage.f_frsize
    if free < min(MIN_FREE_BYTES, usage.f_blocks * usage.f_frsize // 20):
        return f"the disk of {path} is nearly full ({free // MIB} MiB free)"
    if usage.f_files and usage.f_favail < _FULL_FILES:
        return f"the disk of {path} has run out of inodes"
    return ""


class Gauge:
    """Watches disks through a run, since a check that meets a full one often tidies up before it exits."""

    def __init__(self, *paths: Path) -> None:
        self.paths = list(paths)
        self._least_free = float("inf")
        self._read_at = 0.0

    def tick(self) -> None:
        if time.monotonic() - self._read_at >= TICK_S:
            self.read()

    def was_full(self, log: bytes) -> bool:
        """Words in the log count only if a disk was seen to be low, because a test may print anything."""
        complained = any(words in log.lower() for words in _NO_SPACE)
        return self._least_free < (MIN_FREE_BYTES if complained else _FULL_BYTES)

    def read(self) -> None:
        self._read_at = time.monotonic()
        for path in self.paths:
            with suppress(OSError):
                usage = os.statvfs(path)
                no_inodes = usage.f_files and usage.f_favail < _FULL_FILES
                if usage.f_blocks:
                    free = 0 if no_inodes else usage.f_bavail * usage.f_frsize
                    self._least_free = min(self._least_free, free)


def remove(path: Path) -> None:
    """Remove anything, read-only directories too. It follows no link and enters no mount."""
    try:
        found = path.lstat()
    except FileNotFoundError:
        return
    if not stat.S_ISDIR(found.st_mode):
        path.unlink()
        return
    if os.path.ismount(path):
        raise OSError(f"{path} is a mount point")
    # These two take any depth in their stride, where `shutil.rmtree` recurses and long paths overflow.
    remove = ["rm", "-rf", _ENTER_NO_MOUNT, "--", str(path)]
    if subprocess.run(remove, capture_output=True).returncode:
        subprocess.run(["chmod", "-R", "u+rwX", "--", str(path)], capture_output=True)
        if (ran := subprocess.run(remove, capture_output=True)).returncode:
            raise OSError(one_line(ran.stderr.decode(errors="replace"), 200))


@contextmanager
def locked(path: Path, deadline: Deadline) -> Iterator[None]:
    path.parent.mkdir(parents=True, exist_ok=True)
    with files.locked(path, pause=deadline.pause):
        yield


class Trash:
    """Where what cannot be removed is set aside, so that the next run need not wait for it."""

    def __init__(self, directory: Path, warn: Warn) -> None:
        self._directory, self._warn = directory, warn

    def discard(self, path: Path) -> None:
        try:
            remove(path)
        except OSError as error:
            self._directory.mkdir(parents=True, exist_ok=True)
            aside = path.rename(self._directory / secrets.token_hex(6))
            self._warn(f"could not clean up after a run ({error}); set aside as {aside}")

    def empty(self) -> None:
        for path in self._directory.glob("*"):
            try:
                remove(path)
            except OSError as error:
                self._warn(f"still cannot remove {path}: {error}")
