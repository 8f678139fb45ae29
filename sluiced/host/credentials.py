"""Every credential that the daemon holds, or that git holds for it. They are masked in all that it publishes."""

import os
import re
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

from sluiced.config.load import Config
from sluiced.git.cli import Git
from sluiced.system.credentials import Credentials, found_in, in_environment
from sluiced.system.limits import MAX_SECRET_BYTES

# As in a kubeconfig, and in a credential helper that is written out in git's config.
_LABELLED = re.compile(r"""\b(?:password|token:|client-key-data:)[ \t=]+["']?([^\s"';$]{8,})""")
_USERS_FILES = ("~/.git-credentials", "~/.config/git/credentials")
_IN_NETRC = re.compile(r"""\bpassword\s+(?:"([^"]{6,})"|(\S{6,}))""")
_FROM_HELPER = re.compile(r"^password=(.{6,})$", re.MULTILINE)
_HELPER_S = 5
_SERVICE_ACCOUNT_TOKEN = Path("/var/run/secrets/kubernetes.io/serviceaccount/token")


def held(config: Config) -> Credentials:
    return Credentials(
        {*config.credentials, *in_environment(), *_keys(config), *_of_tools(config), *_of_helpers(config)}
    )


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


def _of_helpers(config: Config) -> Iterator[str]:
    """What git's credential helpers would give for each remote now. Nobody is prompted."""
    for url in {repo.url for repo in config.repos if repo.url.lower().startswith(("http://", "https://"))}:
        asked = os.fsencode(f"url={url}\n\n")
        ran = Git(Path(os.devnull)).run("credential", "fill", stdin=asked, env={"GIT_ASKPASS": ""}, timeout_s=_HELPER_S)
        yield from _FROM_HELPER.findall(ran.text)


def _text_of(path: Path) -> str:
    """What this user cannot read, its checks cannot print."""
    with suppress(OSError, RuntimeError), path.expanduser().open(errors="replace") as file:
        return file.read(MAX_SECRET_BYTES)
    return ""
