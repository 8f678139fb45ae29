"""The URLs and submodules that a tree names. A file that is a link, or that git cannot read, counts as a URL."""

import os

from sluice_core.policy.model import URL_FILES
from sluiced.git import settings
from sluiced.git.cache import Cache
from sluiced.git.mirror import Mirror
from sluiced.git.objects import DIRECTORY, GITLINK, SYMLINK, Item, damaged, show
from sluiced.git.settings import Settings
from sluiced.system.limits import MAX_CONFIG_BYTES


class UrlReader:
    def __init__(self, private: Mirror) -> None:
        self._private = private
        self._read: Cache[Item, Settings] = Cache()

    def urls(self, tree: str) -> frozenset[tuple[str, str]]:
        return frozenset((path, url) for path in URL_FILES for url in settings.urls(self._settings(tree, path)))

    def submodules(self, tree: str) -> frozenset[tuple[str, str, str]]:
        return frozenset(
            (show(os.fsencode(path)), url, item[1].hex())
            for path, url in settings.submodules(self._settings(tree, ".gitmodules")).items()
            if (item := self._private.objects.find(tree, path)) and item[0] == GITLINK
        )

    def _settings(self, tree: str, path: str) -> Settings:
        item = self._private.objects.find(tree, path)
        if item is None or item[0] in (DIRECTORY, GITLINK):
            return []
        return self._read.get(item, lambda: self._parse(item[0], item[1].hex()))

    def _parse(self, mode: bytes, blob: str) -> Settings:
        if len(self._private.objects.blob(blob, MAX_CONFIG_BYTES)) > MAX_CONFIG_BYTES:
            return [("url", f"unreadable {blob}")]
        ran = self._private.git.run(*settings.listing_command(blob))
        if ran.stopped or ran.code < 0:  # That says nothing of the file, and answers are kept for ever.
            raise damaged(f"git config did not finish reading {blob}: {ran.words}")
        unreadable = [("url", f"unreadable {blob}")] if mode == SYMLINK or not ran.ok else []
        return settings.parse(ran.out) + unreadable
