"""A bounded cache that forgets what was used least lately."""

from collections import OrderedDict
from collections.abc import Callable, Hashable
from typing import Generic, TypeVar

MAX_CACHED_ANSWERS = 4_096

K = TypeVar("K", bound=Hashable)
V = TypeVar("V")

_ALWAYS_KEPT = 16  # However heavy: a merge in a huge directory looks at a few versions of it again and again.


class Cache(Generic[K, V]):
    def __init__(self, limit: int = MAX_CACHED_ANSWERS, weigh: Callable[[V], int] = lambda _: 1) -> None:
        self._values: OrderedDict[K, V] = OrderedDict()
        self._room, self._weigh = limit, weigh

    def get(self, key: K, make: Callable[[], V]) -> V:
        """The value kept for `key`, made now if there is none."""
        if key in self._values:
            self._values.move_to_end(key)
            return self._values[key]
        self.put(key, value := make())
        return value

    def find(self, key: K) -> V | None:
        if key in self._values:
            self._values.move_to_end(key)
        return self._values.get(key)

    def put(self, key: K, value: V) -> None:
        if key in self._values:
            self._room += self._weigh(self._values.pop(key))
        self._values[key] = value
        self._room -= self._weigh(value)
        while self._room < 0 and len(self._values) > _ALWAYS_KEPT:
            self._room += self._weigh(self._values.popitem(last=False)[1])
