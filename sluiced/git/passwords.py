"""Keeping a URL's password or token off command lines.

Git hands an HTTP URL to `git-remote-http` as an argument, which every user of the machine can see. So the password is
taken out of the URL, and so is a user's name that is long enough to be a token. Git gets them from the settings in its
environment, the password by way of a credential helper.
"""

import re
from urllib.parse import unquote

from sluiced.system.limits import MIN_TOKEN_CHARS

_WITH_USER = re.compile(
    r"(?P<scheme>https?://)(?P<user>[^/:@]*)(:(?P<password>[^/@]*))?@(?P<host>[^/@?#]+)(?P<path>.*)"
)
_FORGE_TOKEN = re.compile(r"(gh[opsu]_|github_pat_|glpat-).+|[0-9a-f]{40}")  # GitHub's, GitLab's and Gitea's.
_HELPER = '!f() { test "$1" != get || git config --get sluice.credential; }; f'


def without_password(url: str) -> str:
    """Also without a user's name that may be a token."""
    if not (found := _WITH_USER.fullmatch(url)):
        return url
    user = f"{found['user']}@" if 0 < len(found["user"]) < MIN_TOKEN_CHARS else ""
    return found["scheme"] + user + found["host"] + found["path"]


def remote_settings(name: str, url: str) -> dict[str, str]:
    """The settings, in order, by which git knows the URL as the remote `name`."""
    found, shown = _WITH_USER.fullmatch(url), without_password(url)
    if not found or shown == url:
        return {f"remote.{name}.url": url}
    user, password = (unquote(found[part] or "", errors="surrogateescape") for part in ("user", "password"))
    if not (user + password).isprintable():
        return {f"remote.{name}.url": url}
    site = f"credential.{found['scheme']}{found['host']}"
    settings = {f"remote.{name}.url": shown, f"{site}.username": user}
    # What is only a long name may have its password in one of the user's own helpers, which then come first.
    if found["password"] is not None or _FORGE_TOKEN.fullmatch(user):
        settings[f"{site}.helper"] = ""  # They are neither asked for this site, nor told.
    return settings | {f"{site}/.helper": _HELPER, "sluice.credential": f"password={password}"}
