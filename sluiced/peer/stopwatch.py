"""The clock for leases. It is monotonic, and stops while fetches fail, since others may be cut off too."""

from collections.abc import Iterable

from sluice_core.model.step_io import Timer


class Stopwatch:
    def __init__(self) -> None:
        self._last_began: float | None = None
        self.began = 0.0  # When the latest fetch began and ended, on this watch.
        self.ended = 0.0

    def fetched(self, began: float, ended: float) -> None:
        self.began = self.ended if self._last_began is None else self.began + (began - self._last_began)
        self.ended = self.began + ended - began
        self._last_began = began

    def failed(self) -> None:
        """Others may have been just as unable to write, so the time until the next good fetch is not counted."""
        self._last_began = None


class Timers:
    """The timers that one branch's decisions name."""

    def __init__(self, watch: Stopwatch) -> None:
        self._watch = watch
        self._started: dict[Timer, float] = {}

    def read(self) -> dict[Timer, float]:
        return {name: max(self._watch.began - started, 0.0) for name, started in self._started.items()}

    def keep(self, names: Iterable[Timer]) -> None:
        self._started = {name: self._started.get(name, self._watch.ended) for name in names}
