"""How long this peer's fetches and pushes take, which is how long a turn must be."""

# One slow sample may be a freeze, so it counts for only so much.
_MOST_FIRST_S = 3.0
_MOST_GROWTH = 4
# A peer that waits too long seldom pushes, and so seldom learns better. One quick push must be enough.
_MOST_OVER_LATEST = 2


class Latency:
    def __init__(self) -> None:
        self._fetch_s = self._push_s = 0.03
        self._has_pushed = False

    @property
    def fetch_s(self) -> float:
        """Seconds for a fetch with new data. Empty fetches lower the average, so it is at least half a push."""
        return max(self._fetch_s, self._push_s / 2)

    @property
    def turn_s(self) -> float:
        return 1.5 * (self.fetch_s + self._push_s)

    def fetched(self, seconds: float) -> None:
        self._fetch_s += (min(seconds, _MOST_GROWTH * self.fetch_s) - self._fetch_s) / 4

    def pushed(self, seconds: float) -> None:
        if self._has_pushed:
            self._push_s += (min(seconds, _MOST_GROWTH * self._push_s) - self._push_s) / 4
            self._push_s = min(self._push_s, _MOST_OVER_LATEST * seconds)
        else:
            self._push_s, self._has_pushed = min(max(seconds, self._push_s), _MOST_FIRST_S), True
