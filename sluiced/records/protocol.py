"""What every profile of the records offers. A branch's records are named by `names.records_name(branch)`."""

import re
from collections.abc import Mapping, Sequence
from typing import Protocol, TypeVar

import msgspec
from msgspec import Struct

from sluice_core.base.limits import MAX_NAME_CHARS
from sluice_core.base.names import records_name
from sluice_core.model import codec
from sluice_core.model.cards import Card
from sluice_core.model.records import Records
from sluiced.git.protocol import Written
from sluiced.system.errors import Denied

T = TypeVar("T")

_PLAIN = re.compile(r"[\w-]+(\.[\w-]+)*(?<!\.lock)", re.ASCII)


class Stored(Struct, frozen=True):
    """One version of one branch's records. A file's bytes are loaded only when it is looked up."""

    version: str
    files: Mapping[str, bytes]


class Change(Struct, frozen=True):
    """What turns one version into the next."""

    files: Mapping[str, bytes | None]  # None removes a file. Files that are not named stay.
    carry: str | None = None  # An intent's commit, for a profile that can keep it with the records.
    # Submission refs to delete in the same push, by a profile that pushes. The caller sees to any left over.
    delete: Mapping[str, str] = {}
    cuts: bool = False  # No earlier version is to be kept, nor a commit that one carried.


class Store(Protocol):
    """Reads show the moment of the last `refresh`, and this store's own winning writes since."""

    def refresh(self) -> None:
        """Catch up. The remote has just been fetched. Refuses if that names another profile."""

    def names(self) -> Sequence[str]: ...

    def read(self, name: str) -> Stored | None: ...

    def write(self, name: str, version: str | None, change: Change) -> Written:
        """Write the version after `version`, or the first. Of two writes from one version, one wins."""

    def cards(self) -> Mapping[str, Card]:
        """The hosts' cards by name, less any that do not parse."""

    def write_card(self, card: Card) -> Written:
        """Replace a host's card, unless it has changed since it was read."""

    def remove_card(self, host: str) -> Written:
        """Forget a host and its logs."""

    def write_log(self, host: str, run: str, log: bytes) -> Written:
        """Keep a run's output, as `logs.kept` allows."""

    def offer_log(self, host: str, run: str, log: bytes) -> None:
        """Likewise, but it may wait for the next write, if it then costs no push of its own."""

    def read_log(self, host: str, run: str) -> bytes | None:
        """A run's log, or else its minor one."""


def flat(name: str) -> str:
    """A host's or run's name as one part of a ref or path: itself, if git allows that."""
    return name if len(name) <= MAX_NAME_CHARS and _PLAIN.fullmatch(name) else records_name(name)


def read_records(store: Store, name: str) -> Records | codec.Unreadable | None:
    stored = store.read(name)
    return codec.read(name, stored.files) if stored else None


def parsed(data: bytes, kind: type[T]) -> T | None:
    """Stored JSON, or None if it is not of this kind."""
    try:
        return msgspec.json.decode(data, type=kind)
    except (ValueError, msgspec.DecodeError, RecursionError):
        return None


def refused(message: str) -> Denied:
    return Denied("push_refused", message, "run sluicectl doctor with this user's credentials")
