"""One repository's forge on this host: opened anew when its config changes, and lending git its token."""

import base64
import os
import re
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from urllib.parse import urlsplit

from sluiced.config.load import RepoConfig
from sluiced.forges.hosts import site_of
from sluiced.forges.protocol import RATIONED, UNRATIONED, ForgeConfig, ForgeError
from sluiced.forges.registry import open_forge
from sluiced.git.access import Access, trusting
from sluiced.git.cli import Git
from sluiced.peer.ports import ForgePort
from sluiced.system.errors import SluiceError, Unreachable

# What git says when a server answers 401: it looks for a password, and finds none or is refused again.
_UNAUTHORIZED = re.compile(r"could not read Username|unable to get password|Authentication failed|error: 401")


class ForgeLink:
    """`port` and `renew` are for the round's thread. `access` may be read from any."""

    def __init__(self, repo: Callable[[], RepoConfig], is_listening: bool) -> None:
        self._repo, self._is_listening = repo, is_listening
        self._opened_for: tuple[object, ...] = ()
        self._port: ForgePort | None = None
        self._lends_token = False
        self.access = trusting(repo().url)

    def port(self) -> ForgePort | None:
        repo = self._repo()
        if (settings := (repo.forge, repo.url, repo.pace)) != self._opened_for:
            self._opened_for, self._port, self._lends_token = settings, None, False
            if config := repo.forge:
                pace = RATIONED if repo.pace == "hosted" else UNRATIONED
                hears_webhooks = self._is_listening and bool(config.webhook_secret)
                self._port = ForgePort(open_forge(config), pace, hears_webhooks, config.source)
                self._lends_token = needs_token(repo.url, config)
        return self._port

    def renew(self) -> Access:
        """How git reaches the remote now. If an App's token cannot be renewed, the old one may still do."""
        port, url = self.port(), self._repo().url
        if not (port and self._lends_token):
            self.access = trusting(url)
        else:
            with suppress(ForgeError):
                self.access = with_token(url, port.forge.git_token())
        return self.access

    def as_refused_token(self, error: SluiceError | None) -> Unreachable | None:
        """A round's error, put in terms of the token if git was lent that and the remote did not take it."""
        if not (self._port and self._lends_token and error and _UNAUTHORIZED.search(error.message)):
            return None
        source = self._port.source
        return Unreachable(error.code, f"the remote refuses {source.name}, which git uses too", source.hint)


def needs_token(url: str, config: ForgeConfig) -> bool:
    """Whether git is to use the forge's token: over HTTP to the forge itself, and with no credentials of the user's."""
    if not url.lower().startswith(("http://", "https://")) or "@" in urlsplit(url).netloc:
        return False
    if site_of(url) != site_of(config.url):
        return False
    git = Git(Path(os.devnull))  # The daemon fetches in a repository of its own, whichever it was started in.
    if git.run("config", "--get-urlmatch", "http.extraheader", url).ok:
        return False
    return bool(config.app_id) or not git.run("credential", "fill", stdin=f"url={url}\n\n".encode()).ok


def with_token(url: str, token: tuple[str, str]) -> Access:
    """As a header, which no credential helper is asked to store."""
    return Access(
        [(f"http.{url}.extraheader", f"Authorization: Basic {base64.b64encode(':'.join(token).encode()).decode()}")]
    )
