"""Noticing that a command runs where nothing has changed, as when an agent has moved on to another worktree."""

from contextlib import suppress
from typing import NamedTuple

from sluiced.git import worktrees
from sluiced.git.clone import Clone
from sluiced.git.heads import has_uncommitted_changes
from sluiced.system.errors import BadInput

MAX_NAMED_WORKTREES = 10


class NothingNew(NamedTuple):
    """A worktree whose HEAD is in the branch already, and those of the same clone whose HEAD is not."""

    here: str
    branch: str
    elsewhere: list[str]

    def __str__(self) -> str:
        named, more = self.elsewhere[:MAX_NAMED_WORKTREES], self.elsewhere[MAX_NAMED_WORKTREES:]
        others = f"; there are new commits in {', '.join(named)}" if named else ""
        others += f" and {len(more)} more" if more else ""
        return f"{self.here} has no commit that {self.branch} lacks{others}"


def nothing_new(clone: Clone, branch: str, tip: str | None) -> NothingNew | None:
    if worktrees.has_new_commits(clone, "HEAD", branch, tip):
        return None
    busy = (other for other in worktrees.others(clone) if worktrees.has_new_commits(clone, other.head, branch, tip))
    return NothingNew(str(clone.top), branch, [str(other.path) for other in busy])


def unchanged_warnings(clone: Clone, branch: str) -> list[str]:
    """For a command that tests the working tree: a warning if that holds no work at all, committed or not."""
    with suppress(BadInput):  # The clone may have no remote to compare with.
        if (idle := nothing_new(clone, branch, None)) and not has_uncommitted_changes(clone):
            return [f"nothing is changed where this ran: {idle}"]
    return []
