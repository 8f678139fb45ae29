"""One reused checkout: whatever the last check did to it, it ends up as exactly the commit.

The index that decides which files to write again lives outside the tree, where no container reaches. The
`.git` inside the tree is made afresh for each run, borrows its objects, and is never read by the host.
"""

import os
import shutil
import stat
from collections.abc import Callable, Iterable, Mapping
from contextlib import suppress
from pathlib import Path

from msgspec import Struct

from sluice_core.base.names import digest
from sluiced.git import layout, settings
from sluiced.places import disk
from sluiced.places.checkout import addresses, lfs, packs, submodules
from sluiced.places.checkout.gitdir import LINK, SUBMODULE, TREE, Entries, GitDir
from sluiced.places.protocol import Source
from sluiced.places.sandbox import ANYONE_WRITES, CannotJudge, Deadline
from sluiced.system.limits import MAX_SUBMODULES

MAX_SUBMODULE_DEPTH = 8

_PATHS_PER_COMMAND = 200

# Given the written tree and all its entries, with its submodules', says whether every file must get a new time.
MustRewrite = Callable[[Path, Entries], bool]


class Spoiled(CannotJudge):
    """The files could not be written. An empty directory may do better."""


class Part(Struct, frozen=True):
    """The candidate itself, or one of its submodules."""

    tree: Path
    repository: Path
    commit: str
    url: str
    depth: int = 0


class Checkout:
    def __init__(
        self, directory: Path, shared: Path, source: Source, deadline: Deadline, lent: str | None, umask: int
    ) -> None:
        """`directory` is this slot's own. `shared` is for what all slots of the repository may use.

        The check finds each object directory at `lent` followed by its path. With None, the checkout has a copy.
        """
        self.tree, self._lent = directory / "tree", lent
        self._umask, self._mode = umask, 0o777 & ~umask
        self._directory, self._shared, self._source, self._deadline = directory, shared, source, deadline

    def hold(self, commit: str, refs: Mapping[str, str], must_rewrite: MustRewrite) -> tuple[Path, ...]:
        """Make the tree this commit, and return the object directories that it borrows from."""
        parts = self._write_all(commit, refs, afresh=False)
        self.entries: dict[str, tuple[str, str]] = {}
        for part, entries in parts.items():
            prefix = f"{part.tree.relative_to(self.tree)}/" if part.depth else ""
            self.entries |= {prefix + path: entry for path, entry in entries.items()}
        if must_rewrite(self.tree, self.entries):
            self._write_all(commit, refs, afresh=True)
        return _lenders(parts)

    @property
    def git(self) -> GitDir:
        """Its own, with the index of what was written."""
        return self._git_of(self.tree)

    def _git_of(self, tree: Path) -> GitDir:
        return GitDir(self._directory / "git" / digest(str(tree))[:16], self._deadline, self._umask)

    def _write_all(self, commit: str, refs: Mapping[str, str], *, afresh: bool) -> dict[Part, Entries]:
        """Write the candidate and then its submodules: every file if `afresh`, and otherwise those that differ."""
        parts, written = [Part(self.tree, self._source.git_dir.resolve(), commit, self._source.url)], {}
        for part in parts:
            written[part], inner = self._write(part, {} if part.depth else refs, afresh=afresh)
            parts += inner
            if len(parts) > MAX_SUBMODULES or parts[-1].depth > MAX_SUBMODULE_DEPTH:
                limits = f"{MAX_SUBMODULES} in all and {MAX_SUBMODULE_DEPTH} deep"
                raise CannotJudge(f"too many submodules: the limits are {limits}")
        return written

    def _write(self, part: Part, refs: Mapping[str, str], *, afresh: bool) -> tuple[Entries, list[Part]]:
        git = self._git_of(part.tree)
        # Each lender is named, since git-lfs does not follow a lender's own alternates.
        layout.lay_out(git.path, sha256=len(part.commit) == 64, borrowing=_lenders([part]))
        if (part.repository / "shallow").exists():
            shutil.copy(part.repository / "shallow", git.path)
        (git.path / "index.lock").unlink(missing_ok=True)
        entries = git.entries(part.commit)
        if afresh:
            (git.path / "index").unlink(missing_ok=True)
        _sweep(part.tree, entries, self._mode)
        in_tree = {"GIT_WORK_TREE": str(part.tree)}
        uses_lfs = _note_attributes(git, entries, self._umask)
        config = self._fetch_lfs(git, part, entries) if uses_lfs and lfs.is_installed() else {}
        try:
            git.run("read-tree", "--reset", "-u", part.commit, config=config, env=in_tree)
        except CannotJudge as error:
            self._deadline.check()
            raise Spoiled(f"the checkout failed: {error}") from None
        large = lfs.verified(git, part.tree, in_tree) if uses_lfs else []
        self._give_git(git, part, refs, large)
        return entries, self._submodules(git, part, entries)

    def _fetch_lfs(self, git: GitDir, part: Part, entries: Entries) -> dict[str, str]:
        server = dict(git.settings(entries[".lfsconfig"][1])).get("lfs.url", "") if ".lfsconfig" in entries else ""
        server = server and addresses.resolve(server, part.url, self._source.url)
        return lfs.fetch(git, part.commit, part.url, server, self._shared / "lfs", self._source.access)

    def _give_git(self, git: GitDir, part: Part, refs: Mapping[str, str], large: list[str]) -> None:
        """Make the `.git` that the check sees."""
        theirs, index = part.tree / ".git", git.path / "index.copy"
        shutil.copy2(git.path / "index", index)
        index.with_suffix(".copy.lock").unlink(missing_ok=True)
        # Without this, a git that lacks the LFS filter would call these files modified.
        for start in range(0, len(large), _PATHS_PER_COMMAND):
            env = {"GIT_WORK_TREE": str(part.tree), "GIT_INDEX_FILE": str(index)}
            git.run("update-index", "--assume-unchanged", "--", *large[start:][:_PATHS_PER_COMMAND], env=env)
        lenders = [] if self._lent is None else [Path(f"{self._lent}{path}") for path in _lenders([part])]
        layout.lay_out(theirs, sha256=len(part.commit) == 64, bare=False, borrowing=lenders)
        index.rename(theirs / "index")
        if (part.repository / "shallow").exists():
            shutil.copy(part.repository / "shallow", theirs)
        listing = ("for-each-ref", "--format=%(objectname) %(refname)", "refs/tags")
        tags = GitDir(part.repository, self._deadline).run(*listing)
        branches = "".join(f"{oid} {name}\n" for name, oid in refs.items())
        (theirs / "packed-refs").write_bytes(os.fsencode(branches) + tags)
        (theirs / "HEAD").write_text(f"{part.commit}\n")
        readers = 0o044 if self._umask == ANYONE_WRITES else 0o040
        if self._lent and (theirs / "HEAD").stat().st_mode & readers != readers:
            _show(part.repository / "objects", readers)
        for directory, _, names in os.walk(theirs):
            Path(directory).chmod(self._mode)
            for name in names:
                Path(directory, name).chmod(self._mode & 0o666)
        if self._lent is None:
            tips = {part.commit, *refs.values(), *(line.split()[0].decode() for line in tags.splitlines())}
            stock = self._shared / "packs" / digest(str(part.repository))[:16]
            packs.fill(git, stock, theirs / "objects/pack", tips, self._deadline)

    def _submodules(self, git: GitDir, part: Part, entries: Entries) -> list[Part]:
        links = {path: oid for path, (mode, oid) in entries.items() if mode == SUBMODULE}
        described = links and ".gitmodules" in entries
        urls = settings.submodules(git.settings(entries[".gitmodules"][1])) if described else {}
        parts = []
        for path, commit in links.items():
            tree = part.tree / path
            if tree.resolve() != tree:
                raise CannotJudge(f"submodule {path} lies behind a symbolic link")
            if path not in urls:
                _sweep(tree, {}, self._mode)
                continue
            try:
                url = addresses.resolve(urls[path], part.url, self._source.url)
                repository = submodules.fetched(self._shared, url, commit, self._source.access, self._deadline)
            except CannotJudge as error:
                raise CannotJudge(f"submodule {path} could not be fetched: {error}") from None
            parts.append(Part(tree, repository, commit, url, part.depth + 1))
        return parts


def _show(objects: Path, readers: int) -> None:
    """Under a strict umask, the image's user could read no object. The directories above these stay shut."""
    for directory, _, names in os.walk(objects):
        files = {Path(directory, name): readers for name in names}
        for path, bits in {Path(directory): readers | readers >> 2, **files}.items():
            with suppress(FileNotFoundError):  # Git may be packing.
                if (mode := path.stat().st_mode) & bits != bits:
                    path.chmod(mode | bits)


def _sweep(tree: Path, entries: Entries, directory_mode: int) -> None:
    """Remove all that is not the commit's. `git clean` would leave sockets, pipes and each nested `.git`."""
    if tree.is_symlink() or not tree.is_dir():  # A check on the host can put anything in its place.
        disk.remove(tree)
        tree.mkdir()
    pending = [""]
    for prefix in pending:
        directory = f"{tree}/{prefix}"
        if stat.S_IMODE(os.lstat(directory).st_mode) != directory_mode:
            Path(directory).chmod(directory_mode)
        with os.scandir(directory) as found:
            for entry in list(found):
                mode = entries.get(prefix + entry.name, ("", ""))[0]
                if not _is_kind(entry, mode):
                    disk.remove(Path(entry.path))
                elif mode == TREE:
                    pending.append(f"{prefix}{entry.name}/")


def _is_kind(entry: os.DirEntry[str], mode: str) -> bool:
    if mode in (TREE, SUBMODULE):
        return entry.is_dir(follow_symlinks=False)
    return entry.is_symlink() if mode == LINK else bool(mode) and entry.is_file(follow_symlinks=False)


def _note_attributes(git: GitDir, entries: Entries, umask: int) -> bool:
    """Whether the attributes mention LFS. If they or the umask have changed, every file is to be written again."""
    blobs = {
        path: oid
        for path, (mode, oid) in entries.items()
        if path.rpartition("/")[2] == ".gitattributes" and mode not in (TREE, SUBMODULE)
    }
    note, stamp = git.path / "attributes", digest(repr((blobs, umask)), repr(bool(blobs) and lfs.is_installed()))
    noted, _, answer = (note.read_text() if note.exists() else "").partition(" ")
    if noted != stamp or answer not in ("lfs", "plain"):
        (git.path / "index").unlink(missing_ok=True)
        mentions = any(b"filter=lfs" in git.run("cat-file", "blob", oid) for oid in set(blobs.values()))
        answer = "lfs" if mentions else "plain"
        note.write_text(f"{stamp} {answer}")
    return answer == "lfs"


def _lenders(parts: Iterable[Part]) -> tuple[Path, ...]:
    """Their object directories, and all that those borrow from."""
    found = list(dict.fromkeys(part.repository / "objects" for part in parts))
    for directory in found:
        listing = directory / "info/alternates"
        for line in listing.read_text().splitlines() if listing.exists() else ():
            other = Path(os.path.normpath(directory / line))
            if other not in found and other.is_dir():
                found.append(other)
    return tuple(found)
