"""Directories that outlive a run, kept for each slot of each repository. `cache_care` keeps them fit for use.

A cache never covers a file of the candidate, nor follows one of its links. Containers and host checks share
no cache, since a host check would run whatever a container left in one.
"""

from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path, PurePosixPath

from sluice_core.base.names import digest
from sluice_core.policy.model import Check
from sluiced.places.sandbox import Site


def in_checkout(cache: str) -> bool:
    return not cache.startswith(("/", "~"))


def in_own_home(check: Check, cache: str) -> bool:
    """The user's real home is open to all host checks, so one that is given secrets keeps no cache there."""
    return cache.startswith("~") and bool(check.secrets)


def in_home(check: Check) -> dict[str, str]:
    """The caches in its own home, each with its path from there."""
    return {cache: cache.partition("/")[2] for cache in check.caches if in_own_home(check, cache)}


def is_kept(check: Check, cache: str) -> bool:
    """Whether sluice keeps it. Any other is a folder of the host's, which stays where a check leaves it."""
    return bool(check.image) or in_checkout(cache) or in_own_home(check, cache)


def sharers(check: Check) -> str:
    """A name for the checks that may share this one's caches.

    What one image built is not current under another. And `setup` may save a secret in a cache, or run what it finds
    there, so they must be given the same secrets.
    """
    return digest(check.image or "", check.user or "", " ".join(sorted(set(check.secrets))))[:16]


def kept_at(directory: Path, check: Check, cache: str) -> Path:
    return directory / digest(sharers(check), str(PurePosixPath(cache)))[:16]


def mark_of(secrets: Iterable[str]) -> str:
    """Tells these values from those that replace them, which no longer mask these. It is too short to give one away."""
    values = list(secrets)
    return f"-{digest(*values)[:6]}" if values else ""


def vacant(tree: Path, cache: str) -> Path | None:
    """The cache's path in the checkout, with its parents made, unless the candidate is in the way."""
    path = tree / cache
    if path.is_symlink() or path.exists() or not _is_plain(tree, path):
        return None
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
    except (FileExistsError, NotADirectoryError):
        return None
    return path


@contextmanager
def lent(site: Site, home: Path) -> Iterator[None]:
    """Move a host check's caches to where it looks for them, and back. `home` is its own, if it has one."""
    check = site.check
    paths = {cache: vacant(site.tree, cache) for cache in check.caches if in_checkout(cache)}
    paths |= {cache: vacant(home, path) for cache, path in in_home(check).items()}
    moves = [(kept_at(site.caches, check, cache), path) for cache, path in paths.items() if path]
    for kept, path in moves:
        with suppress(OSError):
            kept.rename(path)
        path.mkdir(parents=True, exist_ok=True)
    try:
        yield
    finally:
        for kept, path in reversed(moves):
            with suppress(OSError):
                if _is_plain(site.tree.parent, path) and path.is_dir():
                    path.rename(kept)


def _is_plain(tree: Path, path: Path) -> bool:
    """Whether the path is inside the tree, with no link or `..` on the way."""
    try:
        return path.resolve() == path and tree in path.parents
    except RuntimeError:  # A loop of links.
        return False
