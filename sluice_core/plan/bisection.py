"""Finding the change at which something begins to fail. Every search uses this, and it knows nothing of runs.

Place 0 is before the first change, and place `n` is after the nth. So each place stands for a prefix of the changes,
and two that fail only together are found as well.
"""

from collections.abc import Callable
from itertools import pairwise
from typing import Literal

from msgspec import Struct

Mark = Literal["passes", "fails", "untried", "cannot be tried"]
NoCause = Literal["passes now", "fails before", "cannot be told"]


class Try(Struct, frozen=True):
    place: int
    among: int = 0  # How many changes it tells apart.


class FailsFrom(Struct, frozen=True):
    """It fails at this place, and passes at the one before."""

    place: int


class Bisection(Struct, frozen=True):
    """It passes at one place and fails at a later one. Some of those between may be being tried already."""

    passes: int
    fails: int
    trying: frozenset[int] = frozenset()

    def to_try(self) -> list[Try]:
        """The middle of each stretch that nothing splits yet, in the order of the changes."""
        stretches = pairwise(sorted({self.passes, *self.trying, self.fails}))
        return [Try((start + stop) // 2, stop - start) for start, stop in stretches if stop - start > 1]

    def next_step(self, mark: Callable[[int], Mark]) -> Try | FailsFrom | NoCause:
        """Follow the marks. They are asked for only along the way, so one that turns out to be wrong is put right."""
        if not (middle := self.to_try()):
            return FailsFrom(self.fails)
        for place in sorted(range(self.passes + 1, self.fails), key=lambda place: abs(place - middle[0].place)):
            match mark(place):
                case "untried":
                    return Try(place, middle[0].among)
                case "fails":
                    return Bisection(self.passes, place).next_step(mark)
                case "passes":
                    return Bisection(place, self.fails).next_step(mark)
                case "cannot be tried":
                    continue
        return "cannot be told"


def first_break(first: int, last: int, mark: Callable[[int], Mark]) -> Try | FailsFrom | NoCause:
    """Some change at which it begins to fail. All that is known is that the last place has once failed."""
    if mark(last) == "passes":
        return "passes now"
    match mark(first):
        case "untried":
            return Try(first)
        case "fails":
            return "fails before"
        case "cannot be tried":
            return "cannot be told"
        case "passes":
            return Bisection(first, last).next_step(mark)


def latest_break(first: int, last: int, mark: Callable[[int], Mark]) -> Try | FailsFrom | NoCause:
    """Likewise, unless a pass is found later on. One is looked for at ever longer steps, since most mends come soon."""
    if not isinstance(found := first_break(first, last, mark), FailsFrom):
        return found
    later = {found.place + 2**power for power in range(last.bit_length())} | {last - 1}
    for place in sorted(place for place in later if found.place < place < last):
        if mark(place) == "untried":
            return Try(place)
        if mark(place) == "passes":
            return latest_break(place, last, mark)
    return found


def walk_back(first: int, last: int, mark: Callable[[int], Mark]) -> Try | FailsFrom | NoCause:
    """The change after the last place that passes. An earlier one may have been mended, and is not the cause."""
    if mark(last) == "passes":
        return "passes now"
    for place in reversed(range(first, last)):
        match mark(place):
            case "untried":
                return Try(place)
            case "passes":
                return FailsFrom(place + 1)
            case "fails" | "cannot be tried":
                continue
    return "fails before" if mark(first) == "fails" else "cannot be told"
