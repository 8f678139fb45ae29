"""Naming a repository, however its URL is spelt. It is on the path of every command, so it stays light."""

import os
import re
from urllib.parse import quote

_URL = re.compile(r"(?:[a-z+]+://(?:[^/]*@)?([^/]+)/|(?:[^/:]*@)?([^/:]+):)(.*)", re.IGNORECASE | re.DOTALL)
_HELPER = re.compile(r"^([\w+.-]+::)+(?=(https?|ftps?)://)", re.IGNORECASE)
_USUAL_PORT = re.compile(r":(22|80|443)$")


def canonical(url: str) -> str:
    """Without remote helper, scheme, credentials or `.git`. A path is made real."""
    found = None if url.startswith("file://") else _URL.fullmatch(_HELPER.sub("", url))
    if found:
        host = _USUAL_PORT.sub("", (found[1] or found[2]).lower())
        return f"{host}:{found[3].strip('/').removesuffix('.git')}"
    path = os.path.expanduser(url.removeprefix("file://"))  # noqa: PTH111
    return os.path.realpath(path).removesuffix("/.git")


def is_same_repository(one: str, other: str) -> bool:
    """Going by the ends of their paths, since hosts know one remote by different names, or have it as a path."""
    paths = (canonical(url).rpartition(":")[2].removesuffix(".git").lower().lstrip("~") for url in (one, other))
    shorter, longer = sorted((f"/{path.strip('/')}" for path in paths), key=len)
    return longer.endswith(shorter)


def route(repo: str, *parts: str) -> str:
    """The path of one of a repository's routes on a daemon."""
    return "/api/repos/" + "/".join(quote(part, safe="", errors="replace") for part in (repo, *parts))


def fingerprint(url: str, prefix: str) -> str:
    """Names a daemon's folder for one repository, so that nothing learnt of one remote is held against another."""
    from sluice_core.base.names import digest

    return digest(canonical(url), prefix)[:8]
