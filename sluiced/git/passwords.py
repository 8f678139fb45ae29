"""Keeping a URL's password or token off command lines.

Git hands an HTTP URL to `git-remote-http` as an argument, which every user of the machine can see. So the password is
taken out of the URL, and so is a user's name that is long enough to be a token. Git gets them from the settings in its
environment, the password by way of a credential helper.

The URL that counts is the one that git arrives at, by way of any `pushurl`, `insteadOf` or `pushInsteadOf`.
It may follow the name of a remote helper, as in `helper::https://…`.
"""

import re
from typing import NamedTuple
from urllib.parse import unquote

from sluiced.git.environment import Config
from sluiced.system.limits import MIN_TOKEN_CHARS

_WITH_USER = re.compile(
    r"(?P<helper>([\w+.-]+::)*)(?P<scheme>(?i:https?|ftps?)://)"
    r"(?P<user>[^/:]*)(:(?P<password>[^/]*))?@(?P<host>[^/@?#]+)(?P<path>.*)"
)
_FORGE_TOKEN = re.compile(r"(gh[opsu]_|github_pat_|glpat-).+|[0-9a-f]{40}")  # GitHub's, GitLab's and Gitea's.
# Git rewrites a URL once, by its longest match. So none of the user's rules touches one that it reaches through this.
_PLACEHOLDER = "sluice-without-password:"


class NamedUrl(NamedTuple):
    """A remote as the user wrote it, and the name that stands for it on git's command line."""

    name: str
    url: str
    push_url: str = ""

    @property
    def as_written(self) -> Config:
        urls = {"url": self.url, "pushurl": self.push_url}
        return [(f"remote.{self.name}.{key}", url) for key, url in urls.items() if url]

    def leading_to(self, url: str) -> Config:
        """The settings, in order, for a call in which git would arrive at `url`."""
        found, shown = _WITH_USER.fullmatch(url), without_password(url)
        if not found or shown == url:
            return self.as_written
        settings = [
            *NamedUrl(self.name, _PLACEHOLDER, _PLACEHOLDER).as_written,
            (f"url.{shown}.insteadOf", _PLACEHOLDER),
        ]
        return [*settings, *_credential(found, "", 0)]


def rewriting(written: str, url: str, number: int) -> Config:
    """For a remote that git calls by itself, as a partial clone does for what it lacks. `written` leads to `url`.

    It gets a made-up user, so that its password is offered for no other URL of that site. `number` counts from 1.
    """
    found = _WITH_USER.fullmatch(url)
    if not found or without_password(url) == url:
        return []
    user = f"sluice-{number}@" if _is_whole(found) else ""
    return [(f"url.{_with_user(found, user)}.insteadOf", written), *_credential(found, user, number)]


def _credential(found: re.Match[str], shown_user: str, number: int) -> Config:
    user, password = (unquote(found[part] or "", errors="surrogateescape") for part in ("user", "password"))
    if set(user + password) & set("\0\r\n"):  # Git takes no such credential.
        return []
    site, key = f"credential.{found['scheme']}{shown_user}{found['host']}", f"sluice.for-{number}"

    def helper(part: str) -> str:
        return f'!f() {{ test "$1" != get || git config --get {key}.{part}; }}; f'

    settings = [(f"{key}.name", f"username={user}"), (f"{key}.word", f"password={password}")]
    # What is only a long name may have its password in one of the user's own helpers, which then come first.
    if _is_whole(found):
        settings.append((f"{site}.helper", ""))  # They are neither asked for this site, nor told.
    name = (f"{site}.helper", helper("name")) if shown_user else (f"{site}.username", user)
    return [*settings, name, (f"{site}/.helper", helper("word"))]


def _is_whole(found: re.Match[str]) -> bool:
    return found["password"] is not None or bool(_FORGE_TOKEN.fullmatch(unquote(found["user"])))


def _with_user(found: re.Match[str], user: str) -> str:
    return found["helper"] + found["scheme"] + user + found["host"] + found["path"]


def without_password(url: str) -> str:
    """Also without a user's name that may be a token."""
    if not (found := _WITH_USER.fullmatch(url)):
        return url
    user = f"{found['user'].replace('@', '%40')}@" if 0 < len(found["user"]) < MIN_TOKEN_CHARS else ""
    return _with_user(found, user)
