"""What the desks that stand in front of a daemon share: whatever needs the clone's own commits is done here."""

from collections.abc import Callable
from functools import cached_property
from typing import TYPE_CHECKING

from sluiced.desk.clone import Clone
from sluiced.desk.seam import Report

if TYPE_CHECKING:
    from sluice_core.envelope import Arrival
    from sluice_core.undo import Undo
    from sluiced.desk.direct import DirectDesk


class FrontDesk:
    """Part of a `Desk`. The direct desk behind it is slow to import, so it opens at its first use."""

    def __init__(self, clone: Clone, open_direct: Callable[[], "DirectDesk"]) -> None:
        self._clone, self._open_direct = clone, open_direct

    @cached_property
    def direct(self) -> "DirectDesk":
        return self._open_direct()

    def forecast(self, branch: str, head: str, sender: Report) -> Report:
        return self.direct.forecast(branch, head, sender)

    def preview_undo(self, branch: str, command: "Undo") -> Report:
        return self.direct.preview_undo(branch, command)

    def bring_combination(self, id: str) -> Report:
        return self.direct.bring_combination(id)

    def interrupt(self) -> None:
        if "direct" in vars(self):
            self.direct.interrupt()

    def _deliver(self, branch: str, arrival: "Arrival") -> None:
        """One push is nearly always enough. The direct desk settles one that did not plainly succeed."""
        from sluiced.desk import sending

        if not sending.push(self._clone, arrival.pin, arrival.ref).ok:
            self.direct.deliver(branch, arrival)
