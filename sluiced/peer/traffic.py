"""How fast one branch's records change, as this peer sees it."""

from collections import deque

# The branch is crowded while this many versions have come within so many turns, or so many seconds.
_VERSIONS = 6
_WITHIN_TURNS = 30
_SHORTEST_S, _LONGEST_S = 8.0, 40.0


class Traffic:
    def __init__(self) -> None:
        self._seq: int | None = None
        self._seen_at: deque[float] = deque(maxlen=_VERSIONS)
        self.changed_at = float("-inf")

    def saw(self, seq: int, now: float) -> None:
        """A new version has been read. There may have been others since the last."""
        if self._seq is not None:
            self._seen_at.extend([now] * min(seq - self._seq, _VERSIONS))
        self._seq, self.changed_at = seq, now

    def is_crowded(self, now: float, turn_s: float) -> bool:
        within_s = min(max(_WITHIN_TURNS * turn_s, _SHORTEST_S), _LONGEST_S)
        return len(self._seen_at) == _VERSIONS and now - self._seen_at[0] < within_s
