"""The worktrees of the user's clone, and which of them have work that the branch lacks."""

import os
from pathlib import Path
from typing import NamedTuple

from sluiced.git.clone import Clone


class Worktree(NamedTuple):
    path: Path
    head: str


def others(clone: Clone) -> list[Worktree]:
    """The clone's other worktrees that still exist."""
    found = []
    for entry in clone.git.run("worktree", "list", "--porcelain", "-z").out.split(b"\0\0"):
        fields = {name: value for name, _, value in (field.partition(b" ") for field in entry.split(b"\0"))}
        if b"HEAD" in fields and b"prunable" not in fields:
            found.append(Worktree(Path(os.fsdecode(fields[b"worktree"])), fields[b"HEAD"].decode()))
    return [worktree for worktree in found if worktree.path != clone.top]


def has_new_commits(clone: Clone, head: str, branch: str, tip: str | None) -> bool:
    """Whether `head` has a commit that is neither in `tip`, if the clone has it, nor in the branch as fetched."""
    known = filter(None, (tip, f"refs/remotes/{clone.remote_name}/{branch}"))
    ran = clone.git.run("rev-list", "--ignore-missing", "--max-count=1", head, "--not", *known, "--")
    return not ran.ok or bool(ran.out)
