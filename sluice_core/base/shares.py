"""A run's *share*: which of a split check's files it is given.

The files follow from the key, so a share names them by their places in the sorted list, and then says how many there
are: `0-3,7/20`. The empty text is the whole check. To compute with, a share is a set of bits.

With `shards = false` the list ends in `REST`, which stands for whatever else the command does when it is given no
files. Only the whole check has that, so no passes of shares ever add up to a pass.
"""

import re
from collections.abc import Iterable, Sequence
from functools import lru_cache, reduce
from operator import or_

from sluice_core.base.limits import MAX_SPLIT_FILES

WHOLE = ""
REST = "/"  # No file has this path.

_SHARE = re.compile(r"(?:\d{1,6}(?:-\d{1,6})?,)*\d{1,6}(?:-\d{1,6})?/(\d{1,6})", re.ASCII)


@lru_cache(maxsize=4096)
def total(share: str) -> int:
    """How many files the check has. 0 for the whole check, and for a share that is malformed."""
    found = _SHARE.fullmatch(share)
    return int(found[1]) if found and int(found[1]) <= MAX_SPLIT_FILES else 0


@lru_cache(maxsize=4096)
def bits(share: str) -> int:
    """Every bit for the whole check, and none for a share that is malformed."""
    if not total(share):
        return -1 if share == WHOLE else 0
    found = 0
    for span in share.partition("/")[0].split(","):
        first, _, last = span.partition("-")
        found |= every(min(int(last or first) + 1, total(share))) >> int(first) << int(first)
    return found


def every(count: int) -> int:
    return (1 << count) - 1


def write(chosen: int, count: int) -> str:
    """`chosen` must hold at least one of the `count` files."""
    if (chosen := chosen & every(count)) == every(count) or count > MAX_SPLIT_FILES:
        return WHOLE
    spans = ((run.start(), run.end() - 1) for run in re.finditer("1+", _digits(chosen)))
    return ",".join(str(first) if first == last else f"{first}-{last}" for first, last in spans) + f"/{count}"


def covers(outer: str, inner: str) -> bool:
    return not bits(inner) & ~bits(outer)


def union(some: Iterable[str]) -> int:
    return reduce(or_, map(bits, some), 0)


def are_complete(some: Sequence[str]) -> bool:
    """Whether every file is in one of these shares."""
    count = max(map(total, some), default=0)
    return WHOLE in some or (count > 0 and union(some) == every(count))


def pick(chosen: int, files: Sequence[str]) -> list[str]:
    return [file for file, digit in zip(files, _digits(chosen & every(len(files))), strict=False) if digit == "1"]


def arguments(share: str, files: Sequence[str]) -> tuple[str, ...]:
    """The files that a run is given, in the order in which runners walk a tree: name by name, at each depth."""
    chosen = pick(bits(share), files)
    return () if REST in chosen else tuple(sorted(chosen, key=lambda file: file.split("/")))


def find(names: Iterable[str], files: Sequence[str]) -> int:
    """The bits of those of the names that are among the files."""
    wanted = set(names)
    return int("".join("01"[file in wanted] for file in reversed(files)) or "0", 2)


def _digits(chosen: int) -> str:
    return f"{chosen:b}"[::-1]
