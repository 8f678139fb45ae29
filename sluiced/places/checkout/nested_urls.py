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


def refuse_new_urls(change: Unapproved, source: Source, shared: Path, deadline: Deadline) -> None:
    known = cache(lambda: {url for _, url in _urls(change.before, source, shared, deadline, must_fetch=False)})
    for path, url in _urls(change.after, source, shared, deadline, must_fetch=True):
        if path not in URL_FILES and url not in known():
            raise NeedsApproval(NewUrl(change.id, one_line(path, MAX_REASON_CHARS)))


def _urls(root: str, source: Source, shared: Path, deadline: Deadline, must_fetch: bool) -> Iterator[tuple[str, str]]:
    """Each URL at any depth, after the file that names it. It is given before anything is fetched from it."""
    parts = [("", source.git_dir, root, source.url)]
    for prefix, repository, tree, parent in parts:
        git = GitDir(repository, deadline)
        entries = git.entries(tree)
        files = {name: _settings(git, entries[name][1], deadline) for name in URL_FILES if name in entries}
        for name, found in files.items():
            yield from ((prefix + name, _address(url, parent, source)) for url in sorted(settings.urls(found)))
        for path, url in settings.submodules(files.get(".gitmodules", [])).items():
            mode, commit = entries.get(path, ("", ""))
            if mode != gitdir.SUBMODULE:
                continue
            if len(parts) > MAX_SUBMODULES:
                raise CannotJudge(f"too many submodules: the limit is {MAX_SUBMODULES} in all")
            try:
                address = addresses.resolve(url, parent, source.url)
                fetched = submodules.fetched(shared, address, commit, source.access, deadline)
                parts.append((f"{prefix}{path}/", fetched, commit, address))
            except CannotJudge as error:
                deadline.check()
                if must_fetch:  # The tree before may have a broken submodule, which this submission mends.
                    raise CannotJudge(f"submodule {path} could not be fetched: {error}") from None


def _settings(git: GitDir, blob: str, deadline: Deadline) -> Settings:
    try:
        return git.settings(blob)
    except CannotJudge:
        deadline.check()
        return [("url", f"unreadable {blob}")]


def _address(url: str, parent: str, source: Source) -> str:
    """One relative URL means different repositories in different submodules."""
    with suppress(CannotJudge):
        return addresses.resolve(url, parent, source.url)
    return url
