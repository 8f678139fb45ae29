"""Making a slot's caches fit for a run, as `sluice_core.checks.reuse` decides, and keeping them under their size.

Beside each cache is a note of its latest use. A cache is emptied if its note is missing or damaged, or if a secret has
been replaced since.
"""

import math
import os
import time
from collections.abc import Callable, Iterator
from contextlib import suppress
from pathlib import Path

import msgspec
from msgspec import Struct
from msgspec.structs import replace

from sluice_core.base.limits import MIB
from sluice_core.checks import makefiles, reuse
from sluice_core.policy.model import Check
from sluiced.places import caches
from sluiced.places.sandbox import Deadline
from sluiced.system.files import put

MAX_CACHE_BYTES = 10_240 * MIB  # For each slot of each repository.

_FILE_CLOCK_LAG_S = 0.02  # The kernel dates files by a clock that moves in ticks.

Remove = Callable[[Path, str | None], None]  # Takes a cache, and the image that wrote into it.


class _Label(Struct, frozen=True, kw_only=True):
    """The part of a note that pruning reads."""

    image: str | None
    used_at: float
    size_bytes: int


class _Note(_Label, frozen=True, kw_only=True):
    use: reuse.Use
    given: str = ""  # The mark of the secrets that the run was given.


class CacheCare:
    """For one run, which holds the slot."""

    def __init__(self, directory: Path, check: Check, given: str, remove: Remove) -> None:
        self.directory, self._check, self._given, self._remove = directory, check, given, remove
        kept = [caches.kept_at(directory, check, cache) for cache in check.caches if caches.is_kept(check, cache)]
        self._shared = [cache for cache in check.caches if not caches.is_kept(check, cache)]
        self._last = {path: _read(path) for path in kept}
        self._notes: dict[Path, _Note] = {}

    def wait(self, deadline: Deadline) -> None:
        """Wait for the second after the caches' last use, so new files look newer even in whole-second mtimes."""
        for note in filter(None, self._last.values()):
            while time.time() < math.floor(note.used_at) + 1 + _FILE_CLOCK_LAG_S < time.time() + 2:
                deadline.pause()

    def prepare(self, tree: Path, entries: reuse.Entries) -> bool:
        """Empty the caches that cannot serve, and say whether every file of the checkout must be written again."""
        if not self._last:
            return self._follows_another_run()
        treatments = []
        build = build_of(self._check, tree, entries)
        for path, last in self._last.items():
            last_use = last.use if last and last.given == self._given else None
            use = reuse.next_use(last_use, self._check, entries, build, int(time.time() - _FILE_CLOCK_LAG_S))
            contents = ((name, found.st_ctime) for name, found in _contents(path))
            treatments.append(reuse.treatment(last_use, use, contents))
            if treatments[-1] == "empty":
                self._remove(path, self._check.image)
            size_bytes = last.size_bytes if last else 0
            self._notes[path] = _Note(
                image=self._check.image, used_at=time.time(), size_bytes=size_bytes, use=use, given=self._given
            )
            self.directory.mkdir(parents=True, exist_ok=True)
            _write(path, self._notes[path])
        return self._follows_another_run() or "rebuild" in treatments

    def finish(self, *, passed: bool, in_haste: bool) -> None:
        """Note how the run ended. Unless in haste, measure its caches and prune."""
        for path, note in self._notes.items():
            size_bytes = note.size_bytes if in_haste else sum(found.st_blocks * 512 for _, found in _contents(path))
            use = replace(note.use, passed=passed)
            _write(path, replace(note, used_at=time.time(), size_bytes=size_bytes, use=use))
        for path in map(self._shared_note, self._shared if passed else ()):
            path.parent.mkdir(parents=True, exist_ok=True)
            put(path, self.directory.name.encode())
        if self._notes and not in_haste:
            self._prune()

    def _follows_another_run(self) -> bool:
        """Whether a host cache outside the checkout, shared by all slots, may hold another slot's or a failed output.

        Its note names the slot that had it last, and is there only if that run passed.
        """
        notes = [self._shared_note(cache) for cache in self._shared]
        is_ours = all(note.exists() and note.read_text() == self.directory.name for note in notes)
        for note in notes:
            note.unlink(missing_ok=True)
        return not is_ours

    def _shared_note(self, cache: str) -> Path:
        """The folder is the host's own, so it is the same one whatever secrets a check is given."""
        return caches.kept_at(self.directory.parent, replace(self._check, secrets=()), cache).with_suffix(".slot")

    def _prune(self) -> None:
        """Keep the most recently used caches that fit."""
        labels = {}
        for note in self.directory.glob("*.json"):
            try:
                labels[note] = msgspec.json.decode(note.read_bytes(), type=_Label)
            except msgspec.DecodeError:
                labels[note] = _Label(image=None, used_at=0, size_bytes=MAX_CACHE_BYTES + 1)
        room = MAX_CACHE_BYTES
        for note, label in sorted(labels.items(), key=lambda item: -item[1].used_at):
            if label.size_bytes <= room:
                room -= label.size_bytes
            else:
                note.unlink()
                self._remove(note.with_suffix(""), label.image)


def build_of(check: Check, tree: Path, entries: reuse.Entries) -> makefiles.Build:
    """Read from a checkout that has just been written."""
    return makefiles.read(entries, f"{check.setup}\n{check.run}", lambda path: _text(tree / path))


def _read(cache: Path) -> _Note | None:
    try:
        note = msgspec.json.decode(cache.with_suffix(".json").read_bytes(), type=_Note)
    except (OSError, msgspec.DecodeError):
        return None
    # If the clock has been set back, what is cached would seem newer than any file.
    return note if note.used_at <= time.time() else None


def _write(cache: Path, note: _Note) -> None:
    cache.with_suffix(".json").write_bytes(msgspec.json.encode(note))


def _text(path: Path) -> str:
    """What git holds for a file: of a link, where it leads."""
    return str(path.readlink()) if path.is_symlink() else os.fsdecode(path.read_bytes())


def _contents(cache: Path) -> Iterator[tuple[str, os.stat_result]]:
    pending = [str(cache)]
    while pending:
        with suppress(OSError), os.scandir(pending.pop()) as entries:
            for entry in entries:
                yield entry.name, entry.stat(follow_symlinks=False)
                if entry.is_dir(follow_symlinks=False):
                    pending.append(entry.path)
