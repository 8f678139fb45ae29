"""What `.gitmodules` and `.lfsconfig` say. Git itself reads them, so every spelling means what it does to git."""

import os
import re

from sluice_core.policy.model import URL_FILES
from sluiced.git.cache import Cache
from sluiced.git.database import damaged
from sluiced.git.mirror import Mirror
from sluiced.git.objects import DIRECTORY, GITLINK, SYMLINK, Item, show
from sluiced.system.limits import MAX_CONFIG_BYTES

Settings = list[tuple[str, str]]

_INDIRECT = re.compile(r"(include|includeif\..*)\.path|url\..*\.(push)?insteadof", re.DOTALL)


def listing_command(blob: str) -> tuple[str, ...]:
    return ("config", "--no-includes", "--blob", blob, "-z", "--list")


def parse(listing: bytes) -> Settings:
    return [line.partition("\n")[::2] for line in os.fsdecode(listing).split("\0")]


def urls(settings: Settings) -> frozenset[str]:
    """What could hide a URL counts as one: an include, or a rewrite."""
    plain = {value for key, value in settings if key.endswith("url") and value}
    return frozenset(plain | {f"{key} {value}" for key, value in settings if _INDIRECT.fullmatch(key)})


def submodules(settings: Settings) -> dict[str, str]:
    """The URL of each submodule that a recursive clone would check out, by its path."""
    last = dict(settings)
    sections = [key.removesuffix(".path") for key in last if key.endswith(".path")]
    return {
        last[f"{section}.path"].rstrip("/"): last.get(f"{section}.url", "")
        for section in sections
        if section.startswith("submodule.") and last.get(f"{section}.update") != "none"
    }


class UrlReader:
    """The URLs and submodules that a tree names. A file that is a link, or that git cannot read, counts as a URL."""

    def __init__(self, private: Mirror) -> None:
        self._private = private
        self._read: Cache[Item, Settings] = Cache()

    def urls(self, tree: str) -> frozenset[tuple[str, str]]:
        return frozenset((path, url) for path in URL_FILES for url in urls(self._settings(tree, path)))

    def submodules(self, tree: str) -> frozenset[tuple[str, str, str]]:
        return frozenset(
            (show(os.fsencode(path)), url, item[1].hex())
            for path, url in submodules(self._settings(tree, ".gitmodules")).items()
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
        ran = self._private.git.run(*listing_command(blob))
        if ran.stopped or ran.code < 0:  # That says nothing of the file, and answers are kept for ever.
            raise damaged(f"git config did not finish reading {blob}: {ran.words}")
        unreadable = [("url", f"unreadable {blob}")] if mode == SYMLINK or not ran.ok else []
        return parse(ran.out) + unreadable
