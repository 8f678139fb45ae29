"""The latest snapshot of one repository, shared by all readers, so that many of them cost only one poll."""

import math
import time
from collections.abc import Callable

import anyio
from msgspec.structs import replace

from sluice_core.model.reports import Report
from sluice_core.model.snapshots import Snapshot
from sluiced.client.answers import answer
from sluiced.system.errors import BadInput, SluiceError, Unreachable

# A snapshot is made only for so long after the last reader, so a daemon that nobody asks pays nothing for it.
_WANTED_FOR_S = 60.0
# How long a reader waits for a newer snapshot: briefly if the cached one is usable, and longer if it is not.
_PATIENCE_S, _LONG_PATIENCE_S = 1.0, 30.0


class SnapshotCache:
    """For the event loop alone. `wake` starts a round, and `poll_s` is how old a snapshot may be."""

    def __init__(self, wake: Callable[[], None], poll_s: Callable[[], float]) -> None:
        self._wake, self._poll_s = wake, poll_s
        self.edition = 0  # Rises with each change.
        self._snapshot: Snapshot | None = None
        self._error: SluiceError | None = None
        self._fetched_at = self._written_at = self._wanted_at = -math.inf
        self._coming_from = -math.inf  # When the round in hand began, if it will post a snapshot.
        self._posted = anyio.Event()

    @property
    def is_wanted(self) -> bool:
        return time.monotonic() - self._wanted_at < _WANTED_FOR_S

    def expect(self, fetched_at: float) -> None:
        """A round begins. Whoever needs nothing newer waits for it, and starts no other."""
        self._coming_from = fetched_at if self.is_wanted else -math.inf

    def post(self, fetched_at: float, snapshot: Snapshot | None, error: SluiceError | None) -> None:
        """A round that began at `fetched_at` has ended. It gives the same snapshot again if nothing changed."""
        self._coming_from = -math.inf
        if snapshot is None and error is None:
            return
        self.edition += snapshot is not self._snapshot or (error is None) != (self._error is None)
        self._snapshot, self._error, self._fetched_at = snapshot, error, fetched_at
        self._posted.set()
        self._posted = anyio.Event()

    def note_write(self) -> None:
        """Someone on this host has written, so no earlier snapshot will do."""
        self._written_at = time.monotonic()
        self._wake()

    async def snapshot(self, *, fresh: bool = False) -> Snapshot:
        """Raises what the round raised, if it could not read the remote."""
        now = self._wanted_at = time.monotonic()
        needed = now if fresh else max(self._written_at, now - _WANTED_FOR_S)
        await self._since(needed, _LONG_PATIENCE_S)
        await self._since(now - max(self._poll_s(), _PATIENCE_S), _PATIENCE_S)
        if self._snapshot is None or self._fetched_at < needed:
            raise self._error or Unreachable("unreachable", "the remote is slow to answer", "try again")
        return replace(self._snapshot, now=time.time())

    async def keep_up(self, lag_s: float) -> None:
        """Wait, however long it takes, for a snapshot that is at most this much older than a poll allows."""
        now = self._wanted_at = time.monotonic()
        await self._since(now - self._poll_s() - lag_s, math.inf)

    async def ask(self, question: Report, *, fresh: bool = False) -> Report:
        """An id or a branch that is not known may have been pushed a moment ago, from another host."""
        snapshot = await self.snapshot(fresh=fresh)
        try:
            return answer(snapshot, question)
        except BadInput:
            if fresh:
                raise
        return answer(await self.snapshot(fresh=True), question)

    async def changed(self, edition: int, timeout_s: float) -> None:
        self._wanted_at = time.monotonic()
        with anyio.move_on_after(timeout_s):
            while self.edition == edition:
                await self._posted.wait()

    async def _since(self, moment: float, patience_s: float) -> None:
        if max(self._fetched_at, self._coming_from) < moment:
            self._wake()
        with anyio.move_on_after(patience_s):
            while self._fetched_at < moment:
                await self._posted.wait()
