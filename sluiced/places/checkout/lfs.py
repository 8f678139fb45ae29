"""Git LFS: a check sees the content, or there is no result.

Content is fetched first, with the host's credentials. The checkout then only copies from that store.
"""

import os
import shutil
from collections.abc import Mapping
from pathlib import Path

from sluiced.git.access import Access
from sluiced.places.checkout import addresses
from sluiced.places.checkout.gitdir import GitDir
from sluiced.places.sandbox import CannotJudge

_POINTER_START = b"version https://git-lfs.github.com/spec/"
_MAX_POINTER_BYTES = 1024


def is_installed() -> bool:
    return shutil.which("git-lfs") is not None


def fetch(git: GitDir, commit: str, url: str, server: str, store: Path, access: Access) -> dict[str, str]:
    """Fill the store, and return the configuration that checks files out of it."""
    # By a link, because git-lfs would look under `lfs.storage` for the content of a remote on a path too.
    store.mkdir(exist_ok=True)
    if not (git.path / "lfs").is_symlink():
        (git.path / "lfs").symlink_to(store)
    config = {"lfs.storage": "lfs", "lfs.fetchinclude": "", "lfs.fetchexclude": ""}
    source = {"remote.origin.url": _as_url(url), "lfs.fetchrecentalways": "false"}
    source |= {"lfs.url": _as_url(server)} if server else {}
    try:
        git.run("lfs", "fetch", "origin", commit, config=config | source, access=access)
    except CannotJudge as error:
        raise CannotJudge(f"Git LFS content could not be fetched: {error}") from None
    # With a URL of its own, the filter ignores the one in the candidate's `.lfsconfig`.
    offline = {"lfs.url": f"file://{os.devnull}", "lfs.skipdownloaderrors": "false"}
    return config | offline | {"filter.lfs.process": "git-lfs filter-process", "filter.lfs.required": "true"}


def verified(git: GitDir, tree: Path, env: Mapping[str, str]) -> list[str]:
    """The files that are kept in LFS. Raises `CannotJudge` if one of them is still a pointer."""
    paths = os.fsdecode(git.run("ls-files", "-z", ":(attr:filter=lfs)", env=env)).split("\0")[:-1]
    for path in paths:
        if _is_pointer(tree / path):
            cause = "its content is missing" if is_installed() else "git-lfs is not installed on this host"
            raise CannotJudge(f"{path} is kept in Git LFS, and {cause}")
    return paths


def _is_pointer(path: Path) -> bool:
    if path.is_symlink() or not path.is_file() or path.stat().st_size > _MAX_POINTER_BYTES:
        return False
    text = path.read_bytes()
    return text.lstrip().startswith(_POINTER_START) and b"\n<<<<<<<" not in text  # Two in conflict point nowhere.


def _as_url(address: str) -> str:
    path = addresses.local_path(address)
    return f"file://{path}" if path else address
