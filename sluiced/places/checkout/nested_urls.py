"""Looking inside submodules for URLs that the tree before a submission does not name. None of those is fetched."""

from collections.abc import Iterator
from contextlib import suppress
from functools import cache
from pathlib import Path

from sluice_core.base.limits import MAX_REASON_CHARS
from sluice_core.base.text import one_line
from sluice_core.model.cards import NewUrl
from sluice_core.model.step_io import Unapproved
from sluice_core.policy.model import URL_FILES
from sluiced.git import settings
from sluiced.git.settings import Settings
from sluiced.places.checkout import addresses, gitdir, submodules
from sluiced.places.checkout.gitdir import GitDir
from sluiced.places.protocol import Source
from sluiced.places.sandbox import CannotJudge, Deadline
from sluiced.system.limits import MAX_SUBMODULES


class NeedsApproval(CannotJudge):
    def __init__(self, found: NewUrl) -> None:
        super().__init__(f"{found.id} names a new URL in {found.path}, and waits for approval")
        self.found = found


def refuse_new_urls(change: Unapproved, source: Source, cache_directory: Path, deadline: Deadline) -> None:
    walk = _Walk(source, cache_directory, deadline)
    known = cache(lambda: {url for _, url in walk.urls(change.before, must_fetch=False)})
    for path, url in walk.urls(change.after, must_fetch=True):
        if path not in URL_FILES and url not in known():
            raise NeedsApproval(NewUrl(change.id, one_line(path, MAX_REASON_CHARS)))


class _Walk:
    def __init__(self, source: Source, cache_directory: Path, deadline: Deadline) -> None:
        self._source, self._cache_directory, self._deadline = source, cache_directory, deadline

    def urls(self, root: str, *, must_fetch: bool) -> Iterator[tuple[str, str]]:
        """Each URL at any depth, after the file that names it. It is given before anything is fetched from it."""
        parts = [("", self._source.git_dir, root, self._source.url)]
        for prefix, repository, tree, parent in parts:
            git = GitDir(repository, self._deadline)
            entries = gitdir.entries(git, tree)
            files = {name: self._settings(git, entries[name][1]) for name in URL_FILES if name in entries}
            for name, found in files.items():
                yield from ((prefix + name, self._address(url, parent)) for url in sorted(settings.urls(found)))
            for path, url in settings.submodules(files.get(".gitmodules", [])).items():
                mode, commit = entries.get(path, ("", ""))
                if mode != gitdir.SUBMODULE:
                    continue
                if len(parts) > MAX_SUBMODULES:
                    raise CannotJudge(f"too many submodules: the limit is {MAX_SUBMODULES} in all")
                try:
                    address = addresses.resolve(url, parent, self._source.url)
                    fetched = submodules.fetched(
                        self._cache_directory, address, commit, self._source.access, self._deadline
                    )
                    parts.append((f"{prefix}{path}/", fetched, commit, address))
                except CannotJudge as error:
                    self._deadline.check()
                    if must_fetch:  # The tree before may have a broken submodule, which this submission mends.
                        raise CannotJudge(f"submodule {path} could not be fetched: {error}") from None

    def _settings(self, git: GitDir, blob: str) -> Settings:
        try:
            return git.settings(blob)
        except CannotJudge:
            self._deadline.check()
            return [("url", f"unreadable {blob}")]

    def _address(self, url: str, parent: str) -> str:
        """One relative URL means different repositories in different submodules."""
        with suppress(CannotJudge):
            return addresses.resolve(url, parent, self._source.url)
        return url
