"""One repository's records, cards and logs on disk: a `VersionedDir` for each branch, and two for each host.

A backend keeps no state in memory, so any thread may use it. The server offers the same calls over HTTP.
"""

import secrets
from collections.abc import Mapping
from pathlib import Path
from typing import Protocol

import msgspec
from msgspec import Struct

from sluice_core.base.limits import MAX_ENVELOPE_BYTES
from sluice_core.model import codec
from sluice_core.model.cards import Card
from sluiced.git.protocol import Lost, Won, Written
from sluiced.records import logs
from sluiced.records.protocol import Stored, flat, parsed
from sluiced.records.versioned_dir import VersionedDir
from sluiced.system.durable import make_directory, place, sync
from sluiced.system.limits import MAX_COMMAND_TRIES, MAX_LOG_BYTES

_CARD, _INDEX = "card.json", "index.json"


class Carded(Struct, frozen=True):
    version: str
    card: Card


class Survey(Struct, frozen=True):
    records: dict[str, str]  # The current version of each branch's, by name.
    cards: dict[str, Carded]


class FileBackend(Protocol):
    def survey(self) -> Survey: ...

    def read(self, name: str) -> Stored | None: ...

    def write(self, name: str, version: str | None, files: Mapping[str, bytes | None]) -> Written: ...

    def write_card(self, card: Card, version: str | None) -> Written: ...

    def remove_card(self, host: str, version: str | None) -> Written: ...

    def write_log(self, host: str, run: str, log: bytes) -> Written: ...

    def read_log(self, host: str, run: str) -> bytes | None: ...

    def logged_runs(self, host: str) -> list[str]:
        """Oldest first."""


class DiskBackend:
    def __init__(self, directory: Path) -> None:
        self.directory = directory

    def markers(self) -> list[str]:
        """The directory's marker and, until the profile ref has that, the one that it replaces."""
        path = self.directory / "marker"
        if not path.is_file():
            return []
        with path.open("rb") as file:
            return file.read(MAX_ENVELOPE_BYTES).decode(errors="replace").split()

    def mark(self, *markers: str) -> None:
        self.directory.parent.parent.mkdir(mode=0o750, parents=True, exist_ok=True)
        make_directory(self.directory.parent)
        make_directory(self.directory)
        place(self.directory / "marker", "".join(f"{marker}\n" for marker in markers).encode())
        sync(self.directory)

    def marker(self) -> str:
        """Makes the directory and its marker, if they are not there."""
        if not self.markers():
            self.mark(secrets.token_hex(16))
        return self.markers()[0]

    def folder(self, name: str, kind: str = "branches") -> VersionedDir:
        return VersionedDir(self.directory / kind / flat(name))

    def survey(self) -> Survey:
        records = {name: version for name in self._listed("branches") if (version := self.folder(name).version())}
        cards = (self._card(name) for name in self._listed("hosts"))
        return Survey(records, {carded.card.host: carded for carded in cards if carded})

    def read(self, name: str) -> Stored | None:
        return self.folder(name).read()

    def write(self, name: str, version: str | None, files: Mapping[str, bytes | None]) -> Written:
        return self.folder(name).write(version, files)

    def write_card(self, card: Card, version: str | None) -> Written:
        folder = self.folder(card.host, "hosts")
        if version is None and (damaged := folder.version()) and not self._card(flat(card.host)):
            version = damaged
        return folder.write(version, {_CARD: msgspec.json.encode(card) + b"\n"})

    def remove_card(self, host: str, version: str | None) -> Written:
        written, kept = self.folder(host, "hosts").remove(version), self.folder(host, "logs")
        return kept.remove(kept.version()) if isinstance(written, Won) else written

    def write_log(self, host: str, run: str, log: bytes) -> Written:
        folder = self.folder(host, "logs")
        written: Written = Lost()
        for _ in range(MAX_COMMAND_TRIES):
            stored = folder.read()
            runs = logs.kept(before := _runs(stored), [run])
            files: dict[str, bytes | None] = {f"runs/{name}": None for name in before if name not in runs}
            files |= {logs.path(run): log[-MAX_LOG_BYTES:], _INDEX: msgspec.json.encode(runs)}
            if not isinstance(written := folder.write(stored.version if stored else None, files), Lost):
                break
        return written

    def read_log(self, host: str, run: str) -> bytes | None:
        stored = self.folder(host, "logs").read()
        return logs.find(stored.files, run) if stored else None

    def logged_runs(self, host: str) -> list[str]:
        return _runs(self.folder(host, "logs").read())

    def _listed(self, kind: str) -> list[str]:
        try:
            return sorted(path.name for path in (self.directory / kind).iterdir())
        except FileNotFoundError:
            return []

    def _card(self, name: str) -> Carded | None:
        if not (stored := self.folder(name, "hosts").read()):
            return None
        card = codec.decode_card(stored.files.get(_CARD, b""))
        return Carded(stored.version, card) if card and flat(card.host) == name else None


def _runs(stored: Stored | None) -> list[str]:
    return parsed(stored.files.get(_INDEX, b"") if stored else b"", list[str]) or []
