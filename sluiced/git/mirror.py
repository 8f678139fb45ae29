"""The private bare repository: making it, its local refs, and keeping it sound and small.

It mirrors the remote's refs under their own names. Mending happens in place and removes only what cannot be
read, so objects that the remote has lost survive it.
"""

import hashlib
import re
import shutil
import time
import zlib
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path

from sluice_core.base.names import digest
from sluiced.git import layout
from sluiced.git.cli import Git, Ran
from sluiced.git.database import as_damage, damaged
from sluiced.git.objects import Objects, show
from sluiced.system.errors import BadInput, Damaged, SluiceError, Unreachable
from sluiced.system.files import locked
from sluiced.system.limits import MAX_GIT_SILENCE_S, MAX_GIT_UPKEEP_S

MAX_LOOSE_OBJECTS = 4_096
MAX_PACKS = 32
MAX_UNUSED_OBJECT_S = 7_200

_KEEP = "refs/sluice-kept/"
_PRUNED = "last-pruned"


def raw_ref(ref: str) -> bytes:
    """The bytes of a ref name that `show` made text of. No real ref name has a backslash."""
    name = ref.encode(errors="surrogateescape")
    return re.sub(rb"\\x([0-9a-f]{2})", lambda found: bytes.fromhex(found[1].decode()), name)


class Mirror:
    def __init__(self, directory: Path, borrow: Path | None = None, on_tick: Callable[[], None] = lambda: None) -> None:
        """`on_tick` is called while git works on it."""
        self.directory, self._borrow = directory, borrow
        self.git = Git(directory, isolated=True, on_tick=on_tick)
        self.sha256: bool | None = None
        self._pinned: dict[str, frozenset[str]] | None = None  # By folder. They are read once.
        # After a repair, the pins that wait for a fetch to make their history whole again.
        self._unpinned: dict[str, frozenset[str]] | None = None
        self._lay_out()

    @property
    def borrows_in_part(self) -> bool:
        """Whether the lender is shallow or partial, so that its refs promise objects which it lacks."""
        lender = self._borrow
        return bool(lender and ((lender / "shallow").exists() or any(lender.glob("objects/pack/*.promisor"))))

    @contextmanager
    def turn(self) -> Iterator[None]:
        """Take turns with other commands that share the directory. One that is frozen is not waited for."""
        with ExitStack() as held:
            try:
                held.enter_context(locked(self.directory, MAX_GIT_SILENCE_S, is_directory=True))
            except TimeoutError:
                pass
            except OSError as error:
                raise damaged(error) from None
            yield

    def refs(self) -> dict[str, str]:
        """The mirrored refs."""
        return {ref: oid for ref, oid in self._all_refs().items() if not ref.startswith(_KEEP)}

    def start_again(self, *, sha256: bool) -> None:
        """The remote names its objects by the other hash, so nothing that is here can be of use."""
        for name in ("objects", "refs"):
            shutil.rmtree(self.directory / name, ignore_errors=True)
        (self.directory / "packed-refs").unlink(missing_ok=True)
        self.sha256, self._pinned = sha256, None
        self._lay_out()

    def note(self, ref: str, oid: str | None) -> None:
        """Mirror a push that won. It only saves work, since the next fetch does the same."""
        with suppress(SluiceError):
            self.objects.database.set_ref(ref, oid)

    def keep(self, group: str, oids: frozenset[str]) -> None:
        self._pin(f"{_KEEP}{digest(group)[:16]}/", oids)

    def fetched(self) -> None:
        """Put back the pins that a repair lifted, where their objects are whole."""
        unpinned, self._unpinned = self._unpinned, None
        for folder, oids in (unpinned or {}).items():
            self._pin(folder, frozenset(filter(self.is_whole, oids)))

    def is_whole(self, *oids: str) -> bool:
        """Whether all that these objects add to the branches can be read."""
        return self._verify(*oids, "--not", "--branches")

    def require_usable(self) -> None:
        """Raise unless both git and libgit2 can open it, and its disk has room."""
        self._all_refs()
        if not (ran := self._upkeep("rev-parse", "--git-dir")).ok:
            raise damaged(ran.words)
        probe = self.directory / "room"  # Git does not always say why it could not write.
        with as_damage():
            probe.write_bytes(b"\n")
            probe.unlink(missing_ok=True)

    def is_sound(self) -> bool:
        return self._verify("--all")

    def locks(self) -> list[Path]:
        return [*self.directory.glob("*.lock"), *self.directory.glob("refs/**/*.lock")]

    def clear_locks(self) -> None:
        for lock in [*self.locks(), self.directory / "packed-refs.new", self.directory / "gc.pid"]:
            lock.unlink(missing_ok=True)

    def tidy(self) -> bool:
        """Pack what is loose, if that is due, and say whether old objects were pruned too.

        Pruning rewrites the whole history while the round waits, so it is done only as often as objects expire.
        """
        loose = 256 * len(list(self.directory.glob("objects/17/*")))  # One of the 256 folders stands for all.
        packs = len(list(self.directory.glob("objects/pack/*.pack")))
        if self._unpinned is not None or (loose <= MAX_LOOSE_OBJECTS and packs <= MAX_PACKS):
            return False
        config = [("gc.cruftPacks", "true"), ("gc.writeCommitGraph", "false"), ("pack.threads", "1")]
        config += [("repack.writeBitmaps", "false")]  # They serve only those who fetch from a repository.
        with self.turn():
            if self._was_pruned_lately() and not self._borrow:  # Before 2.41, git rolls up a lender's packs too.
                ran = self.git.run("repack", "-dq", "--geometric=2", config=config, timeout_s=MAX_GIT_UPKEEP_S)
                if ran.ok or ran.stopped:
                    return False
            prune = f"--prune={MAX_UNUSED_OBJECT_S}.seconds.ago"
            ran = self.git.run("gc", "--quiet", prune, config=config, timeout_s=MAX_GIT_UPKEEP_S)
        if not ran.ok and not ran.stopped:
            raise damaged(ran.words)
        with suppress(OSError):
            (self.directory / _PRUNED).touch()
        return True

    def repair(self) -> None:
        self._lay_out()
        with self.turn():
            self.clear_locks()
            self._drop_corrupt_objects()
            self.objects = Objects(self.directory, sha256=bool(self.sha256))
            if not self.is_sound() or self._has_broken_refs():
                self._forget_refs()
            self._pinned = None

    def _was_pruned_lately(self) -> bool:
        with suppress(OSError):
            return abs(time.time() - (self.directory / _PRUNED).stat().st_mtime) < MAX_UNUSED_OBJECT_S
        return False

    def _lay_out(self) -> None:
        try:
            if self.directory.is_file():
                self.directory.unlink()
            self.directory.mkdir(mode=0o700, parents=True, exist_ok=True)
            if self.sha256 is None:
                self.sha256 = layout.is_sha256(self.directory)
            if self.sha256 is None:
                lender = self._borrow and Git(self._borrow).run("rev-parse", "--show-object-format").text
                self.sha256 = lender == "sha256"
            lenders = [self._borrow.absolute() / "objects"] if self._borrow else []
            layout.lay_out(self.directory, sha256=self.sha256, borrowing=lenders)
            self.objects = Objects(self.directory, sha256=self.sha256)
        except OSError as error:
            hint = "check that the directory can be written and the disk has room"
            raise BadInput("state_dir", f"cannot set up {self.directory}: {error}", hint) from None

    def _all_refs(self) -> dict[str, str]:
        return {show(name): oid for name, oid in self.objects.database.refs().items()}

    def _pin(self, folder: str, oids: frozenset[str]) -> None:
        if self._unpinned is not None:
            self._unpinned[folder] = oids
            return
        if self._pinned is None:
            self._pinned = self._pins()
        before = self._pinned.get(folder, frozenset())
        added = frozenset(filter(self.objects.has, oids - before))
        for oid in added:
            self.objects.database.set_ref(folder + oid, oid)
        for oid in before - oids:
            self.objects.database.set_ref(folder + oid, None)
        self._pinned[folder] = added | (before & oids)

    def _pins(self) -> dict[str, frozenset[str]]:
        pins: dict[str, set[str]] = {}
        for ref, oid in self._all_refs().items():
            if ref.startswith(_KEEP):
                pins.setdefault(ref.removesuffix(oid), set()).add(oid)
        return {folder: frozenset(oids) for folder, oids in pins.items()}

    def _verify(self, *revisions: str) -> bool:
        return self._upkeep("rev-list", "--quiet", "--objects", "--verify-objects", *revisions).ok

    def _has_broken_refs(self) -> bool:
        ran = self._upkeep("for-each-ref", "--format=")
        return not ran.ok or bool(ran.err)

    def _upkeep(self, *args: str, stdin: bytes = b"") -> Ran:
        ran = self.git.run(*args, stdin=stdin, timeout_s=MAX_GIT_UPKEEP_S)
        if ran.stopped:
            raise Unreachable("interrupted", ran.stopped, "try again")
        return ran

    def _drop_corrupt_objects(self) -> None:
        """Git never writes an object that it seems to have, so a corrupt one must go first."""
        for path in self.directory.glob("objects/??/*"):
            if not _is_intact(path):
                path.unlink(missing_ok=True)
        for pack in list(self.directory.glob("objects/pack/*.pack")):
            if not self._upkeep("verify-pack", str(pack)).ok:
                remains = pack.read_bytes()
                for path in [*pack.parent.glob(f"{pack.stem}.*"), pack.with_name("multi-pack-index")]:
                    path.unlink(missing_ok=True)
                self._upkeep("unpack-objects", "-q", "-r", stdin=remains)

    def _forget_refs(self) -> None:
        """A ref tells the remote that its whole history is here. With none, the next fetch brings it all."""
        on_disk: dict[str, frozenset[str]] = {}
        with suppress(Damaged):  # The refs themselves may be what is damaged.
            on_disk = self._pins()
        self._unpinned = on_disk | (self._pinned or {}) | (self._unpinned or {})
        shutil.rmtree(self.directory / "refs", ignore_errors=True)
        (self.directory / "packed-refs").unlink(missing_ok=True)
        self._lay_out()


def _is_intact(loose: Path) -> bool:
    try:
        content = zlib.decompress(loose.read_bytes())
    except (OSError, zlib.error):
        return False
    oid = loose.parent.name + loose.name
    return hashlib.new("sha256" if len(oid) == 64 else "sha1", content, usedforsecurity=False).hexdigest() == oid
