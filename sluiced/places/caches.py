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
def lent(site: Site) -> Iterator[None]:
    """Move a host check's caches into its checkout and back.

    Its caches outside the checkout need nothing done: they are where it left them.
    """
    paths = {cache: vacant(site.tree, cache) for cache in site.check.caches if in_checkout(cache)}
    moves = [(kept_at(site.caches, site.check, cache), path) for cache, path in paths.items() if path]
    for kept, path in moves:
        with suppress(OSError):
            kept.rename(path)
        path.mkdir(parents=True, exist_ok=True)
    try:
        yield
    finally:
        for kept, path in reversed(moves):
            with suppress(OSError):
                if _is_plain(site.tree, path) and path.is_dir():
                    path.rename(kept)


def _is_plain(tree: Path, path: Path) -> bool:
    """Whether the path is inside the checkout, with no link or `..` on the way."""
    try:
        return path.resolve() == path and tree in path.parents
    except RuntimeError:  # A loop of links.
        return False
