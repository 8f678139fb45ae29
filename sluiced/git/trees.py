"""Comparing, merging and editing trees. Each enters only the directories that differ."""

from collections.abc import Iterable, Iterator, Mapping

from sluice_core.base.limits import MAX_PATH_BYTES
from sluiced.git.objects import DIRECTORY, EXECUTABLE, FILE, GITLINK, SYMLINK, Item, Objects, Tree, show
from sluiced.system.limits import MAX_TREE_DEPTH

_USUAL_MODES = {FILE, EXECUTABLE, SYMLINK, GITLINK, DIRECTORY}


def changed_paths(objects: Objects, old: str | None, new: str | None, folder: bytes = b"") -> Iterator[str]:
    """The paths, other than directories, that differ between two trees. A rename is both of its paths."""
    before, after = (objects.tree(oid) if oid else {} for oid in (old, new))
    too_deep = folder.count(b"/") >= MAX_TREE_DEPTH
    for name in _differing(before, after):
        items = before.get(name), after.get(name)
        if too_deep or any(item and item[0] != DIRECTORY for item in items):
            yield show(folder + name)
        inner = [_subtree(item) for item in items]
        if any(inner) and not too_deep:
            yield from changed_paths(objects, inner[0], inner[1], folder + name + b"/")


def written_paths(objects: Objects, old: str, new: str) -> Iterator[tuple[bytes, bytes | None]]:
    """Each path that `new` adds or alters, directories too, with its target if it is a symbolic link."""
    due: list[tuple[bytes, str | None, str]] = [(b"", old, new)]
    while due:
        folder, was, tree = due.pop()
        before = objects.tree(was) if was else {}
        for name, (mode, oid) in sorted(objects.tree(tree).items() - before.items()):
            yield folder + name, objects.blob(oid.hex(), MAX_PATH_BYTES) if mode == SYMLINK else None
            if mode == DIRECTORY:
                due.append((folder + name + b"/", _subtree(before.get(name)), oid.hex()))


def copy_paths(objects: Objects, tree: str | None, source: str | None, paths: Iterable[bytes]) -> str:
    """The tree with these paths as `source` has them, or removed where it has none."""
    entries, theirs = dict(objects.tree(tree)) if tree else {}, objects.tree(source) if source else {}
    folders: dict[bytes, list[bytes]] = {}
    for name, _, rest in (path.partition(b"/") for path in paths):
        folders.setdefault(name, []).append(rest)
    for name, inner in folders.items():
        ours, item = _subtree(entries.pop(name, None)), theirs.get(name)
        if ours and all(inner):
            oid = copy_paths(objects, ours, _subtree(item), inner)
            item = (DIRECTORY, bytes.fromhex(oid)) if objects.tree(oid) else None
        if item:
            entries[name] = item
    return objects.write_tree(entries)


def merge_disjoint(objects: Objects, base: str, ours: str, theirs: str) -> str | None:
    """Merge two trees that changed no entry in common, other than a directory that both still have.

    Git gives the same tree. A file's rename matters only if the other side touched one of its two paths, and
    a directory's only if it is gone on one side and changed on the other. None for all such cases.
    """
    if base in (ours, theirs):
        return theirs if base == ours else ours
    merged = _merge(objects, base, ours, theirs, 0)
    return None if merged is None else objects.write_tree(merged)


def edit(objects: Objects, tree: str | None, files: Mapping[str, bytes | None]) -> str:
    """The tree with these files written, or removed where they are None."""
    entries = dict(objects.tree(tree)) if tree else {}
    folders: dict[bytes, dict[str, bytes | None]] = {}
    for path, data in files.items():
        name, _, rest = path.partition("/")
        if rest:
            folders.setdefault(name.encode(), {})[rest] = data
        elif data is None:
            entries.pop(name.encode(), None)
        else:
            entries[name.encode()] = FILE, bytes.fromhex(objects.write_blob(data))
    for folder, inner in folders.items():
        oid = edit(objects, _subtree(entries.pop(folder, None)), inner)
        if objects.tree(oid):
            entries[folder] = DIRECTORY, bytes.fromhex(oid)
    return objects.write_tree(entries)


def _merge(objects: Objects, base: str | None, ours: str, theirs: str, depth: int) -> Tree | None:
    old, merged, new = objects.tree(base) if base else {}, dict(objects.tree(ours)), objects.tree(theirs)
    for name in _differing(old, new):
        item = new.get(name)
        if merged.get(name) != old.get(name):
            was, left, right = (_subtree(side.get(name)) for side in (old, merged, new))
            if not (left and right) or (name in old and not was) or depth >= MAX_TREE_DEPTH:
                return None
            if (inner := _merge(objects, was, left, right, depth + 1)) is None:
                return None
            item = (DIRECTORY, bytes.fromhex(objects.write_tree(inner))) if inner else None
        if item:
            merged[name] = item
        else:
            del merged[name]
    # Git rewrites the odd modes of very old trees as it merges.
    return merged if {mode for mode, _ in merged.values()} <= _USUAL_MODES else None


def _differing(a: Tree, b: Tree) -> set[bytes]:
    return {name for name, _ in a.items() ^ b.items()}


def _subtree(item: Item | None) -> str | None:
    return item[1].hex() if item and item[0] == DIRECTORY else None
