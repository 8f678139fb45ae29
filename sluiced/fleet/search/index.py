"""Bringing the index up to date with some shelves, and ranking what is on them.

A shelf whose mark is as it was costs one comparison. In any other, only files with a new stamp are read, and only
those with new content are indexed again. Shelves outside this search are kept for the next that wants them, until
their project is gone or they have long gone unsearched.
"""

import os
import sqlite3
import time
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any

from sluice_core.base.limits import MIB
from sluiced.fleet.discover import is_project
from sluiced.fleet.project import Project, Unreadable, read_inside
from sluiced.fleet.search import words
from sluiced.fleet.search.database import Entry
from sluiced.fleet.search.file_groups import FileGroup, Stamps, stamped
from sluiced.fleet.search.hit import Hit
from sluiced.system.files import decode

MAX_INDEXED_FILE_BYTES = 4 * MIB
MAX_GRAPH_BYTES = 128 * MIB
MAX_UNSEARCHED_DAYS = 30

_DAY_S = 86_400


def refresh(db: sqlite3.Connection, surveyed: Mapping[Project, Sequence[FileGroup]]) -> dict[int, FileGroup]:
    """The shelves by their numbers in the index."""
    today = int(time.time() // _DAY_S)
    rows = db.execute("SELECT root, kind, id, mark, searched_day FROM shelves")
    known = {(os.fsdecode(root), kind): rest for root, kind, *rest in rows}
    numbered = {}
    for project, groups in surveyed.items():
        numbers, stale = {}, set()
        for group in groups:
            number, mark, day = known.pop((group.root, group.kind), None) or _new_shelf(db, group)
            numbered[number], numbers[group.kind] = group, number
            if mark != group.mark:
                stale.add(group.kind)
            if day != today:
                db.execute("UPDATE shelves SET searched_day = ? WHERE id = ?", (today, number))
        for group, stamps in stamped(project, code="code" in stale) if stale else ():
            if group.kind in stale:
                _refresh_shelf(db, numbers[group.kind], group, stamps)
    for (root, _), (number, _, day) in known.items():
        if today - day > MAX_UNSEARCHED_DAYS or not is_project(root):
            db.execute("DELETE FROM shelves WHERE id = ?", (number,))
    db.commit()
    return numbered


def _new_shelf(db: sqlite3.Connection, group: FileGroup) -> list[Any]:
    row = (os.fsencode(group.root), group.kind)
    return [db.execute("INSERT INTO shelves VALUES (NULL, ?, ?, NULL, 0)", row).lastrowid, None, 0]


def _refresh_shelf(db: sqlite3.Connection, number: int, group: FileGroup, stamps: Stamps) -> None:
    from hashlib import blake2b  # It loads OpenSSL, which a search that reads nothing is spared.

    rows = db.execute("SELECT path, id, stamp, digest FROM files WHERE shelf = ?", (number,))
    known = {os.fsdecode(path): rest for path, *rest in rows}
    for path, stamp in stamps.items():
        file, old_stamp, old_digest = known.pop(path, (None, None, None))
        if stamp is not None and stamp == old_stamp:
            continue
        entries, digest, problem = [], None, None
        try:
            limit = MAX_GRAPH_BYTES if group.kind == "graph" else MAX_INDEXED_FILE_BYTES
            data = read_inside(Path(group.root), path, limit)
            digest = blake2b(data, digest_size=16).digest()
            if digest == old_digest:
                db.execute("UPDATE files SET stamp = ? WHERE id = ?", (stamp, file))
                continue
            entries = _entries(group, path, data)
        except Unreadable as error:
            problem = str(error)
        db.execute("DELETE FROM files WHERE id = ?", (file,))
        row = (number, os.fsencode(path), stamp, digest, problem)
        file = db.execute("INSERT INTO files VALUES (NULL, ?, ?, ?, ?, ?)", row).lastrowid
        for entry in entries:
            _add(db, file, number, entry)
    db.executemany("DELETE FROM files WHERE id = ?", [(file,) for file, _, _ in known.values()])
    db.execute("UPDATE shelves SET mark = ? WHERE id = ?", (None if None in stamps.values() else group.mark, number))


def _entries(group: FileGroup, path: str, data: bytes) -> list[Entry]:
    text = decode(data)
    if group.kind == "graph":
        from sluiced.fleet.search import graph

        return graph.entries(Path(group.root), path, text)
    if "\0" in text:
        return []
    return [Entry(path, 1, text if "\n" in text else text.replace("\r", "\n"), Path(path).stem)]


def _add(db: sqlite3.Connection, file: int | None, group: int, entry: Entry) -> None:
    row = (file, group, os.fsencode(entry.path), entry.line)
    number = db.execute("INSERT INTO entries VALUES (NULL, ?, ?, ?, ?)", row).lastrowid
    title = words.stored(entry.title.encode(errors="replace").decode())
    texts = (number, words.stored(entry.body), words.humps(entry.body), f"{title} {words.humps(title)}")
    db.execute("INSERT INTO texts (rowid, body, parts, title) VALUES (?, ?, ?, ?)", texts)


def unread(db: sqlite3.Connection, groups: Mapping[int, FileGroup]) -> Iterator[tuple[FileGroup, str, str]]:
    """Each file that could not be indexed: its shelf, its path, and why."""
    for number, path, problem in db.execute("SELECT shelf, path, problem FROM files WHERE problem IS NOT NULL"):
        if number in groups:
            yield groups[number], os.fsdecode(path), problem


def ranked(
    db: sqlite3.Connection, groups: Mapping[int, FileGroup], query: str, limit: int, *, weighed: bool = False
) -> list[Hit]:
    """The best entry of each of the best files, by BM25.

    If `weighed`, each counts by the share of the query's words that it has: one stray word of a question should not
    outrank the note that answers it.
    """
    terms = words.terms(query)
    expression = " OR ".join(terms)
    if not expression:
        return []
    # Equals go by their whole path: the order of indexing then counts for nothing, and the copies of one file in
    # projects within each other come together, before the limit can part them.
    rows = db.execute(
        "SELECT entries.id, shelf, path, line FROM texts"
        " CROSS JOIN entries ON entries.id = texts.rowid CROSS JOIN shelves ON shelves.id = shelf"
        f" WHERE texts MATCH ? AND shelf IN ({','.join(map(str, groups))})"
        " ORDER BY bm25(texts, 1, 1, 2), root || '/' || path, line",
        (expression,),
    )
    hits: dict[str, Hit] = {}
    for entry, number, stored_path, line in rows:
        group, path = groups[number], os.fsdecode(stored_path)
        file = f"{group.root}/{path}"
        # A file of a project within a project is the inner one's.
        if file in hits and len(hits[file].root) >= len(group.root):
            continue
        if file not in hits and len(hits) == limit:
            break
        marked = db.execute(
            "SELECT highlight(texts, 0, ?1, ?2), highlight(texts, 1, ?1, ?2) FROM texts"
            " WHERE texts MATCH ?3 AND rowid = ?4",
            (words.OPEN, words.CLOSE, expression, entry),
        ).fetchone()
        offset, snippet = words.best_line(*marked)
        share = _share(db, entry, terms) if weighed else 1.0
        hits[file] = Hit(group.root, path, line + offset, snippet, (group.kind,), share)
    rows.close()
    return list(hits.values())


def _share(db: sqlite3.Connection, entry: int, terms: Sequence[str]) -> float:
    held = (db.execute("SELECT 1 FROM texts(?) WHERE rowid = ?", (term, entry)).fetchone() for term in terms)
    return sum(map(bool, held)) / len(terms)
