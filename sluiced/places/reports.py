"""Collecting the JUnit reports that a command has left in its checkout."""

from collections.abc import Iterable, Iterator, Mapping
from contextlib import suppress
from fnmatch import fnmatchcase
from itertools import islice
from pathlib import Path, PurePosixPath

from sluice_core.base.limits import MIB

MAX_REPORT_FILES = 5_000
MAX_REPORT_BYTES = 64 * MIB

Names = tuple[str, ...]


def file_patterns(patterns: Iterable[str]) -> Iterator[Names]:
    """The globs of files that a check's `report` means. A folder, or `**` at the end, means all the XML below it."""
    for names in (PurePosixPath(pattern).parts for pattern in patterns):
        yield from [(*names, "*.xml")] if names[-1] == "**" else [names, (*names, "**", "*.xml")]


class Reports:
    def __init__(self, tree: Path, patterns: tuple[str, ...], mounts: Mapping[Names, Path] = {}) -> None:
        """`mounts` are the folders that the command sees in its checkout, and that the host keeps elsewhere."""
        self._folders = {names: folder.resolve() for names, folder in {(): tree, **mounts}.items()}
        self._patterns = list(file_patterns(patterns))
        self._stale: dict[Path, tuple[int, int]] = {}
        self._room = MAX_REPORT_BYTES
        self._has_missed = self._is_expecting = False
        self.is_cut = False  # Whether there was more than the limits allow.
        self.collected: list[bytes] = []

    @property
    def are_all(self) -> bool:
        """Whether every command left a report, and each was collected whole."""
        return not (self._has_missed or self._is_expecting or self.is_cut)

    def note_a_miss(self) -> None:
        """A report may be there, and could not be had."""
        self.is_cut = True

    def expect(self) -> None:
        """Before a command. What is there now was committed, cached, or written by an earlier command."""
        self._stale, self._is_expecting = dict(self._found()), True

    def collect(self) -> None:
        """After it, when none of its processes is left."""
        for path, stamp in dict(self._found()).items():
            if stamp != self._stale.get(path):
                self._is_expecting = False
                self._read(path)
        self._has_missed |= self._is_expecting

    def _read(self, path: Path) -> None:
        try:
            with path.open("rb") as file:
                self.collected.append(file.read(self._room))
                self._room -= len(self.collected[-1])
                self.is_cut |= bool(file.read(1))
        except OSError:
            self.note_a_miss()

    def _found(self) -> Iterator[tuple[Path, tuple[int, int]]]:
        """Only plain files of the checkout: a link could lead to one of the host's."""
        for path in (path for pattern in self._patterns for path in self._matches(pattern)):
            with suppress(OSError, RuntimeError):
                real = path.resolve()
                if real.is_file() and any(map(real.is_relative_to, self._folders.values())):
                    status = real.stat()
                    yield real, (status.st_ino, status.st_ctime_ns)

    def _matches(self, pattern: Names) -> list[Path]:
        globs = ((folder, rest) for names, folder in self._folders.items() for rest in set(_below(names, pattern)))
        paths = (path for folder, rest in globs for path in folder.glob("/".join(rest)))
        found: list[Path] = []
        try:
            found += islice(paths, MAX_REPORT_FILES + 1)
        except (OSError, ValueError, RuntimeError):
            self.note_a_miss()
        self.is_cut |= len(found) > MAX_REPORT_FILES
        return sorted(found[:MAX_REPORT_FILES])


def _below(folder: Names, pattern: Names) -> Iterator[Names]:
    """What is left of a pattern to match inside a folder, in each way that it can lead there."""
    if not pattern:
        return
    if not folder:
        yield pattern
    elif pattern[0] == "**":
        yield from (*_below(folder, pattern[1:]), *_below(folder[1:], pattern))
    elif fnmatchcase(folder[0], pattern[0]):
        yield from _below(folder[1:], pattern[1:])
