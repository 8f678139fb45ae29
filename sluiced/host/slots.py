"""Sharing a host's slots among the queues of all its repositories.

A queue that wants a slot is *hungry*. A free slot goes to the hungry repository that holds fewest, and within it to
the branch that holds fewest. Ties go to whichever was served longest ago. If that one does not take the slot soon, it
goes to the next.
"""

import threading
import time
from collections import Counter
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from itertools import count

QueueName = tuple[str, str]  # The repository and the branch.

_KEPT_FOR_S = 2.0


class Slots:
    """For any thread."""

    def __init__(self, total: int) -> None:
        self._total = total
        self._changed = threading.Condition()
        self._held: Counter[QueueName] = Counter()
        self._served: dict[QueueName, float] = {}
        self._hungry: dict[QueueName, Callable[[], None]] = {}
        self._holders: dict[QueueName, Callable[[], None]] = {}
        self._freed_at = time.monotonic()
        self._in_use: set[int] = set()

    def resize(self, total: int) -> None:
        with self._changed:
            self._total = total
            self._changed.notify_all()

    def offer(self, queue: QueueName, most_for_repository: int | None) -> int:
        """How many runs this queue may claim now."""
        with self._changed:
            free = self._total - self._held.total()
            if time.monotonic() - self._freed_at < _KEPT_FOR_S:
                free -= sum(self._goes_before(other, queue) for other in self._hungry if other != queue)
            if most_for_repository is not None:
                free = min(free, most_for_repository - self._held_by(queue[0]))
            return max(free, 0)

    def set_hungry(self, queue: QueueName, wake: Callable[[], None] | None) -> None:
        """A queue that becomes hungry wakes those that hold slots, since a run that only explains gives way."""
        with self._changed:
            is_new = wake is not None and queue not in self._hungry
            if wake:
                self._hungry[queue] = wake
            else:
                self._hungry.pop(queue, None)
            holders = [ring for other, ring in self._holders.items() if is_new and other != queue and self._held[other]]
        for ring in holders:
            ring()

    def is_wanted_by_another(self, queue: QueueName) -> bool:
        with self._changed:
            return any(other != queue for other in self._hungry)

    def hold(self, queue: QueueName, wake: Callable[[], None] = lambda: None) -> None:
        with self._changed:
            self._holders[queue] = wake
            self._held[queue] += 1
            self._served[queue] = time.monotonic()

    def release(self, queue: QueueName) -> None:
        with self._changed:
            self._held[queue] -= 1
            self._freed_at = time.monotonic()
            wakes = [wake for other, wake in self._hungry.items() if other != queue]
        for wake in wakes:
            wake()

    @contextmanager
    def occupy(self, cancel: threading.Event) -> Iterator[int | None]:
        """The number of a slot to work in, or None if cancelled first.

        A run waits here while a cancelled one is being ended, or if two repositories claimed at once.
        """
        with self._changed:
            while len(self._in_use) >= self._total and not cancel.is_set():
                self._changed.wait(0.2)
            slot = None if cancel.is_set() else next(number for number in count() if number not in self._in_use)
            if slot is not None:
                self._in_use.add(slot)
        try:
            yield slot
        finally:
            with self._changed:
                self._in_use -= {slot}
                self._changed.notify_all()

    def _held_by(self, repository: str) -> int:
        return sum(held for queue, held in self._held.items() if queue[0] == repository)

    def _goes_before(self, first: QueueName, second: QueueName) -> bool:
        def claim(queue: QueueName) -> tuple[int, float, int, float]:
            served = max((at for other, at in self._served.items() if other[0] == queue[0]), default=0.0)
            return self._held_by(queue[0]), served, self._held[queue], self._served.get(queue, 0.0)

        return claim(first) < claim(second)
