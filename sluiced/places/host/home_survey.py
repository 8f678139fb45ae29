"""What a copy of the user's home is to hold.

It is taken in pieces, such as `~/.rustup/toolchains` or `~/work`, each whole or not at all, while there is room.
No link in the copy leads back into the home, but for one to a socket or the like, which holds nothing.
"""

import os
import stat
from collections.abc import Callable, Collection, Iterator
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Literal

from sluice_core.base.limits import MIB

MAX_HOME_BYTES = 512 * MIB  # For the hidden folders, and again for the rest.
MAX_HOME_FILES = 20_000
MAX_HOME_WITH_SECRETS_BYTES = 8_192 * MIB  # For the hidden folders, where the check cannot have the real home.
MAX_HOME_WITH_SECRETS_FILES = 400_000

_SETTINGS_DEPTH = 3  # As in `~/.config/gh/hosts.yml`. Down to there, a link to settings is copied as what it leads to.
_DIVIDED = (".local/share", ".local/state")  # Besides the hidden folders themselves.

Stamp = tuple[int, ...]
Original = tuple[Literal["folder", "file", "link"], str | Stamp]  # A link has where it leads, from the home.
Listing = dict[str, Original]  # By path from the home, parents first.


def stamp(found: os.stat_result) -> Stamp:
    """It changes with any write. Unlike the time of modification, the `ctime` cannot be set back."""
    return found.st_ino, found.st_mode, found.st_size, found.st_mtime_ns, found.st_ctime_ns


@dataclass
class _Room:
    size_bytes: int
    files: int


class Survey:
    """`left_out` are paths from the home. `not_entered` are folders, by whatever path they are met."""

    def __init__(
        self, real: Path, left_out: Collection[str], not_entered: Collection[Path], tick: Callable[[], None]
    ) -> None:
        self._real, self._left_out, self._tick = real, left_out, tick
        self._above_left_out = {str(parent) for path in left_out for parent in Path(path).parents}
        self._not_entered = {(found.st_dev, found.st_ino) for found in (p.stat() for p in not_entered if p.exists())}

    def take(self, too_large: set[str], *, has_secrets: bool) -> Listing | None:
        """With no secrets it is all or `None`. Pieces that do not fit join `too_large`, and are not measured again."""
        listing: Listing = {}
        other = _Room(MAX_HOME_BYTES, MAX_HOME_FILES)
        hidden = _Room(MAX_HOME_BYTES, MAX_HOME_FILES)
        if has_secrets:
            hidden = _Room(MAX_HOME_WITH_SECRETS_BYTES, MAX_HOME_WITH_SECRETS_FILES)
        pieces = list(self._pieces("", listing))
        for _, piece in sorted(
            ((not p.startswith("."), is_folder, p.startswith(".cache/")), p) for p, is_folder in pieces
        ):
            if piece in too_large or not self._add(piece, listing, hidden if piece.startswith(".") else other):
                too_large.add(piece)
                if not has_secrets:
                    return None
        return listing

    def _pieces(self, folder: str, listing: Listing) -> Iterator[tuple[str, bool]]:
        for path in self._inside(folder):
            if original := self._look(path):
                if original[0] == "folder" and (path in _DIVIDED or (not folder and path.startswith("."))):
                    listing[path] = original
                    yield from self._pieces(path, listing)
                else:
                    yield path, original[0] == "folder"

    def _add(self, piece: str, listing: Listing, room: _Room) -> bool:
        found: Listing = {}
        pending, size_bytes = [piece], 0
        while pending:
            if not (original := self._look(path := pending.pop())):
                continue
            found[path] = original
            if original[0] == "folder":
                pending += self._inside(path)
            elif isinstance(original[1], tuple):
                size_bytes += original[1][2]
            if size_bytes > room.size_bytes or len(found) + len(pending) > room.files:
                return False
        room.size_bytes, room.files = room.size_bytes - size_bytes, room.files - len(found)
        listing |= found
        return True

    def _inside(self, folder: str) -> list[str]:
        self._tick()
        with suppress(OSError), os.scandir(f"{self._real}/{folder}") as entries:
            return [f"{folder}/{entry.name}" if folder else entry.name for entry in entries]
        return []

    def _look(self, path: str) -> Original | None:
        if path in self._left_out:
            return None
        source = f"{self._real}/{path}"
        try:
            found = os.lstat(source)
            if stat.S_ISLNK(found.st_mode):
                if not self._is_followed(path, link := Path(source)):
                    target = Path(os.path.realpath(link))
                    return "link", str(target.relative_to(self._real) if target.is_relative_to(self._real) else target)
                found = link.stat()
        except OSError:  # It may be unreadable, or have gone.
            return None
        if stat.S_ISDIR(found.st_mode):
            return None if (found.st_dev, found.st_ino) in self._not_entered else ("folder", "")
        return ("file", stamp(found)) if stat.S_ISREG(found.st_mode) else ("link", source)

    def _is_followed(self, path: str, link: Path) -> bool:
        """A program stays a link, since it may find its files by where it really is."""
        depth = path.count("/") + 1
        if link.is_dir():
            return depth < _SETTINGS_DEPTH or path in self._above_left_out
        return depth <= _SETTINGS_DEPTH and link.is_file() and not os.access(link, os.X_OK)
