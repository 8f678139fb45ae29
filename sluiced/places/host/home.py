"""A home for one run of a host check that is given secrets, so that what its `setup` saves there goes with the run.

Tools keep their logins near the top of the home, as in `~/.npmrc` or `~/.config/gh/hosts.yml`. That much is copied.
Copying more would take too long and part programs from their files, so the rest is linked, and still shared.
"""

import os
import re
import shutil
from collections.abc import Collection, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from sluice_core.base.limits import KIB
from sluiced.places import caches, disk
from sluiced.places.sandbox import Site
from sluiced.system.environment import absolute

MAX_SETTINGS_FILE_BYTES = 256 * KIB
MAX_COPIED_DEPTH = 2  # A hidden folder, and the folders in it.
MAX_COPIED_ENTRIES = 256  # Of each folder at that depth.

_LOCK = re.compile(r"\block\b|^\.package-cache")  # It guards what is shared, so it must be too. The second is cargo's.


@contextmanager
def lent(site: Site) -> Iterator[dict[str, str]]:
    """Gives the variables that lead to it, if the check needs one. Its caches are in place meanwhile."""
    own, left_out = site.tree.with_name("home"), [Path(path) for path in caches.in_home(site.check).values()]
    disk.remove(own)
    try:
        env = _make(absolute("~"), own, left_out, os.environ.get("PATH", os.defpath)) if site.check.secrets else {}
        with caches.lent(site, own):
            yield env
    finally:
        with suppress(OSError):  # The slot's next run tries again.
            disk.remove(own)


def _make(real: Path, own: Path, left_out: Collection[Path], search_path: str) -> dict[str, str]:
    on_path = [Path(folder) for folder in search_path.split(os.pathsep)]

    def fill(folder: Path) -> None:
        (own / folder).mkdir(mode=0o700)
        for entry in (real / folder).glob("*"):
            if (path := folder / entry.name) in left_out:
                continue
            with suppress(OSError):  # It may be unreadable, or have gone.
                if any(path in one.parents for one in left_out) or (
                    entry not in on_path and _is_near_the_top(entry, path)
                ):
                    fill(path)
                elif _is_like_settings(entry):
                    shutil.copy2(entry, own / path)
            if not os.path.lexists(own / path):
                (own / path).symlink_to(entry)

    fill(Path())
    # A folder that `setup` is the first to install in will be in this home only.
    found = (own / one.relative_to(real) if real in one.parents and not one.exists() else one for one in on_path)
    return {"HOME": str(own), "PATH": os.pathsep.join(map(str, found))}


def _is_near_the_top(entry: Path, path: Path) -> bool:
    if len(path.parts) > MAX_COPIED_DEPTH or not path.parts[0].startswith(".") or not entry.is_dir():
        return False
    return len(path.parts) < MAX_COPIED_DEPTH or len(list(entry.iterdir())) <= MAX_COPIED_ENTRIES


def _is_like_settings(entry: Path) -> bool:
    is_small = entry.is_file() and entry.stat().st_size <= MAX_SETTINGS_FILE_BYTES
    return is_small and not os.access(entry, os.X_OK) and not _LOCK.search(entry.name)
