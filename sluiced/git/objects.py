"""Reading and writing git objects in this process.

Objects are parsed from their bytes, so no name, date or encoding that git accepts can break a reader.
An object that should be here and cannot be read is `Damaged`.
"""

import re
from collections.abc import Callable, Iterable, Mapping
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

from sluice_core.base import sshsig
from sluice_core.model.messages import COMMITTER_EMAIL, COMMITTER_NAME
from sluiced.git.cache import Cache
from sluiced.git.database import CliDatabase, Database, Libgit2Database, as_damage, damaged

MAX_CACHED_TREE_ENTRIES = 32_768

FILE, EXECUTABLE, SYMLINK, GITLINK, DIRECTORY = b"100644", b"100755", b"120000", b"160000", b"40000"

Item = tuple[bytes, bytes]  # A tree entry's mode and raw object id.
Tree = Mapping[bytes, Item]
Headers = tuple[tuple[bytes, bytes], ...]  # Names and values. A value keeps its continuation lines as they are.

_OID = re.compile(r"[0-9a-f]+")
_START = re.compile(rb"tree ([0-9a-f]{40,64})\n((?:parent [0-9a-f]{40,64}\n)*)")
_HEADER = re.compile(rb"^([^ \n]+) (.*(?:\n .*)*)", re.MULTILINE)
_GITS_HEADERS = (b"tree", b"parent", b"author", b"committer", b"encoding")
_DATE = re.compile(rb"^committer .*> +(\d{1,11})\b", re.MULTILINE)


class Commit(NamedTuple):
    tree: str
    parents: tuple[str, ...]
    time: int


class Prose(NamedTuple):
    """A commit's author, committer, message and extra headers, converted to UTF-8."""

    author: bytes
    committer: bytes
    message: bytes
    headers: Headers = ()  # Those that git itself does not need, such as `change-id`.

    @property
    def committer_email(self) -> str:
        return self.committer.partition(b"<")[2].partition(b">")[0].decode(errors="replace")


def is_file(item: Item) -> bool:
    return item[0].startswith(b"100")


def show(name: bytes) -> str:
    """A name of git's as text. Bytes that are not UTF-8 become `\\xNN`, which JSON can hold."""
    return name.decode(errors="backslashreplace")


class Objects:
    def __init__(self, directory: Path, *, sha256: bool = False) -> None:
        self._directory, self._packs, self._sha256 = directory, directory / "objects/pack", sha256
        self._oid_chars = 64 if sha256 else 40
        self._entry = re.compile(rb"0*([0-7]+) ([^\0]+)\0(.{%d})" % (self._oid_chars // 2), re.DOTALL)
        self._opened: tuple[int, Database] | None = None
        self._commits: Cache[str, Commit] = Cache()
        self._trees: Cache[str, Tree] = Cache(MAX_CACHED_TREE_ENTRIES, lambda tree: len(tree) + 1)

    @property
    def database(self) -> Database:
        """It is opened again when the packs change."""
        with as_damage():
            packs = self._packs.stat().st_mtime_ns
            if self._opened is None or self._opened[0] != packs:
                self._opened = packs, (CliDatabase if self._sha256 else Libgit2Database)(self._directory)
        return self._opened[1]

    def borrow(self, objects: Path) -> None:
        """Read another folder of objects too. Git must see it as well, since what it holds is not written again."""
        with (self._directory / "objects/info/alternates").open("ab") as listing:
            listing.write(bytes(objects.absolute()) + b"\n")
        self._opened = None

    def has(self, oid: str) -> bool:
        return len(oid) == self._oid_chars and bool(_OID.fullmatch(oid)) and self.database.has(oid)

    def read(self, oid: str) -> tuple[str, bytes]:
        """An object's kind and bytes."""
        return self.database.read(oid)

    def blob(self, oid: str, limit: int) -> bytes:
        """A blob that is over the limit is not loaded. What stands for it is one byte too long."""
        return bytes(limit + 1) if self.database.size(oid) > limit else self.read(oid)[1]

    def is_commit(self, oid: str) -> bool:
        return self.has(oid) and self.read(oid)[0] == "commit"

    def commit(self, oid: str) -> Commit:
        return self._commits.get(oid, lambda: self._parse_commit(oid))

    def prose(self, oid: str) -> Prose:
        head, _, message = self._read_as("commit", oid).partition(b"\n\n")
        found = _HEADER.findall(head)
        fields, headers = dict(reversed(found)), tuple(header for header in found if header[0] not in _GITS_HEADERS)
        words = [fields.get(b"author", b""), fields.get(b"committer", b""), message]
        if encoding := fields.get(b"encoding"):
            with suppress(LookupError, ValueError):
                words = [field.decode(encoding.decode()).encode() for field in words]
        return Prose(words[0], words[1], words[2], headers)

    def tree(self, oid: str) -> Tree:
        return self._trees.get(
            oid, lambda: {name: (mode, id) for mode, name, id in self._entry.findall(self._read_as("tree", oid))}
        )

    def file(self, tree: str, path: str, limit: int) -> bytes | None:
        """A regular file, as `blob` gives it."""
        item = self.find(tree, path)
        return self.blob(item[1].hex(), limit) if item and is_file(item) else None

    def find(self, tree: str, path: str) -> Item | None:
        item: Item | None = (DIRECTORY, bytes.fromhex(tree))
        for name in path.encode().split(b"/"):
            item = self.tree(item[1].hex()).get(name) if item and item[0] == DIRECTORY else None
        return item

    def write_blob(self, data: bytes) -> str:
        return self.database.write("blob", data)

    def write_tree(self, tree: Tree) -> str:
        names = sorted(tree, key=lambda name: name + b"/" if tree[name][0] == DIRECTORY else name)
        entries = (b"%s %s\0%s" % (tree[name][0], name, tree[name][1]) for name in names)
        return self.database.write("tree", b"".join(entries))

    def write_commit(
        self,
        tree: str,
        parents: Iterable[str],
        message: str,
        time: int,
        author: bytes = b"",
        headers: Headers = (),
        *,
        committer: str = "",
        sign: Callable[[bytes], str] = lambda _: "",
    ) -> str:
        """A commit whose committer is sluice, unless another is given. `sign` may give an SSH signature of it."""
        links = f"tree {tree}\n" + "".join(f"parent {parent}\n" for parent in dict.fromkeys(parents))
        committer = committer or f"{COMMITTER_NAME} <{COMMITTER_EMAIL}>"
        stamp, body = f"{committer} {max(time, 0)} +0000".encode(), b"\n" + message.encode(errors="replace")
        head = links.encode() + b"author %s\ncommitter %s\n" % (author or stamp, stamp)
        head += b"".join(b"%s %s\n" % header for header in headers)
        if signature := sign(head + body):
            lines = sshsig.armoured(signature).encode().splitlines()
            head += b"%s %s\n" % (b"gpgsig-sha256" if self._sha256 else b"gpgsig", b"\n ".join(lines))
        return self.database.write("commit", head + body)

    def _read_as(self, expected: str, oid: str) -> bytes:
        kind, data = self.read(oid)
        if kind != expected:
            raise damaged(f"{oid} is a {kind}, not a {expected}")
        return data

    def _parse_commit(self, oid: str) -> Commit:
        head = self._read_as("commit", oid).partition(b"\n\n")[0] + b"\n"
        start, date = _START.match(head), _DATE.search(head)
        if not start:
            raise damaged(f"{oid} does not parse")
        return Commit(start[1].decode(), tuple(start[2].decode().split()[1::2]), int(date[1]) if date else 0)
