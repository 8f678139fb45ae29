"""Finished runs, kept on disk until the records have them, so that a restart repeats none."""

from contextlib import suppress
from pathlib import Path

import msgspec
from msgspec import Struct

from sluice_core.model.cards import Finished
from sluiced.system.files import put


class Entry(Struct, frozen=True):
    branch: str
    finished: Finished


class Journal:
    """A disk that is full or damaged costs only a repeated run, so its errors are passed over."""

    def __init__(self, directory: Path) -> None:
        self._directory = directory

    def load(self) -> dict[str, Entry]:
        entries = {}
        for path in sorted(self._directory.glob("*")):
            with suppress(OSError, ValueError, msgspec.DecodeError):
                entry = msgspec.json.decode(path.read_bytes(), type=Entry)
                if entry.finished.attempt.run == path.name:  # A kill may leave a draft, which no `remove` would find.
                    entries[path.name] = entry
            if path.name not in entries:
                self.remove(path.name)
        return entries

    def add(self, entry: Entry) -> None:
        with suppress(OSError):
            self._directory.mkdir(parents=True, exist_ok=True)
            put(self._directory / entry.finished.attempt.run, msgspec.json.encode(entry))

    def remove(self, run: str) -> None:
        with suppress(OSError):
            (self._directory / run).unlink()
