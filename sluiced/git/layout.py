"""Laying out an empty repository. `git init` would cost a process, and would follow the user's defaults."""

import os
from collections.abc import Iterable
from pathlib import Path

from sluiced.system.files import put

_FOLDERS = ("objects", "objects/info", "objects/pack", "refs", "refs/heads", "refs/tags")


def lay_out(path: Path, *, sha256: bool, bare: bool = True, borrowing: Iterable[Path] = ()) -> None:
    """Objects and refs that are there already stay. `borrowing` are other repositories' object directories."""
    for folder in (path, *(path / name for name in (*_FOLDERS, *(() if bare else ("hooks", "info"))))):
        if folder.is_file():
            folder.unlink()
        folder.mkdir(parents=True, exist_ok=True)
    config = f"[core]\n\trepositoryformatversion = {sha256:d}\n\tfilemode = true\n\tbare = {bare:d}\n"
    config += "" if bare else "[submodule]\n\tactive = .\n"  # Or `--recurse-submodules` would pass them over.
    config += "[extensions]\n\tobjectformat = sha256\n" if sha256 else ""
    put(path / "config", config.encode())
    # HEAD names no real branch, since some versions of git take a bare repository's attributes from it.
    put(path / "HEAD", b"ref: refs/heads/sluice-has-no-head\n")
    if lenders := b"".join(os.fsencode(lender) + b"\n" for lender in borrowing):
        put(path / "objects/info/alternates", lenders)


def is_sha256(path: Path) -> bool | None:
    """How `lay_out` made this repository, or None if it has not."""
    return b"sha256" in (path / "config").read_bytes() if (path / "config").is_file() else None
