"""The client that asks a daemon. `socket.py` reaches this host's, and `http.py` a server, by the same routes."""

from collections.abc import Callable
from functools import cached_property, partial
from typing import TYPE_CHECKING

from sluiced.git.clone import Clone

if TYPE_CHECKING:
    from sluice_core.model.envelope import Arrival
    from sluiced.client.direct import DirectClient


class DaemonClient:
    """A direct client does what the daemon cannot. It is slow to import, so it opens at its first use."""

    def __init__(self, clone: Clone, open_direct: Callable[[], "DirectClient"]) -> None:
        self._clone, self._open_direct = clone, open_direct
        self._edition: str | None = None  # That of the latest answer.

    @cached_property
    def direct(self) -> "DirectClient":
        return self._open_direct()

    def interrupt(self) -> None:
        if "direct" in vars(self):
            self.direct.interrupt()

    def _deliver(self, branch: str, arrival: "Arrival") -> None:
        """One push is nearly always enough, and needs no fetch. The direct client settles any other."""
        from sluiced.client import sending
        from sluiced.git.protocol import Won

        if not isinstance(sending.push(self._clone, arrival), Won):
            self.direct.deliver(branch, arrival, partial(sending.push, self._clone))
