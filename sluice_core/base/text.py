"""Keeping users' text harmless and bounded."""

import re
from collections.abc import Sequence

_NAMED = 3
# Control characters, line and paragraph separators, bidirectional overrides, and lone surrogates.
_UNSAFE = re.compile("[\x00-\x08\x0b-\x1f\x7f-\x9f\u2028\u2029\u202a-\u202e\u2066-\u2069\ud800-\udfff]")
_TERMINAL_CODE = re.compile(r"\x1b\[[0-9;?]*[ -/]*[@-~]|\x1b\][^\x07\x1b\n]*(?:\x07|\x1b\\)")


def printable(text: str) -> str:
    """The text with nothing in it that a terminal would obey. Newlines and tabs stay."""
    return _UNSAFE.sub("\ufffd", _TERMINAL_CODE.sub("", text).replace("\r\n", "\n").replace("\r", "\n"))


def one_line(text: str, limit: int) -> str:
    """Printable, on one line, and at most `limit` characters."""
    line = " ".join(printable(text[: limit * 8]).split())
    return line if len(line) <= limit else line[: limit - 1] + "…"


def tail(text: str, limit: int) -> str:
    """The printable end of the text, from the start of a line if there is one."""
    whole = printable(text[-limit * 8 :]).rstrip()
    if len(whole) <= limit:
        return whole
    end = whole[-limit:]
    return end.partition("\n")[2] or end


def short(oid: str) -> str:
    return oid[:7]


def some(names: Sequence[str]) -> str:
    """The first few, and how many more there are."""
    more = f" and {len(names) - _NAMED} more" if len(names) > _NAMED else ""
    return ", ".join(names[:_NAMED]) + more
