"""Raw access to a private repository's objects and refs: by libgit2, or by the git CLI where libgit2 cannot.

A database may go on seeing objects that were pruned after it was opened, so `Objects` opens a new one when the packs
change. Whatever cannot be read or written raises what `damaged` gives.
"""

import re
import weakref
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from subprocess import Popen

from sluice_core.base.limits import MIB
from sluiced.git.cli import Git
from sluiced.git.libgit2 import ObjectType, RepositoryOpenFlag, pygit2
from sluiced.system.errors import BadInput, Damaged, SluiceError

MAX_CACHED_OBJECT_BYTES = 2 * MIB

_NO_ROOM = re.compile(r"^(?!remote:).*(No space left on device|quota exceeded|Out of diskspace).*", re.MULTILINE)

# libgit2 would keep 256 MiB of raw objects, though `Objects` keeps the ones in use, parsed.
pygit2.settings.cache_max_size(MAX_CACHED_OBJECT_BYTES)


def disk_full(cause: object) -> BadInput | None:
    """The error for git's words, if they say that this host's own disk has no room."""
    if not (found := _NO_ROOM.search(str(cause))):
        return None
    return BadInput("disk_full", f"this host's disk is full: {found[0]}", "make room; nothing has been lost")


def damaged(cause: object) -> SluiceError:
    """A full disk is no damage, and mending would not help it."""
    return disk_full(cause) or Damaged("damaged", f"sluice's private repository is damaged: {cause}", "try again")


@contextmanager
def as_damage(failure: str = "") -> Iterator[None]:
    """`failure` says what could not be done."""
    try:
        yield
    except (pygit2.GitError, KeyError, ValueError, OSError) as error:
        raise damaged(f"{failure} ({error})" if failure else error) from None


class Libgit2Database:
    def __init__(self, directory: Path) -> None:
        with as_damage():
            self._repository = pygit2.Repository(str(directory), RepositoryOpenFlag.NO_SEARCH | RepositoryOpenFlag.BARE)
            # libgit2 goes on seeing objects that it has read, so `has` asks a second handle, which never reads.
            self._unread = pygit2.Odb(str(directory / "objects"))

    def has(self, oid: str) -> bool:
        with as_damage():
            return self._unread.exists(oid)

    def size(self, oid: str) -> int:
        with as_damage(f"cannot read {oid}"):
            return self._repository.odb.read_header(oid)[1]

    def read(self, oid: str) -> tuple[str, bytes]:
        """An object's kind and bytes."""
        with as_damage(f"cannot read {oid}"):
            kind, data = self._repository.odb.read(oid)
        return ObjectType(kind).name.lower(), data

    def write(self, kind: str, data: bytes) -> str:
        with as_damage("cannot write to it"):
            return str(self._repository.odb.write(ObjectType[kind.upper()], data))

    def descends(self, commit: str, ancestor: str) -> bool | None:
        """None if it has no quick way to tell: libgit2 is stricter than git about what a commit looks like."""
        with suppress(SluiceError), as_damage():
            return self._repository.descendant_of(commit, ancestor)
        return None

    def refs(self) -> dict[bytes, str]:
        with as_damage():
            return {ref.raw_name: str(ref.raw_target) for ref in self._repository.references.iterator()}

    def ref(self, name: str) -> str | None:
        with as_damage():
            found = self._repository.references.get(name)
            return None if found is None else str(found.raw_target)

    def set_ref(self, ref: str, oid: str | None) -> None:
        references = self._repository.references
        with as_damage():
            if oid:
                references.create(ref, pygit2.Oid(hex=oid), force=True)
            elif ref in references:
                references.delete(ref)


class CliDatabase:
    """For SHA-256, which pygit2 cannot open. One `git cat-file` serves all reads, and ends with this object."""

    def __init__(self, directory: Path) -> None:
        self._git = Git(directory, isolated=True)
        reader = self._git.start("cat-file", "--batch-command")
        assert reader.stdin and reader.stdout
        self._questions, self._answers = reader.stdin, reader.stdout
        weakref.finalize(self, _end, reader)

    def has(self, oid: str) -> bool:
        return self._ask("info", oid) is not None

    def size(self, oid: str) -> int:
        return self._require("info", oid)[1]

    def read(self, oid: str) -> tuple[str, bytes]:
        kind, size = self._require("contents", oid)
        if len(data := self._answers.read(size + 1)) <= size:
            raise damaged(f"cannot read {oid} (git cat-file has stopped)")
        return kind, data[:size]

    def write(self, kind: str, data: bytes) -> str:
        return self._run("hash-object", "-w", "--literally", "-t", kind, "--stdin", stdin=data).decode().strip()

    def descends(self, commit: str, ancestor: str) -> bool | None:
        return None

    def refs(self) -> dict[bytes, str]:
        lines = self._run("for-each-ref", "--format=%(refname) %(objectname)").splitlines()
        return {name: oid.decode() for name, _, oid in (line.partition(b" ") for line in lines)}

    def ref(self, name: str) -> str | None:
        return self.refs().get(name.encode())

    def set_ref(self, ref: str, oid: str | None) -> None:
        self._run("update-ref", *((ref, oid) if oid else ("-d", ref)))

    def _ask(self, command: str, oid: str) -> tuple[str, int] | None:
        """The object's kind and size, or None if it is missing."""
        with as_damage():
            self._questions.write(f"{command} {oid}\n".encode())
            self._questions.flush()
            _, kind, *size = self._answers.readline().decode().split()
        return (kind, int(size[0])) if size else None

    def _require(self, command: str, oid: str) -> tuple[str, int]:
        if not (found := self._ask(command, oid)):
            raise damaged(f"cannot read {oid} (it is missing)")
        return found

    def _run(self, *args: str, stdin: bytes = b"") -> bytes:
        if not (ran := self._git.run(*args, stdin=stdin)).ok:
            raise damaged(ran.words)
        return ran.out


Database = Libgit2Database | CliDatabase


def _end(reader: Popen[bytes]) -> None:
    with suppress(OSError), reader:
        reader.kill()
