"""Plain files that others may be reading. Nothing here is synced: what must survive a power cut is `records/disk`'s."""

import os
from collections.abc import Iterator, Mapping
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
