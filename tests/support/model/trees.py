"""Trees: maps from path to content, merged path by path.

A tree's id is the XOR of its entries' hashes, and it is kept as a change to an earlier tree. So a merge costs
what it changes, whatever the size of the tree. There are no renames, modes or merges within a file.
"""

from functools import lru_cache
from hashlib import sha1

from sluice_core.base import patterns

EMPTY = "4b825dc642cb6eb9a060e54bf8d69288fbee4904"


@lru_cache(maxsize=65_536)
def _entry(path, content):
    return 0 if content is None else int(sha1(f"{path}\0{content}".encode()).hexdigest(), 16)


_matches = lru_cache(maxsize=65_536)(patterns.matches)


class Trees:
    def __init__(self):
        self._made_from = {EMPTY: None}
        self.files = lru_cache(maxsize=256)(self._files)  # Shared: copy before changing one.
        self.diff = lru_cache(maxsize=8192)(self._diff)
        self.matching = lru_cache(maxsize=256)(self._matching)

    def _files(self, tree):
        changes = []
        while made := self._made_from[tree]:
            tree, change = made
            changes.append(change)
        files = {}
        for change in reversed(changes):
            files.update(change)
        return {path: content for path, content in files.items() if content is not None}

    def _diff(self, old, new):
        """`(path, before, after)` for each path that differs."""
        before, after = self.files(old), self.files(new)
        paths = sorted({path for path, _ in before.items() ^ after.items()})
        return tuple((path, before.get(path), after.get(path)) for path in paths)

    def digest(self, tree, paths):
        total = 0
        for path, content in self.files(tree).items():
            if _matches(paths, path):
                total ^= _entry(path, content)
        return f"{total:040x}" if total else ""

    def _matching(self, tree, paths):
        return tuple(sorted(path for path in self.files(tree) if _matches(paths, path)))

    def without(self, tree, path):
        """The id that the tree would have."""
        return f"{int(tree, 16) ^ _entry(path, self.files(tree).get(path)):040x}"

    def draft(self, tree):
        return Draft(self._made_from, tree, dict(self.files(tree)))


class Draft:
    """A tree being changed. `id` names it as it stands."""

    def __init__(self, made_from, tree, files):
        self._made_from, self.id, self._files = made_from, tree, files

    def write(self, change):
        """A content of None deletes the path."""
        total = int(self.id, 16)
        for path, content in change.items():
            total ^= _entry(path, self._files.get(path)) ^ _entry(path, content)
        self._files.update(change)
        before, self.id = self.id, f"{total:040x}"
        self._made_from.setdefault(self.id, (before, change))
        return self.id

    def merge(self, diff):
        """Take in the other side's changes, and name the paths that both sides changed differently."""
        change, clashes = {}, []
        for path, before, after in diff:
            ours = self._files.get(path)
            if ours == before:
                change[path] = after
            elif ours != after:
                change[path] = f"<<<<<<< {ours} ======= {after} >>>>>>>"
                clashes.append(path)
        self.write(change)
        return tuple(clashes)
