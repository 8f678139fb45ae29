"""Durations and sizes, as people type them and as people read them."""

import re

from sluice_core.base.limits import KIB, MIB
from sluice_core.base.text import one_line

MAX_DURATION_S = 366 * 86_400
MAX_MEMORY_BYTES = MIB * MIB * KIB

_NUMBER = r"([0-9]{1,18}(?:\.[0-9]{0,18})?|\.[0-9]{1,18})"
_TERM = re.compile(_NUMBER + r" ?([a-z]*)[ ,]*")
_SIZE = re.compile(_NUMBER + r" ?(?:([kmgt])i?)?b?")
_SECONDS = {
    word: seconds
    for words, seconds in (
        ("ms msec msecs millisecond milliseconds", 0.001),
        ("s sec secs second seconds", 1.0),
        ("m min mins minute minutes", 60.0),
        ("h hr hrs hour hours", 3600.0),
        ("d day days", 86_400.0),
        ("w week weeks", 604_800.0),
    )
    for word in words.split()
}


def parse_duration(text: str) -> float:
    """The seconds in `250ms`, `5 min`, `1h30m` or a bare number of seconds. Raises ValueError."""
    typed = one_line(text, 64)
    terms = list(_TERM.finditer(typed.lower()))
    bare = len(terms) == 1 and not terms[0][2]
    whole = terms and "".join(term[0] for term in terms) == typed.lower()
    if not whole or not (bare or all(term[2] in _SECONDS for term in terms)):
        raise ValueError(f'"{typed}" is not a duration; write one like 250ms, 30s, 5m or 1h')
    seconds = sum(float(term[1]) * _SECONDS[term[2] or "s"] for term in terms)
    if seconds > MAX_DURATION_S:
        raise ValueError(f'"{typed}" is too long; the most is {format_duration(MAX_DURATION_S)}')
    return round(seconds, 6)


def format_duration(seconds: float) -> str:
    """At most two units, such as `250ms`, `42s`, `5m` or `1h30m`. `parse_duration` reads it back."""
    milliseconds = round(max(seconds, 0) * 1000)
    if 0 < milliseconds < 1000:
        return f"{milliseconds}ms"
    whole = milliseconds // 1000
    for unit, size, lesser, lesser_size in (
        ("d", 86_400, "h", 3600),
        ("h", 3600, "m", 60),
        ("m", 60, "s", 1),
    ):
        if whole >= size:
            rest = whole % size // lesser_size
            return f"{whole // size}{unit}" + (f"{rest}{lesser}" if rest else "")
    return f"{whole}s"


def parse_size(text: str) -> int:
    """The bytes in `512M`, `2gb`, `1.5 GiB` or a bare number, a K being 1024. Raises ValueError."""
    typed = one_line(text, 64)
    if not (match := _SIZE.fullmatch(typed.lower())):
        raise ValueError(f'"{typed}" is not a size; write one like 512M or 2G')
    size = int(float(match[1]) * KIB ** " kmgt".index(match[2] or " "))
    if size > MAX_MEMORY_BYTES:
        raise ValueError(f'"{typed}" is more than any host has')
    return size
