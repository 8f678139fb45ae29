"""A user's working tree as a candidate, so that a `CheckRunner` can run checks on it.

The candidate is what `git add --all` would commit, made with a copy of the index in a repository of its own.
All of it lives outside the worktree, since tools that search upwards would otherwise find the user's files.
"""

import math
import os
import shutil
import threading
from collections.abc import Iterator, Mapping
from contextlib import ExitStack, contextmanager, suppress
from functools import cache
from pathlib import Path

from sluice_core.base.names import digest
from sluice_core.model.messages import COMMITTER_EMAIL, COMMITTER_NAME
from sluiced.git import layout
from sluiced.git.clone import Clone
from sluiced.places import disk
from sluiced.places.sandbox import CannotJudge, Deadline, Warn
from sluiced.system.errors import BadInput

_SETTINGS = (
    ("core.splitIndex", "false"),
    ("core.safecrlf", "false"),
    ("user.name", COMMITTER_NAME),
    ("user.email", COMMITTER_EMAIL),
)


@contextmanager
def room(clone: Clone, home: Path, cancel: threading.Event, warn: Warn) -> Iterator[Path]:
    """This worktree's directory under `home`, for one process at a time. Those of worktrees that are gone go."""
    directory = home / digest(str(clone.git_dir))[:16]
    directory.mkdir(mode=0o700, parents=True, exist_ok=True)
    if not (directory / "of").is_symlink():
        with suppress(FileExistsError):
            (directory / "of").symlink_to(clone.git_dir)
    for link in [path / "of" for path in home.iterdir()]:
        with suppress(OSError):
            if link.is_symlink() and not link.exists():
                disk.remove(link.parent)
    say_once = cache(lambda: warn("waiting for another sluicectl check in this worktree"))
    with ExitStack() as stack:
        try:
            stack.enter_context(disk.locked(directory / "lock", Deadline(math.inf, cancel, say_once)))
        except CannotJudge:
            raise KeyboardInterrupt from None
        yield directory


def commit_worktree(clone: Clone, repository: Path) -> str:
    """Make `repository` afresh, with the clone's tags, and give its commit of the working tree."""
    head = clone.git.run("rev-parse", "--verify", "--quiet", "HEAD").text
    if repository.exists():
        disk.remove(repository)
    sha256 = clone.setting("extensions.objectformat") == "sha256"
    layout.lay_out(repository, sha256=sha256, borrowing=[clone.common_dir / "objects"])
    if head and any(clone.common_dir.glob("objects/pack/*.promisor")):
        _fetch_missing_files(clone, head)
    (repository / "lfs").symlink_to(clone.common_dir / "lfs")  # Where git-lfs finds what has not been pushed.
    tags = clone.git.run("for-each-ref", "--format=%(objectname) %(refname)", "refs/tags").out
    (repository / "packed-refs").write_bytes(tags)
    for original in (clone.git_dir / "index", clone.common_dir / "shallow"):
        with suppress(FileNotFoundError):
            shutil.copy2(original, repository)
    env = {"GIT_INDEX_FILE": str(repository / "index"), "GIT_OBJECT_DIRECTORY": str(repository / "objects")}
    _git(clone, env, "add", "--all", "--sparse")
    tree = _git(clone, env, "write-tree")
    if head and tree == clone.git.run("rev-parse", f"{head}^{{tree}}").text:
        return head
    return _git(clone, env, "commit-tree", "--no-gpg-sign", "-m", "Working tree", *(("-p", head) if head else ()), tree)


def _fetch_missing_files(clone: Clone, head: str) -> None:
    """A partial clone lacks the files outside its sparse checkout. To count their lines, git fetches all at once."""
    nothing = _git(clone, {}, "hash-object", "-t", "tree", os.devnull)
    _git(clone, {}, "diff-tree", "-r", "--no-renames", "--shortstat", nothing, head)


def _git(clone: Clone, env: Mapping[str, str], *args: str) -> str:
    """Unlike a peer's git, this reads the user's settings: their ignores and filters decide what a commit holds."""
    ran = clone.git.run("-C", str(clone.worktree), *args, config=_SETTINGS, env=env, timeout_s=math.inf)
    if not ran.ok:
        message = f"cannot read the working tree: {ran.words}"
        raise BadInput("unreadable_worktree", message, "mend that, or list the path in .gitignore")
    return ran.text
