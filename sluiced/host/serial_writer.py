"""Runs HTTP write commands one at a time, in a separate git mirror, so they never block the round."""

from collections.abc import Callable
from typing import TypeVar

import anyio
from anyio import to_thread

from sluiced.client.writer import QueueWriter
from sluiced.git.access import Access

T = TypeVar("T")


class SerialWriter:
    """For the event loop alone. It opens at its first use, and serves one caller at a time."""

    def __init__(self, open_writer: Callable[[], QueueWriter], address: Callable[[], tuple[str, Access]]) -> None:
        self._open_writer, self._address = open_writer, address
        self._writer: QueueWriter | None = None
        self._turn = anyio.CapacityLimiter(1)

    async def run(self, work: Callable[[QueueWriter], T]) -> T:
        def attend() -> T:
            writer = self._writer = self._writer or self._open_writer()
            writer.begin_again(*self._address())
            return work(writer)

        return await to_thread.run_sync(attend, limiter=self._turn)

    def interrupt(self) -> None:
        if self._writer:
            self._writer.interrupt()
