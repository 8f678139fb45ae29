"""The URLs that a tree names in `.gitmodules` and `.lfsconfig`. Git itself reads the two files.

What hides a URL counts as one: an include, a rewrite, a symbolic link, or a file that git cannot read.
"""

import re

from sluice_core.limits import MAX_CONFIG_BYTES
from sluice_core.policy import URL_FILES
from sluiced.git.cache import Cache
from sluiced.git.objects import DIRECTORY, GITLINK, SYMLINK, damaged, show
from sluiced.git.private import Private

_INDIRECT = re.compile(r"(include|includeif\..*)\.path|url\..*\.(push)?insteadof", re.DOTALL)


class UrlReader:
    def __init__(self, private: Private) -> None:
        self._private = private
        self._read: Cache[str, frozenset[str]] = Cache()

    def of(self, tree: str) -> frozenset[tuple[str, str]]:
        return frozenset((path, url) for path in URL_FILES for url in self._in_file(tree, path))

    def _in_file(self, tree: str, path: str) -> frozenset[str]:
        item = self._private.objects.find(tree, path)
        if item is None or item[0] in (DIRECTORY, GITLINK):
            return frozenset()
        blob = item[1].hex()
        if item[0] == SYMLINK:
            return frozenset([f"link {blob}"])
        return self._read.get(blob, lambda: self._in_blob(blob))

    def _in_blob(self, blob: str) -> frozenset[str]:
        unreadable = frozenset([f"unreadable {blob}"])
        if len(self._private.objects.read(blob)[1]) > MAX_CONFIG_BYTES:
            return unreadable
        ran = self._private.git.run("config", "--no-includes", "--blob", blob, "-z", "--list")
        if ran.stopped or ran.code < 0:  # That says nothing of the file, and answers are kept for ever.
            raise damaged(f"git config did not finish reading {blob}: {ran.words}")
        if not ran.ok:
            return unreadable
        settings = [show(line).partition("\n")[::2] for line in ran.out.split(b"\0")]
        urls = {value for key, value in settings if key.endswith("url") and value}
        return frozenset(urls | {f"{key} {value}" for key, value in settings if _INDIRECT.fullmatch(key)})
