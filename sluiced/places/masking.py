"""Putting `***` in place of secrets, in a stream or a text.

A secret is looked for in each of its `spellings`, whole and in `secret_pieces`. Some bytes are *noise*, and do not
count on either side: white space, control characters, quotes, backslashes and a terminal's codes. So a secret is still
found when it is coloured, wrapped or quoted for a shell, and no later tidying of the text can put one together.
"""

import re
from collections.abc import Iterable, Iterator

from sluiced.places import spellings
from sluiced.places.secret_pieces import Pieces
from sluiced.system.credentials import found_in

MASK = b"***"

_NOISE = bytes(range(0x21)) + b"\x7f\"'\\"
_LETTER = re.compile(b"[^%s]" % re.escape(_NOISE))
# The group is set if the code is not finished yet.
_TERMINAL_CODE = re.compile(
    rb"\x1b(?:\[[0-9;:?]*+[ -/]*+[@-~]|\][^\x07\x1b\n]*+(?:\x07|\x1b\\)|\(B"
    rb"|(\[[0-9;:?]*+[ -/]*+|\][^\x07\x1b\n]*+\x1b?|\(?)\Z)"
)
_LINE = re.compile(rb"[^\n]+")
_MIN_HELD_LETTERS = 4  # A finished line is not held back from a live log for ending in fewer of a secret's first.
_MOST_HELD_NOISE_BYTES = 16_384

Span = tuple[int, int]


class Masker:
    """Masks one stream, wherever its chunks happen to be cut."""

    def __init__(self, secrets: Iterable[str]) -> None:
        values = {value for secret in secrets for value in (secret.strip(), *found_in(secret))}
        lines = {line for value in values for line in value.splitlines()}
        texts = {line for line in lines if len(line.strip()) >= spellings.MIN_PART_CHARS}
        texts.update(*map(spellings.escaped, values), *map(spellings.encoded, values))
        self._words, self._pieces = set(map(_letters, texts)) - {b""}, Pieces(values, _letters)
        self._most_held = max(map(len, self._words), default=0) + _MOST_HELD_NOISE_BYTES
        self._held = b""
        self._sent = 0  # How much of what is held has already gone out, plainly or under a mask.

    def feed(self, chunk: bytes, *, last: bool = False) -> bytes:
        """What can now be shown. An end that may be the start of a secret is held back, until the `last` chunk."""
        if not self._words:
            return chunk
        data = self._held + chunk
        views = _views(data)
        hold_from = len(data) if last else max(self._first_unfinished(views), len(data) - self._most_held)
        is_slight = data.endswith(b"\n") and len(views[-1][hold_from:].translate(None, _NOISE)) < _MIN_HELD_LETTERS
        shown, sent = _masked(data, self._spans(views), self._sent, len(data) if is_slight else hold_from)
        self._held, self._sent = data[hold_from:], sent - hold_from
        return shown

    def in_text(self, text: str) -> str:
        """A whole text, apart from the stream."""
        data = text.encode(errors="replace")
        return _masked(data, self._spans(_views(data)), 0, len(data))[0].decode(errors="replace")

    def _spans(self, views: list[bytes]) -> list[Span]:
        """Where the secrets are, in order."""
        spans = []
        for view in views:
            letters = view.translate(None, _NOISE)
            found = [(start, start + len(word) - 1) for word in self._words for start in _starts(letters, word)]
            found += self._pieces.stretches(letters)
            place = _places(view, {number for ends in found for number in ends})
            spans += [(place[first], place[last] + 1) for first, last in found]
        return sorted(spans)

    def _first_unfinished(self, views: list[bytes]) -> int:
        """Where a secret or a terminal's code may be starting that the next chunk would finish."""
        starts = [len(views[0]), *(code.start() for code in _TERMINAL_CODE.finditer(views[0]) if code[1] is not None)]
        for view in views:
            letters = view.translate(None, _NOISE)
            first = min(self._pieces.start_at_end(letters), *(_start_at_end(letters, word) for word in self._words))
            if first < len(letters):
                starts.append(_places(view, {first})[first])
        return min(starts)


def _views(data: bytes) -> list[bytes]:
    """The data, and the same with noise in place of each terminal code. A code can both split a secret and hold one."""
    return [data, _TERMINAL_CODE.sub(lambda code: bytes(len(code[0])), data)] if b"\x1b" in data else [data]


def _starts(letters: bytes, word: bytes) -> Iterator[int]:
    start = letters.find(word)
    while start >= 0:
        yield start
        start = letters.find(word, start + 1)


def _start_at_end(letters: bytes, word: bytes) -> int:
    """Where the letters end in a start of the word, short of all of it. Their length if they do not."""
    start = letters.find(word[:1], max(len(letters) - len(word) + 1, 0))
    while start >= 0 and not word.startswith(memoryview(letters)[start:]):
        start = letters.find(word[:1], start + 1)
    return start if start >= 0 else len(letters)


def _places(view: bytes, numbers: Iterable[int]) -> dict[int, int]:
    """Where each of these letters is, when letters are numbered without the noise."""
    places, place, passed = {}, 0, 0
    for number in sorted(numbers):
        while passed < number:
            place = _next_letter(view, place)
            stretch = view[place : place + number - passed]
            place, passed = place + len(stretch), passed + len(stretch.translate(None, _NOISE))
        place = places[number] = _next_letter(view, place)
    return places


def _next_letter(view: bytes, place: int) -> int:
    return found.start() if (found := _LETTER.search(view, place)) else len(view)


def _masked(data: bytes, spans: Iterable[Span], sent: int, upto: int) -> tuple[bytes, int]:
    """The data from `sent` to `upto`, or to the end of a secret that begins before that, and where it stopped."""
    pieces = []
    for start, end in spans:
        if start < upto and end > sent:
            is_in_a_mask = start < sent and data[sent - 1 : sent] != b"\n"
            covered = _LINE.sub(MASK, data[max(start, sent) : end])
            pieces += [data[sent:start], covered.removeprefix(MASK) if is_in_a_mask else covered]
            sent = end
    return b"".join([*pieces, data[sent:upto]]), max(sent, upto)


def _letters(text: str) -> bytes:
    return spellings.as_bytes(text).translate(None, _NOISE)
