"""What the clients share that act with the user's own git credentials, and not through a server."""

import time
from abc import ABC, abstractmethod
from typing import TYPE_CHECKING

from sluiced.git.clone import Clone
from sluiced.system.limits import MAX_READER_POLL_S

if TYPE_CHECKING:
    from sluice_core.commands import Command


class LocalClient(ABC):
    _clone: Clone
    longest_wait_s: float = MAX_READER_POLL_S
    bound_name: str | None = None

    @abstractmethod
    def do(self, branch: str, command: "Command") -> None: ...

    def permit(self, submitter: str) -> None:  # noqa: B027
        """Whoever can push may use any name."""

    def restore(self, branch: str) -> None:
        from sluice_core.commands import Restore
        from sluiced.client.copies import last_copy

        self.do(branch, Restore(copy=last_copy(self._clone, branch), at=time.time()))
