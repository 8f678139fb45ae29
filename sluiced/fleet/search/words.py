"""Turning text into what FTS5 stores and is asked, and its answer back into a line.

A query is text: only its words reach FTS5, each in quotes, and any of them may match. Words joined by punctuation,
as in `retry-after`, must stand together. Scripts without spaces are stored a character a token and sought in pairs.
"""

import re
import unicodedata
from functools import cache
from itertools import pairwise

from sluice_core.base.text import one_line

MAX_SNIPPET_CHARS = 240

OPEN, CLOSE, _GAP = "\x01", "\x02", "\x03"  # FTS5 takes control characters for separators.

_JOINERS = "-_./'"
_HUMP = re.compile(r"(?<=[a-z0-9])(?=[A-Z])|(?<=[A-Z])(?=[A-Z][a-z])")
_NAME = re.compile("[A-Za-z0-9]+")
_INNER_CAPITAL = re.compile("[A-Z](?<=[A-Za-z0-9].)")  # The capital comes first, which lets `re` skip ahead to it.
_MARKED = re.compile(f"{OPEN}([^{CLOSE}\n]*)")
_FILLER = (
    "a an and are as at be by can did do does for from how i in is it not of on or our should that the this to us "
    "was we what when where which who why with"
)


@cache
def _unspaced() -> re.Pattern[str]:
    """Kana, Han and Hangul. Compiling it takes milliseconds, which a plain query is spared."""
    return re.compile("([\u3040-\u30ff\u3400-\u9fff\uac00-\ud7af\uf900-\ufaff\U00020000-\U0003134f]+)")


def terms(query: str) -> list[str]:
    """The query's words, each as an FTS5 phrase."""
    kept = (char if char in _JOINERS or unicodedata.category(char)[0] in "LMN" else " " for char in query)
    text = unicodedata.normalize("NFC", "".join(kept))
    pairs = []
    if not text.isascii():
        for run in _unspaced().findall(text):
            pairs += [" ".join(pair) for pair in pairwise(run)] or [run]
        text = _unspaced().sub(" ", text)
    found = [word for spaced in text.split() if (word := spaced.strip(_JOINERS))] + pairs
    telling = [term for term in found if term.lower() not in _FILLER.split()] or found
    return [f'"{term}"' for term in dict.fromkeys(telling)]


def stored(text: str) -> str:
    text = text.replace(OPEN, " ").replace(CLOSE, " ").replace(_GAP, " ")
    if text.isascii():
        return text
    return _unspaced().sub(lambda run: _GAP + _GAP.join(run[0]) + _GAP, unicodedata.normalize("NFC", text))


def plain(marked: str) -> str:
    return marked.replace(OPEN, "").replace(CLOSE, "").replace(_GAP, "")


def humps(text: str) -> str:
    """The parts of each name like `InvoiceLedger`, which FTS5 takes for one word, on the line where it stands."""
    names = (
        filter(_INNER_CAPITAL.search, _NAME.findall(line)) if _INNER_CAPITAL.search(line) else ()
        for line in text.split("\n")
    )
    return "\n".join(" ".join(_HUMP.sub(" ", name) for name in line if not name.isupper()) for line in names).rstrip()


def best_line(body: str, parts: str) -> tuple[int, str]:
    """The offset and snippet of the first line with the most different matches, given both columns highlighted."""
    lines = body.split("\n")
    matches: dict[int, set[str]] = {}
    for column in (lines, parts.split("\n")):
        for offset, line in enumerate(column):
            if OPEN in line:
                found = " ".join(_MARKED.findall(line)).replace(_GAP, " ")
                matches.setdefault(offset, set()).update(found.casefold().split())
    best = min(matches, key=lambda offset: (-len(matches[offset]), offset), default=None)
    if best is None:  # Only the file's name matched.
        best = next((offset for offset, line in enumerate(lines) if line.strip("- \t\r")), 0)
    line = lines[best]
    start = max(0, line.find(OPEN) - MAX_SNIPPET_CHARS // 4) if len(line) > MAX_SNIPPET_CHARS else 0
    return best, one_line(("…" if start else "") + plain(line[start:]), MAX_SNIPPET_CHARS)
