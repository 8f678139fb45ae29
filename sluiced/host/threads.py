"""The bridge between the event loop and the worker threads, in which all git calls and runs block."""

import asyncio
import math
from collections.abc import Callable
from contextlib import suppress
from functools import partial

import anyio
from anyio import to_thread
from anyio.abc import TaskGroup


class Threads:
    """Made on the event loop; its methods are for any thread. A worker that raises stops the daemon."""

    def __init__(self, tasks: TaskGroup) -> None:
        self._tasks, self._loop = tasks, asyncio.get_running_loop()
        # Work waiting for a thread. `limiter`, below, is unbounded so that long runs cannot starve the rounds.
        self._due: asyncio.Queue[Callable[[], None]] = asyncio.Queue()
        self.limiter = anyio.CapacityLimiter(math.inf)

    def on_loop(self, call: Callable[[], object]) -> None:
        self._loop.call_soon_threadsafe(call)

    def spawn(self, work: Callable[[], None]) -> None:
        self.on_loop(lambda: self._due.put_nowait(work))

    async def serve(self) -> None:
        """Start each spawned job in a thread. This needs a task, since a loop callback cannot start one."""
        while True:
            work = await self._due.get()
            with suppress(RuntimeError):  # The group has ended, so the daemon is stopping.
                self._tasks.start_soon(partial(to_thread.run_sync, work, limiter=self.limiter))


class Wakeup:
    """Wakes one waiter. A wake-up between `reset` and `wait` is not lost."""

    def __init__(self, threads: Threads) -> None:
        self._threads = threads
        self._rung = anyio.Event()

    def ring(self) -> None:
        self._threads.on_loop(lambda: self._rung.set())

    def reset(self) -> None:
        self._rung = anyio.Event()

    async def wait(self, timeout_s: float) -> None:
        with anyio.move_on_after(timeout_s):
            await self._rung.wait()
