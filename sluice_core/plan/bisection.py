"""Finding the change at which something begins to fail. It takes marks, and knows nothing of runs.

Place 0 is before the first change, and place `n` is after the nth. The last place has been seen to fail. Marks are
asked for anew each time, and only along the way of the search, so one that turns out to be wrong is put right.
"""

from collections.abc import Callable
from typing import Literal

from msgspec import Struct

Mark = Literal["passes", "fails", "untried", "cannot be tried"]
NoCause = Literal["passes now", "fails before", "cannot be told"]


class Try(Struct, frozen=True):
    place: int


class FailsFrom(Struct, frozen=True):
    """It fails at this place, and passes at the one before."""

    place: int


def next_step(last: int, mark: Callable[[int], Mark]) -> Try | FailsFrom | NoCause:
    if mark(last) == "passes":
        return "passes now"
    match mark(0):
        case "untried":
            return Try(0)
        case "fails":
            return "fails before"
        case "cannot be tried":
            return "cannot be told"
        case "passes":
            return _between(0, last, mark)


def _between(passes: int, fails: int, mark: Callable[[int], Mark]) -> Try | FailsFrom | NoCause:
    if fails - passes == 1:
        return FailsFrom(fails)
    for place in sorted(range(passes + 1, fails), key=lambda place: abs(2 * place - passes - fails)):
        match mark(place):
            case "untried":
                return Try(place)
            case "fails":
                return _between(passes, place, mark)
            case "passes":
                return _between(place, fails, mark)
            case "cannot be tried":
                continue
    return "cannot be told"
