"""The patterns of `paths` and `require_approval`. Each matches what it would as a line of `.gitignore`.

In a list, a later pattern overrules an earlier one. As in git, a `!` that names a directory does not take out a file
that was matched by name. Unlike in git, a `!` can take a file out of a directory that was matched.

Matching costs at most the pattern's length times the path's. What lies between two wildcards is taken at the first
place where it fits and never tried at a later one, since that could only leave less room for the rest.
"""

import re
from collections.abc import Iterator, Sequence
from functools import lru_cache
from itertools import groupby, takewhile
from typing import NamedTuple

_CLASSES = {
    b"alnum": rb"0-9A-Za-z",
    b"alpha": rb"A-Za-z",
    b"blank": rb" \t",
    b"cntrl": rb"\x00-\x1f\x7f",
    b"digit": rb"0-9",
    b"graph": rb"!-~",
    b"lower": rb"a-z",
    b"print": rb" -~",
    b"punct": rb"!-/:-@\[-`{-~",
    b"space": rb" \t\n\r",
    b"upper": rb"A-Z",
    b"xdigit": rb"0-9A-Fa-f",
}
_SET_MEMBER = re.compile(rb"\[:([^\]]*):\]|(\\.|[^\\])(?:-(\\.|[^\\\]]))?", re.DOTALL)
_ANY_DIRECTORIES = rb"(?:[^/]*+/)*"


class _Pattern(NamedTuple):
    selects: bool  # False after a `!`.
    regex: re.Pattern[bytes]  # Its one group is set if it matched a directory above the file.
    route: tuple[re.Pattern[bytes], ...]  # Its leading names, as far as each stands for one directory from the root.


def matches(patterns: tuple[str, ...], path: str) -> bool:
    """Whether the list selects this file."""
    selected = by_name = False
    name = _encode(path)
    for pattern in _compile_all(patterns):
        if (found := pattern.regex.match(name)) and (pattern.selects or not by_name or not found[1]):
            selected, by_name = pattern.selects, not found[1]
    return selected


def may_reach(patterns: tuple[str, ...], directory: Sequence[str]) -> bool:
    """False only if no pattern can match the directory with these names, or anything in it."""
    return any(
        all(step.fullmatch(_encode(name)) for step, name in zip(pattern.route, directory, strict=False))
        for pattern in _compile_all(patterns)
        if pattern.selects
    )


def validate(pattern: str) -> None:
    """Raises `ValueError` with the cause if git would pass over the pattern without a word."""
    _compile(pattern)


@lru_cache(maxsize=256)
def _compile_all(patterns: tuple[str, ...]) -> tuple[_Pattern, ...]:
    return tuple(map(_compile, patterns))


def _compile(pattern: str) -> _Pattern:
    body = _encode(pattern.removeprefix("!"))
    if pattern.startswith("#"):
        raise ValueError("git takes it for a comment; write \\# for a name that begins with #")
    if not body.strip(b"/"):
        raise ValueError("it names nothing")
    names = body.removesuffix(b"/").removeprefix(b"/").split(b"/")
    if b"/" not in body.removesuffix(b"/"):
        names.insert(0, b"**")
    ending = rb"(?:(/)|\Z)"
    if body.endswith(b"/"):
        ending = rb"(/)"
        # Git would leave out the files directly in `src`. Keys have always had them for `src/**/`, and it is safer.
        while len(names) > 1 and names[-1] == b"**":
            names.pop()
    plain = takewhile(lambda name: name and not re.search(rb"\*\*|[\[\\]", name), names)
    route = tuple(re.compile(_name_regex(name)) for name in plain)
    return _Pattern(not pattern.startswith("!"), re.compile(_path_regex(names) + ending), route)


def _path_regex(names: list[bytes]) -> bytes:
    if _is_any_depth(names[-1]):
        names = [*names, b"*"]
    regex, skips = b"", False
    runs = [(any_depth, list(run)) for any_depth, run in groupby(names, _is_any_depth)]
    for any_depth, run in runs[:-1]:
        if not any_depth:
            directories = b"".join(_name_regex(name) + b"/" for name in run)
            regex += b"(?>%s?%s)" % (_ANY_DIRECTORIES, directories) if skips else directories
        skips = any_depth
    return regex + _ANY_DIRECTORIES * skips + b"/".join(map(_name_regex, runs[-1][1]))


def _is_any_depth(name: bytes) -> bool:
    return len(name) > 1 and not name.strip(b"*")


def _name_regex(name: bytes) -> bytes:
    first, *rest = _between_stars(name)
    middle = b"".join(b"(?>[^/]*?%s)" % piece for piece in rest[:-1] if piece)
    return first + middle + (b"[^/]*" + rest[-1] if rest else b"")


def _between_stars(name: bytes) -> Iterator[bytes]:
    piece, at = bytearray(), 0
    while at < len(name):
        sign, at = name[at : at + 1], at + 1
        if sign == b"*":
            yield bytes(piece)
            piece.clear()
        elif sign == b"?":
            piece += b"[^/]"
        elif sign == b"[":
            regex, at = _set_regex(name, at)
            piece += regex
        elif sign != b"\\":
            piece += re.escape(sign)
        elif at < len(name):
            piece += re.escape(name[at : at + 1])
            at += 1
        else:
            raise ValueError("a name in it ends with a backslash")
    yield bytes(piece)


def _set_regex(name: bytes, start: int) -> tuple[bytes, int]:
    """The set whose `[` is just before `start`, and where the pattern goes on."""
    negated = name[start : start + 1] in (b"!", b"^")
    members, at = bytearray(), start + negated
    while not members or name[at : at + 1] != b"]":
        if not (member := _SET_MEMBER.match(name, at)):
            raise ValueError("a [ in it is not closed; write \\[ for a name that has one")
        kind, low, high = member.groups()
        if kind is not None and kind not in _CLASSES:
            raise ValueError(f"git knows only the classes {b', '.join(_CLASSES).decode()}")
        if high and high[-1] < low[-1]:
            raise ValueError("a range in it runs backwards")
        members += _CLASSES[kind] if kind else b"\\x%02x-\\x%02x" % (low[-1], (high or low)[-1])
        at = member.end()
    return b"(?!/)[%s%s]" % (b"^" if negated else b"", members), at + 1


def _encode(text: str) -> bytes:
    return text.encode(errors="surrogateescape")
