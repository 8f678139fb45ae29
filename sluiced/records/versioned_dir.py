"""One versioned set of files on disk. A kill at any point leaves the old version or the new.

`version` is a manifest that names files by their hashes, and renaming it into place is the commit. Writers hold
a lock on the directory, and readers hold none. The files at the top are read with the manifest, so the old ones
go at once. Those in folders are read on demand, so they outlast their version by MAX_RETIRED_S, and they are
listed in a file of their own, which an ordinary write leaves alone.
"""

import hashlib
import os
import secrets
import time
from collections.abc import Callable, Iterator, Mapping
from contextlib import suppress
from functools import cached_property
from pathlib import Path
from typing import Annotated

import msgspec
from msgspec import Struct

from sluiced.git.protocol import Lost, Refused, Unknown, Won, Written
from sluiced.records.protocol import Stored, parsed
from sluiced.system.durable import make_directory, place, sync
from sluiced.system.errors import Unreachable
from sluiced.system.files import locked

MAX_RECORDS_LOCK_S = 10
MAX_RETIRED_S = 600

Hash = Annotated[str, msgspec.Meta(pattern=r"\A[0-9a-f]{64}\Z")]


class Manifest(Struct, frozen=True):
    version: str  # Random, so that records begun again never repeat one.
    top: dict[str, Hash] = {}
    listing: Hash | None = None


def hash_of(data: bytes) -> str:
    return hashlib.sha256(data).hexdigest()


class Files(Mapping[str, bytes]):
    """The files of one version. `load` gives the bytes that have a hash, and raises if they are gone."""

    def __init__(self, top: Mapping[str, bytes], listing: str | None, load: Callable[[str], bytes]) -> None:
        self.top, self.listing, self._load = top, listing, load

    @cached_property
    def below(self) -> dict[str, str]:
        return msgspec.json.decode(self._load(self.listing), type=dict[str, Hash]) if self.listing else {}

    def __getitem__(self, path: str) -> bytes:
        return self._load(self.below[path]) if "/" in path else self.top[path]

    def __contains__(self, path: object) -> bool:
        return path in (self.below if "/" in str(path) else self.top)

    def __iter__(self) -> Iterator[str]:
        return iter(sorted((*self.top, *self.below)))

    def __len__(self) -> int:
        return len(self.top) + len(self.below)


class VersionedDir:
    """For any number of threads and processes."""

    def __init__(self, directory: Path) -> None:
        self._directory = directory
        self._top, self._below = directory / "top", directory / "below"

    def version(self) -> str | None:
        manifest = self._manifest()
        return manifest.version if manifest else None

    def read(self) -> Stored | None:
        while manifest := self._manifest():
            try:
                top = {path: (self._top / name).read_bytes() for path, name in manifest.top.items()}
            except FileNotFoundError:
                if self._manifest() != manifest:
                    continue
                top = {}  # Damage, which the reader reports of this branch alone.
            return Stored(manifest.version, Files(top, manifest.listing, self.load))
        return None

    def load(self, name: str) -> bytes:
        """A file that is gone must not read as one that never was: it may list ids that were admitted."""
        try:
            return (self._below / name).read_bytes()
        except FileNotFoundError:
            hint = f"run it again; if that lasts, move {self._directory} away and run sluicectl restore"
            raise Unreachable("stale", "a file of the records went while they were being read", hint) from None

    def write(self, version: str | None, files: Mapping[str, bytes | None]) -> Written:
        committing = False
        try:
            for directory in (self._directory.parent, self._directory, self._top, self._below):
                make_directory(directory)
            with locked(self._directory, MAX_RECORDS_LOCK_S, is_directory=True):
                old = self._manifest()
                if (old.version if old else None) != version:
                    return Lost()
                new = self._stage(old or Manifest(""), files)
                committing = True
                place(self._directory / "version", msgspec.json.encode(new) + b"\n")
                sync(self._directory)
                with suppress(OSError):  # The next write collects what this one could not.
                    self._collect(new, below=not old or old.listing != new.listing)
                return Won(new.version)
        except OSError as error:
            words = f"{self._directory}: {error.strerror or error}"
            return Unknown(words) if committing else Refused(words)

    def remove(self, version: str | None) -> Written:
        """The directory stays, since others may be waiting for its lock."""
        try:
            with locked(self._directory, MAX_RECORDS_LOCK_S, is_directory=True):
                if self.version() != version:
                    return Lost()
                (self._directory / "version").unlink(missing_ok=True)
                sync(self._directory)
                for path in (*self._top.glob("*"), *self._below.glob("*")):
                    path.unlink()
        except FileNotFoundError:
            pass
        except OSError as error:
            return Refused(f"{self._directory}: {error.strerror or error}")
        return Won("")

    def _manifest(self) -> Manifest | None:
        try:
            data = (self._directory / "version").read_bytes()
        except (FileNotFoundError, NotADirectoryError):
            return None
        return parsed(data, Manifest) or Manifest(hash_of(data))

    def _stage(self, old: Manifest, files: Mapping[str, bytes | None]) -> Manifest:
        """Make durable all that the next manifest names."""
        top = _put(self._top, old.top, {path: data for path, data in files.items() if "/" not in path})
        sync(self._top)
        listing = old.listing
        if changes := {path: data for path, data in files.items() if "/" in path}:
            before = Files({}, old.listing, self.load).below
            after = _put(self._below, before, changes)
            data = msgspec.json.encode(after, order="sorted")
            place(self._below / (listing := hash_of(data)), data)
            sync(self._below)
            for retired in {*before.values(), old.listing or listing} - {*after.values(), listing}:
                with suppress(FileNotFoundError):
                    os.utime(self._below / retired)
        return Manifest(secrets.token_hex(12), top, listing)

    def _collect(self, manifest: Manifest, *, below: bool) -> None:
        for path in self._top.iterdir():
            if path.name not in manifest.top.values():
                path.unlink()
        if below:
            named = {manifest.listing, *Files({}, manifest.listing, self.load).below.values()}
            for path in self._below.iterdir():
                if path.name not in named and time.time() - path.stat().st_mtime > MAX_RETIRED_S:
                    path.unlink()


def _put(directory: Path, names: Mapping[str, str], changes: Mapping[str, bytes | None]) -> dict[str, str]:
    kept = {path: name for path, name in names.items() if path not in changes}
    for path, data in changes.items():
        if data is not None:
            kept[path] = hash_of(data)
            place(directory / kept[path], data)
    return kept
