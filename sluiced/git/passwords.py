"""Keeping a URL's password off command lines.

Git hands an HTTP URL to `git-remote-http` as an argument, which every user of the machine can see. So the password is
taken out of the URL, and git gets it from a credential helper that reads it from the settings in git's environment.
"""

import re
from urllib.parse import unquote

_WITH_PASSWORD = re.compile(r"(https?://)([^/:@]+):([^/@]+)@([^/@?#]+)(.*)")
_HELPER = '!f() { test "$1" != get || git config --get sluice.credential; }; f'


def without_password(url: str) -> str:
    found = _WITH_PASSWORD.fullmatch(url)
    return found.expand(r"\1\2@\4\5") if found else url


def remote_settings(name: str, url: str) -> dict[str, str]:
    """The settings, in order, by which git knows the URL as the remote `name`."""
    found = _WITH_PASSWORD.fullmatch(url)
    if not found or not (password := unquote(found[3], errors="surrogateescape")).isprintable():
        return {f"remote.{name}.url": url}
    site = found[1] + found[4]
    return {
        f"remote.{name}.url": without_password(url),
        f"credential.{site}.helper": "",  # The user's own helpers are neither asked for this site, nor told.
        f"credential.{site}/.helper": _HELPER,
        "sluice.credential": f"password={password}",
    }
