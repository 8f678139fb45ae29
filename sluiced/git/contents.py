"""What patterns select in a tree: the files of `split`, and a digest for `paths`.

The digest covers the name, mode and content of each entry that the patterns match, as in a `.gitignore`. It also
covers what shapes those entries in a checkout: the `.gitattributes` above them, any submodule that a pattern could
reach into, any symbolic link that a pattern names as a directory, and where submodules and LFS content come from.
Each directory's digest is kept, so a new tree costs only what changed.
"""

import hashlib
from collections.abc import Iterator

from sluice_core.base import patterns
from sluiced.git.cache import Cache
from sluiced.git.objects import DIRECTORY, GITLINK, SYMLINK, Item, Objects
from sluiced.system.limits import MAX_TREE_DEPTH

Folder = tuple[str, ...]

_SHAPING = (b".gitattributes",)
_SHAPING_AT_THE_ROOT = (b".gitmodules", b".lfsconfig")


class Digests:
    def __init__(self, objects: Objects) -> None:
        self._objects = objects
        self._digests: Cache[tuple[tuple[str, ...], Folder, str], bytes] = Cache()
        self._files: Cache[tuple[tuple[str, ...], Folder, str], tuple[str, ...]] = Cache()

    def of(self, tree: str, paths: tuple[str, ...]) -> str:
        return self._folder(paths, (), tree).hex()

    def files(self, tree: str, paths: tuple[str, ...], folder: Folder = ()) -> tuple[str, ...]:
        return self._files.get((paths, folder, tree), lambda: tuple(sorted(self._list(tree, paths, folder))))

    def _list(self, tree: str, paths: tuple[str, ...], folder: Folder) -> Iterator[str]:
        for name, (mode, oid) in self._objects.tree(tree).items():
            path = (*folder, name.decode(errors="surrogateescape"))
            if mode == DIRECTORY:
                if patterns.may_reach(paths, path) and len(path) < MAX_TREE_DEPTH:
                    yield from self.files(oid.hex(), paths, path)
            elif mode != GITLINK and patterns.matches(paths, "/".join(path)):
                yield "/".join(path)

    def _folder(self, paths: tuple[str, ...], folder: Folder, tree: str) -> bytes:
        return self._digests.get((paths, folder, tree), lambda: self._digest(paths, folder, tree))

    def _digest(self, paths: tuple[str, ...], folder: Folder, tree: str) -> bytes:
        entries = self._objects.tree(tree)
        chosen = {
            name: (item[0], content)
            for name, item in entries.items()
            if (content := self._entry(paths, (*folder, name.decode(errors="surrogateescape")), item))
        }
        if not chosen:
            return b""
        for name in _SHAPING if folder else (*_SHAPING, *_SHAPING_AT_THE_ROOT):
            if name in entries:
                chosen.setdefault(name, entries[name])
        lines = (b"%s %s\0%s\n" % (mode, name, id.hex().encode()) for name, (mode, id) in sorted(chosen.items()))
        return hashlib.sha256(b"".join(lines)).digest()

    def _entry(self, paths: tuple[str, ...], path: Folder, item: Item) -> bytes:
        mode, oid = item
        if mode not in (DIRECTORY, GITLINK):
            name = "/".join(path)
            return oid if patterns.matches(paths, name) or (mode == SYMLINK and _leads_through(paths, name)) else b""
        if not patterns.may_reach(paths, path):
            return b""
        if mode == GITLINK or len(path) >= MAX_TREE_DEPTH:
            return oid
        return self._folder(paths, path, oid.hex())


def _leads_through(paths: tuple[str, ...], link: str) -> bool:
    """Whether a pattern spells out this path as a directory on the way to what it selects."""
    return any(path.removeprefix("/").startswith(f"{link}/") for path in paths)
