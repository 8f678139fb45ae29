"""Asking one question again and again, through any outage that passes."""

import math
import time
from collections.abc import Callable, Iterator
from typing import TypeVar

from sluiced.system.errors import Unreachable
from sluiced.system.limits import MAX_FIRST_OUTAGE_S, MAX_READER_POLL_S

R = TypeVar("R")


def follow(
    pause: Callable[[float], None],
    ask: Callable[[], R],
    timeout_s: float = math.inf,
    *,
    reached: bool = False,
    longest_s: float = MAX_READER_POLL_S,
) -> Iterator[R | Unreachable]:
    """Yield answers and outages until the timeout, with a last answer at it or the outage raised.

    A remote that was never `reached` is more likely mistyped than down, so it gets only a short grace.
    """
    start = time.monotonic()
    while True:
        seen: R | Unreachable
        try:
            seen, reached = ask(), True
        except Unreachable as outage:
            if time.monotonic() - start >= (timeout_s if reached else min(timeout_s, MAX_FIRST_OUTAGE_S)):
                raise
            seen = outage
        left_s = start + timeout_s - time.monotonic()
        yield seen
        if left_s <= 0 and not isinstance(seen, Unreachable):
            return
        pause(max(0.0, min(left_s, longest_s)))


def steady(value: object) -> object:
    """A report without the fields that move with the clock alone."""
    if isinstance(value, dict):
        return {key: steady(part) for key, part in value.items() if not key.endswith("_s")}
    return [steady(part) for part in value] if isinstance(value, list) else value
