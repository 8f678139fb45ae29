"""The home of a host check: a copy of the user's, so that what a run writes there reaches no other.

Only the `caches` that it names outlive the run. If the user's home is too large to copy, a check with no secrets has
that home itself, and one with secrets has a copy of what fits.
"""

import os
import re
import shutil
from collections.abc import Callable, Collection, Iterator
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path

from sluiced.places import caches
from sluiced.places.host import home_copy
from sluiced.places.host.home_survey import Listing, Survey
from sluiced.places.sandbox import Site, Warn
from sluiced.system.environment import absolute

_LOCK = re.compile(r"\block\b|^\.package-cache")  # The second is cargo's.
_OF_SLUICE = (".cache/sluice", ".local/state/sluice")


class Homes:
    def __init__(self, warn: Warn) -> None:
        self._warn = warn
        self._too_large: dict[tuple[Path, bool], set[str]] = {}

    @contextmanager
    def lent(self, site: Site, tick: Callable[[], None]) -> Iterator[dict[str, str]]:
        """Gives the variables that lead to the check's home. Its caches are in place meanwhile."""
        home, own, check = absolute("~"), site.tree.with_name("home"), site.check
        real = home.resolve()
        named = [str(Path(cache.partition("/")[2])) for cache in check.caches if cache.startswith("~")]
        with ExitStack() as stack:
            if (listing := self._survey(real, site, named, tick)) is not None:
                shared = [] if check.secrets else named
                stack.enter_context(home_copy.lent(real, own, listing | _locks(real, listing, shared), tick))
                stack.enter_context(_sharing(real, own, shared))
            stack.enter_context(caches.lent(site, own))
            yield {} if listing is None else {"HOME": str(own), "PATH": os.pathsep.join(_search_path(home, own))}

    def _survey(self, real: Path, site: Site, named: Collection[str], tick: Callable[[], None]) -> Listing | None:
        has_secrets, work = bool(site.check.secrets), site.tree.parents[2]
        known = self._too_large.setdefault((real, has_secrets), set())
        if not has_secrets and (known or "." in named):
            return None
        # The state directory may be in the home, or be the home.
        survey = Survey(real, {*named, *_OF_SLUICE}, (work, work.parent, work.with_name("repos")), tick)
        listing = survey.take(too_large := set(known), has_secrets=has_secrets)
        if has_secrets and (new := sorted(too_large - known)):
            self._warn(f"too large to copy into the home of a check with secrets: {', '.join(f'~/{p}' for p in new)}")
        known |= too_large
        return listing


def _search_path(home: Path, own: Path) -> Iterator[str]:
    """The real folder follows its copy, which may be left out or hold only what `setup` installs."""
    for folder in os.environ.get("PATH", os.defpath).split(os.pathsep):
        if home in Path(folder).parents:
            yield str(own / Path(folder).relative_to(home))
        yield folder


def _locks(real: Path, listing: Listing, shared: Collection[str]) -> Listing:
    """A lock beside a shared cache, or above it, may guard that cache, so it is shared too."""
    above = {str(parent) for path in shared for parent in Path(path).parents[:-1]}
    beside = (path for path, (kind, _) in listing.items() if kind == "file" and path.rpartition("/")[0] in above)
    return {path: ("link", str(real / path)) for path in beside if _LOCK.search(path.rpartition("/")[2])}


@contextmanager
def _sharing(real: Path, own: Path, shared: Collection[str]) -> Iterator[None]:
    """Link these caches to the user's own. One that the run is the first to make is moved there afterwards."""
    for path in sorted(shared):
        if (real / path).exists() and (link := caches.vacant(own, path)):
            link.symlink_to(real / path)
    try:
        yield
    finally:
        for path in sorted(shared):
            if (own / path).exists() and not os.path.lexists(real / path):
                with suppress(OSError):
                    (real / path).parent.mkdir(parents=True, exist_ok=True)
                    shutil.move(own / path, real / path)
