"""What one MCP connection has submitted, so that a call with no id can mean the last of that.

Several agents may share a connection, as a client's subagents do, and a call does not say which of them made it.
They show as submissions from several worktrees or under several names. Then a call must say which it means.
"""

import threading
from pathlib import Path
from typing import NamedTuple

from sluice_core.base.text import some
from sluiced.system.errors import BadInput


class Sent(NamedTuple):
    id: str
    worktree: Path
    agent: str  # The name that the call gave, or that it had by default.


class Connection:
    def __init__(self) -> None:
        self._last: dict[tuple[Path, str], Sent] = {}
        self._lock = threading.Lock()  # Calls may overlap.

    def note(self, sent: Sent) -> None:
        with self._lock:
            self._last[sent.worktree, sent.agent] = sent

    def last(self, worktree: Path | None) -> Sent | None:
        """The last submission from that worktree, or from any. It raises if that could be one of several agents'."""
        with self._lock:
            found = [sent for sent in self._last.values() if worktree in (None, sent.worktree)]
        if len(found) > 1:
            named = some([f"{sent.id} ({sent.agent}, in {sent.worktree})" for sent in found])
            raise id_needed(f"this connection has submitted for several agents or worktrees: {named}")
        return found[0] if found else None


def id_needed(why: str) -> BadInput:
    return BadInput("no_submission", why, "give `id`, which submit returned; status lists the submissions")
