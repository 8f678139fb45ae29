"""Holding a push back, so that peers do not race for every write. The core says whose turn it is, and this times it."""

from sluice_core.model.step_io import Decision
from sluiced.peer.latency import Latency
from sluiced.peer.ports import Ports

# A step that took longer than this many fetches is likely to be out of date.
_SLOW_FETCHES = 4
_SLOW_S = 0.25
# After a lost write a peer waits up to this many turns, even with news of its own, so that losers do not meet again.
_BACKOFF_TURNS = (2, 4)


class TurnTaking:
    def __init__(self, ports: Ports, latency: Latency) -> None:
        self._ports, self._latency = ports, latency
        self._waiting_since: tuple[str | None, float] | None = None  # For the turn after this version of the records.
        self._was_slow = False
        self._losses, self._backing_off_until = 0, float("-inf")

    def wait_s(
        self, decision: Decision, version: str | None, *, step_s: float, is_alone: bool, is_stopping: bool
    ) -> float | None:
        """None to push now. Otherwise the seconds to let other peers go first, before fetching and deciding again."""
        was_slow, self._was_slow = self._was_slow, False
        if not decision.pushes:
            self._waiting_since = None
            return None
        if not was_slow and not is_alone and step_s > max(_SLOW_S, _SLOW_FETCHES * self._latency.fetch_s):
            self._was_slow = True
            return 0.0
        now = self._ports.clock.monotonic()
        if not self._waiting_since or self._waiting_since[0] != version:
            self._waiting_since = (version, now)
        turn_at = self._waiting_since[1] + decision.patience_s + decision.turn * self._latency.turn_s
        if decision.records and not is_stopping:
            turn_at = max(turn_at, self._backing_off_until)
        return turn_at - now if turn_at > now else None

    def won(self) -> None:
        self._losses = 0

    def lost(self) -> float:
        """The seconds to back off for."""
        turns = _BACKOFF_TURNS[min(self._losses, len(_BACKOFF_TURNS) - 1)]
        wait_s = min(turns * self._latency.turn_s, self._ports.pace().lease_s / 6) * self._ports.jitter()
        self._losses, self._backing_off_until = self._losses + 1, self._ports.clock.monotonic() + wait_s
        return wait_s
