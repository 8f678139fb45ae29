"""The base of the socket and HTTP clients. Whatever needs the clone's own commits goes to a direct client."""

from collections.abc import Callable
from functools import cached_property, partial
from typing import TYPE_CHECKING

from sluice_core.model.reports import Report
from sluiced.git.clone import Clone

if TYPE_CHECKING:
    from sluice_core.model.envelope import Arrival
    from sluice_core.model.history import BranchChange
    from sluice_core.undo.undoing import Undo
    from sluiced.client.direct import DirectClient


class DelegatingClient:
    """Part of a `Client`. The direct client behind it is slow to import, so it opens at its first use."""

    def __init__(self, clone: Clone, open_direct: Callable[[], "DirectClient"]) -> None:
        self._clone, self._open_direct = clone, open_direct

    @cached_property
    def direct(self) -> "DirectClient":
        return self._open_direct()

    def forecast(self, branch: str, head: str, sender: Report) -> Report:
        return self.direct.forecast(branch, head, sender)

    def preview_undo(self, branch: str, command: "Undo") -> Report:
        return self.direct.preview_undo(branch, command)

    def find_outside(self, branch: str, commit: str) -> "BranchChange | None":
        return self.direct.find_outside(branch, commit)

    def bring_combination(self, id: str) -> Report:
        return self.direct.bring_combination(id)

    def interrupt(self) -> None:
        if "direct" in vars(self):
            self.direct.interrupt()

    def _deliver(self, branch: str, arrival: "Arrival") -> None:
        """One push is nearly always enough, and needs no fetch. The direct client settles any other."""
        from sluiced.client import sending
        from sluiced.git.protocol import Won

        if not isinstance(sending.push(self._clone, arrival), Won):
            self.direct.deliver(branch, arrival, partial(sending.push, self._clone))
