"""Typed access to one table of settings, for the policy and for a host's config.

A key may be spelt with `-` or `_`, and one string will do for a list. An unknown key or a wrong type raises
`BadSetting`, which names the key in full and says what belongs there.
"""

import difflib
import re
import unicodedata
from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from typing import TypeVar

from msgspec import Struct

from sluice_core.base.limits import KIB, MAX_IDENTIFIER_CHARS, MAX_SETTING_CHARS, MAX_SETTING_ITEMS
from sluice_core.base.text import one_line, printable
from sluice_core.base.units import parse_duration, parse_size
from sluice_core.policy.toml import BadSetting

MAX_COMMAND_BYTES = 64 * KIB

T = TypeVar("T")
Word = TypeVar("Word", bound=str)

_UNSEEN = re.compile("[\u00a0\u00ad\u2000-\u200b\u200e\u200f\u202f\u205f\u2060\ufeff]")
_KINDS = {
    bool: "true or false",
    int: "a number",
    float: "a fraction",
    str: "text",
    list: "a list",
    dict: "a table",
}


class NameRule(Struct, frozen=True):
    """What a kind of name may look like. Calling it returns a name that fits, or raises ValueError."""

    pattern: str
    rule: str
    limit: int = MAX_IDENTIFIER_CHARS

    def __call__(self, name: str) -> str:
        if len(name) > self.limit or not re.fullmatch(self.pattern, name):
            raise ValueError(f"{quoted(name)} will not do: use {self.rule}, at most {self.limit} in all")
        return name


# Safe as a file name, as part of a ref and as one word of a trailer.
NAME = NameRule(
    r"(?!.*\.\.)[A-Za-z0-9_][A-Za-z0-9_.-]*(?<!\.)(?<!\.lock)",
    "letters, digits, _ and, between them, - or single dots (but no .lock at the end)",
)
LABEL = NameRule(r"[A-Za-z0-9_][A-Za-z0-9_.:=/+-]*", "letters, digits and, after the first, _ . : = / + -")
VARIABLE = NameRule(r"[A-Za-z_][A-Za-z0-9_]*", "letters, digits and _, with no digit first", 255)


def quoted(text: str) -> str:
    return f'"{one_line(text, 80)}"'


def as_it_looks(name: str) -> str:
    """A name that must match one elsewhere. Raises ValueError if it has a character that comes unseen with a paste."""
    if found := _UNSEEN.search(name):
        character = f"a {unicodedata.name(found[0]).lower()} (U+{ord(found[0]):04X})"
        raise ValueError(f"{quoted(name)} has {character} as character {found.start() + 1}; type it again without")
    return name


def nearest(word: str, choices: Collection[str]) -> str:
    """Advice for a word that is not among the choices."""
    if close := difflib.get_close_matches(word[:80].strip().lower(), choices, 1, 0.5):
        return f'did you mean "{close[0]}"?'
    return f"use one of: {one_line(', '.join(choices), 400)}"


class Table:
    """For an absent key, a getter returns its `default` if it takes one, and otherwise None or an empty value."""

    def __init__(self, values: Mapping[str, object], path: str = "") -> None:
        self._values, self.path = dict(values), path

    def __iter__(self) -> Iterator[str]:
        return iter(self._values)

    def __len__(self) -> int:
        return len(self._values)

    def raw(self, key: str) -> object:
        return self._values.get(key)

    def name_of(self, key: str) -> str:
        shown = key if re.fullmatch(r"[A-Za-z0-9_-]{1,80}", key) else quoted(key)
        return f"{self.path}.{shown}" if self.path else shown

    def fault(self, key: str, words: str) -> BadSetting:
        return BadSetting(f"{self.name_of(key)}: {words}")

    def only(self, keys: Sequence[str], misplaced: Mapping[str, str] | None = None) -> "Table":
        """This table, if it has no other keys. `misplaced` says where the keys of other tables belong."""
        values: dict[str, object] = {}
        for typed, value in self._values.items():
            key = typed.replace("-", "_")
            if key not in keys:
                home = (misplaced or {}).get(key)
                advice = f"it belongs {home}" if home else nearest(key, keys)
                raise self.fault(typed, f"unknown key; {advice}")
            if key in values:
                raise self.fault(typed, "is set twice, once with - and once with _; remove one")
            values[key] = value
        return type(self)(values, self.path)

    def convert(self, key: str, text: str, read: Callable[[str], T]) -> T:
        """What `read` makes of a key's text. Its ValueError becomes a fault of that key."""
        try:
            return read(text)
        except ValueError as error:
            raise self.fault(key, str(error)) from None

    def flag(self, key: str, default: bool) -> bool:
        value = self._get(key, (bool,), "true or false, without quotes")
        return default if value is None else value

    def integer(self, key: str, least: int, most: int, default: int) -> int:
        value = self._get(key, (int,), f"a whole number from {least} to {most}, without quotes")
        if value is not None and not least <= value <= most:
            raise self.fault(key, f"must be from {least} to {most}")
        return default if value is None else value

    def number(self, key: str, least: float, most: float) -> float | None:
        if (text := self._amount(key, "a number")) is None:
            return None
        if not re.fullmatch(r"[0-9]*\.?[0-9]+", text[:40]) or not least <= self.convert(key, text, float) <= most:
            raise self.fault(key, f"must be a number from {least} to {most}")
        return float(text)

    def duration(self, key: str) -> float | None:
        if (text := self._amount(key, 'a duration such as "30s" or "5m"')) is None:
            return None
        if not (seconds := self.convert(key, text, parse_duration)):
            raise self.fault(key, "must be longer than zero")
        return seconds

    def size(self, key: str) -> int | None:
        text = self._amount(key, 'a size such as "512M" or "2G"')
        return None if text is None else self.convert(key, text, parse_size)

    def verbatim(self, key: str, wanted: str = "text in quotes") -> str | None:
        """Text exactly as given, which a process can take as one argument or variable."""
        text = self._get(key, (str,), wanted)
        if text is not None and "\0" in text:
            raise self.fault(key, "holds a NUL character; remove it")
        if text is not None and len(text.encode(errors="replace")) > MAX_COMMAND_BYTES:
            raise self.fault(key, f"is longer than {MAX_COMMAND_BYTES} bytes; move it into a file")
        return text

    def command(self, key: str) -> str | None:
        text = self.verbatim(key, 'one shell command in quotes, such as "make test"')
        if text is not None and not text.strip():
            raise self.fault(key, 'is empty; give a shell command, such as "make test"')
        return text

    def line(self, key: str, read: Callable[[str], str] = str) -> str | None:
        text = self._get(key, (str,), "text in quotes")
        return None if text is None else self._line(key, text, read)

    def lines(self, key: str, read: Callable[[str], str] = str) -> tuple[str, ...]:
        value = self._values.get(key, [])
        items = [value] if isinstance(value, str) else value
        if not isinstance(items, list | tuple) or not all(isinstance(item, str) for item in items):
            raise self.fault(key, 'must be a list of texts in quotes, such as ["a", "b"]')
        if len(items) > MAX_SETTING_ITEMS:
            raise self.fault(key, f"has more than {MAX_SETTING_ITEMS} entries")
        return tuple(self._line(key, item, read) for item in items)

    def choice(self, key: str, choices: Sequence[Word], default: Word) -> Word:
        text = self._get(key, (str,), " or ".join(map(quoted, choices)))
        if text is None:
            return default
        for choice in choices:
            if choice == text.strip().lower():
                return choice
        raise self.fault(key, f"{quoted(text)} is not known; {nearest(text, choices)}")

    def table(self, key: str, limit: int = MAX_SETTING_ITEMS) -> "Table":
        heading = re.sub(r"\[[0-9]+\]", "", self.name_of(key))  # It belongs to the entry of a list above it.
        values = self._get(key, (dict,), f"a table, written [{heading}]") or {}
        if len(values) > limit:
            raise self.fault(key, f"has more than {limit} entries")
        return Table(values, self.name_of(key))

    def _get(self, key: str, kinds: tuple[type[T], ...], wanted: str) -> T | None:
        if (value := self._values.get(key)) is None:
            return None
        if isinstance(value, kinds) and type(value) in kinds:  # To Python, a bool is an int.
            return value
        raise self.fault(key, f"must be {wanted}, not {_KINDS.get(type(value), 'a date or time')}")

    def _amount(self, key: str, wanted: str) -> str | None:
        kinds: tuple[type[object], ...] = (str, int, float)
        value = self._get(key, kinds, wanted)
        return None if value is None else self.convert(key, "", lambda _: str(value).strip())

    def _line(self, key: str, typed: str, read: Callable[[str], str]) -> str:
        if not (text := typed.strip()):
            raise self.fault(key, "has an empty value; fill it in or remove it")
        if len(text) > MAX_SETTING_CHARS or "\n" in text or printable(text) != text:
            raise self.fault(key, f"must be one line of at most {MAX_SETTING_CHARS} printable characters")
        return self.convert(key, text, read)
