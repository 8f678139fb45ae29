"""How fast one branch's records change, as this peer sees it."""

from collections import deque

# The branch is crowded while this many versions have come within so many turns, or so many seconds.
_VERSIONS = 6
_WITHIN_TURNS = 30
_SHORTEST_S = 8.0


class Traffic:
    def __init__(self) -> None:
        self._seq: int | None = None
        self._seen_at: deque[float] = deque(maxlen=_VERSIONS)
        self.changed_at = float("-inf")
        self._looked_at = 0.0

    def saw(self, seq: int, now: float) -> None:
        """A new version has been read. Any others since the last look are taken to have come at an even pace."""
        if self._seq is not None and (count := seq - self._seq) > 0:
            apart_s = (now - self._looked_at) / count
            self._seen_at.extend(now - back * apart_s for back in reversed(range(min(count, _VERSIONS))))
        self._seq, self.changed_at, self._looked_at = seq, now, now

    def is_crowded(self, now: float, turn_s: float, longest_s: float) -> bool:
        self._looked_at = now
        within_s = min(max(_WITHIN_TURNS * turn_s, _SHORTEST_S), longest_s)
        return len(self._seen_at) == _VERSIONS and now - self._seen_at[0] < within_s
