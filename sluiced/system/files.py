"""Writing, locking and decoding plain files. Nothing here is synced to disk: for that, see `durable`."""

import fcntl
import json
import math
import os
import time
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path


def put(path: Path, data: bytes, mode: int | None = None) -> bool:
    """Make a file hold `data`, so that no reader ever sees part of it. False if it did already."""
    if path.is_file() and path.read_bytes() == data and mode in (None, path.stat().st_mode & 0o777):
        return False
    draft = path.with_name(f"{path.name}.{os.urandom(4).hex()}")
    try:
        draft.write_bytes(data)
        if mode is not None:
            draft.chmod(mode)
        draft.replace(path)
    finally:
        draft.unlink(missing_ok=True)
    return True


def read_at_most(path: Path, most_bytes: int) -> bytes:
    """Raises `ValueError`, in words for the user, if the file is larger or cannot be read."""
    try:
        with path.open("rb") as file:
            data = file.read(most_bytes + 1)
    except OSError as error:
        raise ValueError(f"cannot read {path}: {error.strerror}") from None
    if len(data) > most_bytes:
        raise ValueError(f"{path} is larger than {most_bytes} bytes")
    return data


class Folder(Mapping[str, bytes]):
    """The files below a directory, each read when it is looked up."""

    def __init__(self, directory: Path) -> None:
        self._directory = directory

    def __getitem__(self, path: str) -> bytes:
        try:
            return (self._directory / path).read_bytes()
        except OSError:
            raise KeyError(path) from None

    def __iter__(self) -> Iterator[str]:
        found = (path for path in sorted(self._directory.rglob("*")) if path.is_file())
        return (path.relative_to(self._directory).as_posix() for path in found)

    def __len__(self) -> int:
        return sum(1 for _ in self)


def try_lock(handle: int) -> bool:
    """Take the exclusive lock on an open file, if it is free. The kernel frees it when its holder dies."""
    try:
        fcntl.flock(handle, fcntl.LOCK_EX | fcntl.LOCK_NB)
    except BlockingIOError:
        return False
    return True


@contextmanager
def locked(
    path: Path,
    timeout_s: float = math.inf,
    pause: Callable[[], object] = lambda: time.sleep(0.002),
    *,
    is_directory: bool = False,
) -> Iterator[int]:
    """Hold the lock on a directory, or on a file that is made if need be. Raises `TimeoutError`."""
    handle = os.open(path, os.O_RDONLY | os.O_DIRECTORY if is_directory else os.O_RDWR | os.O_CREAT, 0o600)
    try:
        deadline = time.monotonic() + timeout_s
        while not try_lock(handle):
            if time.monotonic() >= deadline:
                raise TimeoutError(f"another process has held the lock for {timeout_s:g} s")
            pause()
        yield handle
    finally:
        os.close(handle)


def decode(data: bytes) -> str:
    """Text as an editor saved it: UTF-8 with or without a BOM, or UTF-16."""
    return data.decode(json.detect_encoding(data), "replace")
