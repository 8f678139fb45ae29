"""The pieces of secrets that are masked by themselves, since tools shorten a long value to its start and its end.

Any `PIECE_LETTERS` letters in a row are a piece, unless ordinary text might have them too:

- In a document, such as a URL, a path, JSON or a PEM file, a piece must reach into a key: a word that is no
  ordinary word or short number.
- In any other secret, it must only be more than one ordinary word.
- A few letters repeated are never a piece.
"""

import re
from bisect import bisect_left
from collections.abc import Callable, Iterable, Iterator

from sluiced.places import spellings

PIECE_LETTERS = 10

_MIN_KEY_LETTERS = 4
_MIN_DIFFERENT_LETTERS = 4
_MOST_TOKEN_CHARS = 512  # A longer secret is taken for a document, which costs less.
_CORE_LETTERS = 5
_DOCUMENT = re.compile(r"://|\n|\A[{\[/~]|\w=\w")
_WORD = re.compile(r"[A-Za-z0-9]+")
_ESCAPE = re.compile(r"%[0-9A-Fa-f]{2}|\\[nrt]|&#?\w{2,4};")
_ORDINARY = re.compile(r"([A-Z]?[a-z]{1,14}([A-Z][a-z]{2,14})*|[A-Z]{1,14})[0-9]{0,3}|[0-9]{1,5}")
_ONE_WORD = re.compile(rb"[^A-Za-z0-9]*([A-Z]?[a-z]+|[A-Z]+)[^A-Za-z0-9]*")


class Pieces:
    def __init__(self, secrets: Iterable[str], letters_of: Callable[[str], bytes]) -> None:
        """`letters_of` gives a text without its noise."""
        found = {piece for secret in secrets for piece in _pieces(secret, letters_of)}
        self._all = {piece for piece in found if len(set(piece)) >= _MIN_DIFFERENT_LETTERS}
        self._in_order = sorted(self._all)
        self._cores = {core for piece in self._all for core in _windows(piece, _CORE_LETTERS)}

    def stretches(self, letters: bytes) -> list[tuple[int, int]]:
        """The first and last letter of each stretch of pieces that overlap, in time that is linear in the letters.

        Each piece covers one of the places that are sampled, so most letters are never looked up.
        """
        found: list[tuple[int, int]] = []
        step = PIECE_LETTERS - _CORE_LETTERS + 1
        sampled = range(0, len(letters), step) if self._all else ()
        for place in (place for place in sampled if letters[place : place + _CORE_LETTERS] in self._cores):
            for start in range(max(place - step + 1, 0), place + 1):
                if letters[start : start + PIECE_LETTERS] in self._all:
                    first = found.pop()[0] if found and found[-1][1] >= start else start
                    found.append((first, start + PIECE_LETTERS - 1))
        return found

    def start_at_end(self, letters: bytes) -> int:
        """Where the letters end in a start of a piece, short of all of it. Their length if they do not."""
        for start in range(max(len(letters) - PIECE_LETTERS + 1, 0), len(letters)):
            place = bisect_left(self._in_order, letters[start:])
            if place < len(self._in_order) and self._in_order[place].startswith(letters[start:]):
                return start
        return len(letters)


def _pieces(secret: str, letters_of: Callable[[str], bytes]) -> Iterator[bytes]:
    if len(secret) > _MOST_TOKEN_CHARS or _DOCUMENT.search(secret):
        for text in spellings.escaped(secret):
            marks = letters_of(_keys_marked(text))
            for piece, marked in zip(_windows(letters_of(text)), _windows(marks), strict=True):
                if marked.count(b"K") >= _MIN_KEY_LETTERS:
                    yield piece
        return
    for text in spellings.escaped(secret) | spellings.encoded(secret):
        ordinary = " ".join(filter(_ORDINARY.fullmatch, _WORD.findall(text))).encode()
        for piece in _windows(letters_of(text)):
            if not (word := _ONE_WORD.fullmatch(piece)) or word[1] not in ordinary:
                yield piece


def _keys_marked(text: str) -> str:
    """The text with K for each letter of a key, and for no other. An escape parts words, and is none itself."""
    apart = _ESCAPE.sub(lambda escape: _WORD.sub(lambda word: "-" * len(word[0]), escape[0]), text)
    return _WORD.sub(lambda word: ("k" if _ORDINARY.fullmatch(word[0]) else "K") * len(word[0]), apart)


def _windows(letters: bytes, size: int = PIECE_LETTERS) -> Iterator[bytes]:
    return (letters[start : start + size] for start in range(len(letters) - size + 1))
