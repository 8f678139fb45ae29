"""The index's file. It is a cache: whenever it is in doubt it is thrown away, and built again from the projects.

One search has it at a time. Each leaves the file's stamp in the lock, so a file that anything else has touched, or
that a killed search left half written, is known even where SQLite would notice nothing.
"""

import os
import sqlite3
from collections.abc import Callable, Iterator
from contextlib import closing, contextmanager
from pathlib import Path
from typing import NamedTuple, TypeVar

from sluiced.system.errors import BadInput
from sluiced.system.files import locked

MAX_INDEX_WAIT_S = 600

T = TypeVar("T")

_VERSION = 2  # Of the tables, and of how text is stored in them.
_TABLES = """
BEGIN;
CREATE TABLE shelves (
    id INTEGER PRIMARY KEY, root BLOB NOT NULL, kind TEXT NOT NULL, mark INTEGER, searched_day INTEGER NOT NULL,
    UNIQUE (root, kind)
);
CREATE TABLE files (
    id INTEGER PRIMARY KEY, shelf INTEGER NOT NULL REFERENCES shelves ON DELETE CASCADE, path BLOB NOT NULL,
    stamp INTEGER, digest BLOB, problem TEXT, UNIQUE (shelf, path)
);
CREATE INDEX unread_files ON files (shelf) WHERE problem IS NOT NULL;
CREATE TABLE entries (
    id INTEGER PRIMARY KEY, file INTEGER NOT NULL REFERENCES files ON DELETE CASCADE, shelf INTEGER NOT NULL,
    path BLOB NOT NULL, line INTEGER NOT NULL
);
CREATE INDEX entries_of_file ON entries (file);
CREATE VIRTUAL TABLE texts USING fts5 (body, parts, title, tokenize = 'porter unicode61 remove_diacritics 2');
CREATE TRIGGER forget_text AFTER DELETE ON entries BEGIN DELETE FROM texts WHERE rowid = old.id; END;
CREATE TABLE passages (
    entry INTEGER NOT NULL REFERENCES entries ON DELETE CASCADE, model TEXT NOT NULL, line INTEGER NOT NULL,
    snippet TEXT NOT NULL, vector BLOB NOT NULL
);
CREATE INDEX passages_of_entry ON passages (entry, model);
COMMIT;
"""
_DAMAGE = (sqlite3.SQLITE_CORRUPT, sqlite3.SQLITE_NOTADB, sqlite3.SQLITE_ERROR)


class Entry(NamedTuple):
    """What the index holds: a whole file, or one node of a graph."""

    path: str
    line: int  # Where the body starts.
    body: str
    title: str


def with_index(directory: Path, work: Callable[[sqlite3.Connection], T]) -> T:
    """The result of the work, which is done again on an empty index if this one proves damaged."""
    directory.mkdir(mode=0o700, parents=True, exist_ok=True)
    file = directory / "index.sqlite3"
    with _locked(directory / "index.lock") as lock:
        try:
            if os.pread(lock, 256, 0) == _seal(file) and file.exists():
                try:
                    return _attempt(file, work, anew=False)
                except sqlite3.DatabaseError as error:
                    # Text that no longer decodes is reported without a code.
                    if getattr(error, "sqlite_errorcode", sqlite3.SQLITE_CORRUPT) & 0xFF not in _DAMAGE:
                        raise
            return _attempt(file, work, anew=True)
        except sqlite3.OperationalError as error:
            raise BadInput("index", f"{file}: {error}", "check permissions and free space") from None
        finally:
            os.ftruncate(lock, os.pwrite(lock, _seal(file), 0))


def _attempt(file: Path, work: Callable[[sqlite3.Connection], T], *, anew: bool) -> T:
    if anew:
        file.with_name(f"{file.name}-journal").unlink(missing_ok=True)
        file.unlink(missing_ok=True)
        file.touch(0o600)
    with closing(sqlite3.connect(file)) as db:
        db.execute("PRAGMA foreign_keys = ON")
        if anew:
            db.executescript(_TABLES)
        with db:
            return work(db)


def _seal(file: Path) -> bytes:
    try:
        status = file.stat()
    except FileNotFoundError:
        return b"absent"
    return f"{_VERSION} {status.st_ino} {status.st_size} {status.st_ctime_ns}".encode()


@contextmanager
def _locked(path: Path) -> Iterator[int]:
    try:
        with locked(path, MAX_INDEX_WAIT_S) as lock:
            yield lock
    except TimeoutError:
        raise BadInput("busy", f"another search holds {path}", "let it finish, or end it") from None
