"""A `Store` over a backend on disk or on a server. It caches the last `refresh`, and reads again only what changed.

It does not check the profile ref. `files` and `server` add that check, and `migrate` does without it.
"""

from collections.abc import Iterator, Mapping, Sequence

from sluice_core.model.cards import Card
from sluiced.git.protocol import Won, Written
from sluiced.records.file_backend import Carded, FileBackend, Survey
from sluiced.records.protocol import Change, Stored


class _Edited(Mapping[str, bytes]):
    """What a winning write made. Reading it back instead might give a later version."""

    def __init__(self, base: Mapping[str, bytes], changes: Mapping[str, bytes | None]) -> None:
        self._base: Mapping[str, bytes] = base._base if isinstance(base, _Edited) else base
        self.changes: Mapping[str, bytes | None] = {**(base.changes if isinstance(base, _Edited) else {}), **changes}
        if any("/" in path for path in changes):
            len(self._base)  # Loads the old listing now: the write has retired it, and this version may be kept long.

    def __getitem__(self, path: str) -> bytes:
        if (data := self.changes[path] if path in self.changes else self._base[path]) is None:
            raise KeyError(path)
        return data

    def __iter__(self) -> Iterator[str]:
        return (path for path in sorted({*self._base, *self.changes}) if self.changes.get(path, b"") is not None)

    def __len__(self) -> int:
        return sum(1 for _ in self)


class BackendStore:
    def __init__(self, backend: FileBackend) -> None:
        self._backend = backend
        self._records: dict[str, Stored] = {}
        self._cards: dict[str, Carded] = {}

    def refresh(self) -> None:
        self._take_in(self._backend.survey())

    def names(self) -> Sequence[str]:
        return sorted(self._records)

    def read(self, name: str) -> Stored | None:
        return self._records.get(name)

    def write(self, name: str, version: str | None, change: Change) -> Written:
        written = self._backend.write(name, version, change.files)
        if isinstance(written, Won):
            before = self._records.get(name)
            if version is None:
                self._records[name] = Stored(written.version, _Edited({}, change.files))
            elif before and before.version == version:
                self._records[name] = Stored(written.version, _Edited(before.files, change.files))
            elif stored := self._backend.read(name):
                self._records[name] = stored
        return written

    def cards(self) -> Mapping[str, Card]:
        return {host: carded.card for host, carded in self._cards.items()}

    def write_card(self, card: Card) -> Written:
        written = self._backend.write_card(card, self._card_version(card.host))
        if isinstance(written, Won):
            self._cards[card.host] = Carded(written.version, card)
        return written

    def remove_card(self, host: str) -> Written:
        written = self._backend.remove_card(host, self._card_version(host))
        if isinstance(written, Won):
            self._cards.pop(host, None)
        return written

    def write_log(self, host: str, run: str, log: bytes) -> Written:
        return self._backend.write_log(host, run, log)

    def offer_log(self, host: str, run: str, log: bytes) -> None:
        self.write_log(host, run, log)

    def read_log(self, host: str, run: str) -> bytes | None:
        return self._backend.read_log(host, run)

    def logged_runs(self, host: str) -> list[str]:
        return self._backend.logged_runs(host)

    def _take_in(self, survey: Survey) -> None:
        records = {}
        for name, version in survey.records.items():
            known = self._records.get(name)
            # Read again after a write to the archive, or a lone writer would keep every archive page in memory.
            if known and isinstance(known.files, _Edited) and any("/" in path for path in known.files.changes):
                known = None
            if stored := known if known and known.version == version else self._backend.read(name):
                records[name] = stored
        self._records, self._cards = records, dict(survey.cards)

    def _card_version(self, host: str) -> str | None:
        return self._cards[host].version if host in self._cards else None
