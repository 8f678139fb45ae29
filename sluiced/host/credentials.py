"""Every credential that the daemon holds, or that git holds for it. They are masked in all that it publishes."""

import os
import re
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

from sluiced.config.load import Config
from sluiced.git.cli import Git
from sluiced.system.credentials import Credentials, found_in, in_environment
from sluiced.system.limits import MAX_GIT_SILENCE_S, MAX_SECRET_BYTES, MIN_TOKEN_CHARS

# As in a kubeconfig, and in a credential helper that is written out in git's config.
_LABELLED = re.compile(r"""\b(?:password|token:|client-key-data:)[ \t=]+["']?([^\s"';$]{8,})""")
_USERS_FILES = ("~/.git-credentials", "~/.config/git/credentials")
_IN_NETRC = re.compile(r"""\bpassword\s+(?:"([^"]{6,})"|(\S{6,}))""")
_FROM_HELPER = re.compile(rf"^(?:password=(.{{6,}})|username=(.{{{MIN_TOKEN_CHARS},}}))$", re.MULTILINE)
_REWRITE = re.compile(r"url\.(.*)\.(?:push)?insteadof\n(.*)", re.DOTALL)
_OVER_HTTP = re.compile(r"(?:[\w+.-]+::)*(https?://.*)", re.IGNORECASE)
_FIRST_ANSWER_S = 5
_SERVICE_ACCOUNT_TOKEN = Path("/var/run/secrets/kubernetes.io/serviceaccount/token")


class Held:
    """It only grows, since an old credential may still work."""

    def __init__(self, config: Config) -> None:
        self._values: set[str] = set()
        self._unanswered: set[str] = set()  # The URLs for which no credential helper has given anything.
        self.read(config)

    def read(self, config: Config) -> None:
        self.add(*config.credentials, *in_environment(), *_keys(config), *_of_tools(config))
        self._unanswered = set(_http_urls(config))
        self._ask_helpers(_FIRST_ANSWER_S)
        self._has_waited = False  # One that hangs is waited for at length only once.

    def add(self, *values: str) -> None:
        self._values.update(values)

    def now(self) -> Credentials:
        """It may block, since a helper that was slow or failed is asked again. Git may have had its answer since."""
        self._ask_helpers(_FIRST_ANSWER_S if self._has_waited else MAX_GIT_SILENCE_S)
        self._has_waited = True
        return Credentials(self._values.copy())

    def _ask_helpers(self, timeout_s: float) -> None:
        """Nobody is prompted."""
        for url in self._unanswered.copy():
            git, asked = Git(Path(os.devnull)), os.fsencode(f"url={url}\n\n")
            ran = git.run("credential", "fill", stdin=asked, env={"GIT_ASKPASS": ""}, timeout_s=timeout_s)
            self.add(*(password or name for password, name in _FROM_HELPER.findall(ran.text)))
            if ran.ok:
                self._unanswered.discard(url)


def _keys(config: Config) -> Iterator[str]:
    paths = (config.signing_key, config.tls_key or config.tls_cert, config.kubernetes and _SERVICE_ACCOUNT_TOKEN)
    return (_text_of(path) for path in paths if path)


def _of_tools(config: Config) -> Iterator[str]:
    """Those by which git reaches the remote, and the daemon its cluster."""
    kubeconfigs = os.environ.get("KUBECONFIG", "~/.kube/config").split(os.pathsep) if config.kubernetes else []
    files = [_text_of(Path(name)) for name in (*_USERS_FILES, *kubeconfigs)]
    for text in (Git().run("config", "--list").text, *files):
        yield from (*found_in(text), *_LABELLED.findall(text))
    yield from (quoted or bare for quoted, bare in _IN_NETRC.findall(_text_of(Path("~/.netrc"))))


def _http_urls(config: Config) -> Iterator[str]:
    """Those at which git may arrive for a remote, to fetch or to push."""
    settings = Git(Path(os.devnull)).run("config", "--list", "-z").text.split("\0")
    rewrites = [("", ""), *(found.groups() for found in map(_REWRITE.fullmatch, settings) if found)]
    for repo in config.repos:
        urls = (new + repo.url.removeprefix(old) for new, old in rewrites if repo.url.startswith(old))
        yield from (found[1] for found in map(_OVER_HTTP.fullmatch, urls) if found)


def _text_of(path: Path) -> str:
    """What this user cannot read, its checks cannot print."""
    with suppress(OSError, RuntimeError), path.expanduser().open(errors="replace") as file:
        return file.read(MAX_SECRET_BYTES)
    return ""
