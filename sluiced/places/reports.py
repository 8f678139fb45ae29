"""Collecting the JUnit reports that a command has left in its checkout."""

from collections.abc import Iterator
from contextlib import suppress
from itertools import islice
from pathlib import Path

from sluice_core.base.limits import MIB

MAX_REPORT_FILES = 5_000
MAX_REPORT_BYTES = 64 * MIB


class Reports:
    def __init__(self, tree: Path, patterns: tuple[str, ...]) -> None:
        self._tree, self._patterns = tree.resolve(), patterns
        self._stale: dict[Path, tuple[int, int]] = {}
        self._room = MAX_REPORT_BYTES
        self.collected: list[bytes] = []

    def expect(self) -> None:
        """Before a command. What is there now was committed, cached, or written by an earlier command."""
        self._stale = dict(self._found())

    def collect(self) -> None:
        """After it, when none of its processes is left."""
        for path, stamp in self._found():
            if stamp != self._stale.get(path) and self._room > 0:
                with suppress(OSError), path.open("rb") as file:
                    self.collected.append(file.read(self._room))
                    self._room -= len(self.collected[-1])

    def _found(self) -> Iterator[tuple[Path, tuple[int, int]]]:
        """Only plain files of the checkout: a link could lead to one of the host's."""
        for pattern in self._patterns:
            with suppress(OSError, ValueError, RuntimeError):
                for path in sorted(islice(self._tree.glob(pattern), MAX_REPORT_FILES)):
                    if path.is_file() and path.resolve().is_relative_to(self._tree):
                        status = path.stat()
                        yield path, (status.st_ino, status.st_ctime_ns)
