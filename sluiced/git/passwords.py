"""Keeping a URL's password or token off command lines.

Git hands an HTTP URL to `git-remote-http` as an argument, which every user of the machine can see. So the password is
taken out of the URL, and so is a user's name that is long enough to be a token. Git gets them from the settings in its
environment, the password by way of a credential helper.

The URL that counts is the one that git arrives at, by way of any `pushurl`, `insteadOf` or `pushInsteadOf`.
"""

import re
from typing import NamedTuple
from urllib.parse import unquote

from sluiced.git.environment import Config
from sluiced.system.limits import MIN_TOKEN_CHARS

_WITH_USER = re.compile(
    r"(?P<scheme>(?i:https?|ftps?)://)(?P<user>[^/:]*)(:(?P<password>[^/]*))?@(?P<host>[^/@?#]+)(?P<path>.*)"
)
_FORGE_TOKEN = re.compile(r"(gh[opsu]_|github_pat_|glpat-).+|[0-9a-f]{40}")  # GitHub's, GitLab's and Gitea's.
_HELPER = '!f() { test "$1" != get || git config --get sluice.credential; }; f'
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
        user, password = (unquote(found[part] or "", errors="surrogateescape") for part in ("user", "password"))
        if set(user + password) & set("\0\r\n"):  # Git takes no such credential.
            return settings
        site = f"credential.{found['scheme']}{found['host']}"
        settings.append((f"{site}.username", user))
        # What is only a long name may have its password in one of the user's own helpers, which then come first.
        if found["password"] is not None or _FORGE_TOKEN.fullmatch(user):
            settings.append((f"{site}.helper", ""))  # They are neither asked for this site, nor told.
        return [*settings, (f"{site}/.helper", _HELPER), ("sluice.credential", f"password={password}")]


def without_password(url: str) -> str:
    """Also without a user's name that may be a token."""
    if not (found := _WITH_USER.fullmatch(url)):
        return url
    user = f"{found['user'].replace('@', '%40')}@" if 0 < len(found["user"]) < MIN_TOKEN_CHARS else ""
    return found["scheme"] + user + found["host"] + found["path"]
