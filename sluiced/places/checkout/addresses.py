"""Which URLs a candidate may make this host fetch from.

A network URL is allowed. A path is allowed only when the remote is itself a path, and then only within the
directory that holds the remote. Nothing is allowed that would name a program to run.
"""

import posixpath
import re
from pathlib import Path
from urllib.parse import unquote

from sluiced.places.sandbox import CannotJudge
from sluiced.system.errors import redact

_URL = re.compile(r"((?:https?|ssh|git)://(?:[^/\s@-][^/\s@]*@)?[\w\[][\w.:\[\]-]*)(/.*)?")
_SCP = re.compile(r"((?:\w[\w.-]*@)?\w[\w.-]*:)(?![:-]|//)(.*)")


def resolve(url: str, parent: str, remote: str) -> str:
    """The address that `url` means in the repository at `parent`, which `remote` led to."""
    if url.startswith(("./", "../")):
        host, path = _split(parent)
        url = host + posixpath.normpath(posixpath.join(path, url))
    if url.isprintable():
        if _split(url)[0]:
            return url
        path_of_url, path_of_remote = local_path(url), local_path(remote)
        if url.startswith(("/", "file:///")) and path_of_url and path_of_remote:
            root = path_of_remote.parent if path_of_remote.name == ".git" else path_of_remote
            if root.parent in path_of_url.parents:
                return str(path_of_url)
    raise CannotJudge(f"{redact(url)!r} is neither a network URL nor a repository beside the remote")


def local_path(url: str) -> Path | None:
    host, path = _split(url)
    is_remote = host or "://" in path or ":" in path.partition("/")[0]
    return None if is_remote or not path else Path(path)


def protocols(url: str) -> str:
    """The value of `GIT_ALLOW_PROTOCOL` for fetching from an address."""
    return "file" if local_path(url) else "https:http:ssh:git"


def _split(url: str) -> tuple[str, str]:
    """The part that names the host, which is empty for a path, and the path."""
    if found := _URL.fullmatch(url) or _SCP.fullmatch(url):
        return found[1], found[2] or ""
    if url.startswith("file:///"):
        url = unquote(url.removeprefix("file://"))
    return "", url if not url or ":" in url.partition("/")[0] else str(Path(url).resolve())
