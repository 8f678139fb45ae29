"""A tree's `.gitattributes` files, rewritten as one.

In a bare repository git reads none of them, but it takes one file by `core.attributesFile`. Later lines win
there, so a directory's rules follow its parent's, with their patterns made relative to the root.
"""

import codecs
import re

from sluice_core.base.limits import MIB
from sluiced.git.cache import Cache
from sluiced.git.objects import DIRECTORY, Objects, is_file
from sluiced.system.limits import MAX_TREE_DEPTH

MAX_ATTRIBUTES_BYTES = 1 * MIB

Sources = tuple[tuple[bytes, str], ...]  # Each file's directory, ending in a slash unless the root, and blob.

_LINE = re.compile(rb'[ \t\r]*(?:"((?:[^"\\]|\\.)*)"|([^ \t\r#][^ \t\r]*))(.*)')
_ESCAPE = re.compile(rb"\\([0-3][0-7]{2}|.)")
_LETTERS = dict(zip(b"abfnrtv", b"\a\b\f\n\r\t\v", strict=True))


class Attributes:
    def __init__(self, objects: Objects) -> None:
        self._objects = objects
        self._sources: Cache[str, Sources] = Cache()

    def sources(self, tree: str, depth: int = 0) -> Sources:
        return self._sources.get(tree, lambda: self._find(tree, depth))

    def text(self, sources: Sources) -> bytes:
        lines = []
        for folder, blob in sources:
            data = self._objects.read(blob)[1][:MAX_ATTRIBUTES_BYTES].removeprefix(codecs.BOM_UTF8)
            lines += [_rebase(folder, line) if folder else line for line in data.split(b"\n")]
        return b"\n".join(lines) + b"\n"

    def _find(self, tree: str, depth: int) -> Sources:
        entries = self._objects.tree(tree)
        own = entries.get(b".gitattributes")
        found = [(b"", own[1].hex())] if own and is_file(own) else []
        for name, (mode, oid) in entries.items():
            if mode == DIRECTORY and depth < MAX_TREE_DEPTH:
                found += [(name + b"/" + folder, blob) for folder, blob in self.sources(oid.hex(), depth + 1)]
        return tuple(found)


def _rebase(folder: bytes, line: bytes) -> bytes:
    """One line of the file in `folder`, as the root's file would say it."""
    if not (found := _LINE.match(line)):
        return b""
    pattern = found[2] or _ESCAPE.sub(_unescape, found[1])
    if pattern.startswith((b"[attr]", b"!")):
        return b""  # Git allows macros only at the root, and negative patterns nowhere.
    anchored = b"/" in pattern.rstrip(b"/")
    literal = re.sub(rb"[*?[\\]", rb"\\\g<0>", folder)
    whole = b"/" + literal + (pattern.removeprefix(b"/") if anchored else b"**/" + pattern)
    return b'"%s" %s' % (re.sub(rb'["\\\x00-\x1f]', lambda byte: b"\\%03o" % byte[0][0], whole), found[3])


def _unescape(found: re.Match[bytes]) -> bytes:
    code = found[1]
    return bytes([int(code, 8) if len(code) == 3 else _LETTERS.get(code[0], code[0])])
