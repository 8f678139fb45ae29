"""Giving a command its files as `"$@"`, whatever is in their names."""

import re
from collections.abc import Iterator, Sequence
from shlex import quote

from sluice_core.base.limits import KIB

# Linux takes at most 128 KiB in one argument, which the whole script is. It may hand them on as one, too.
MAX_ARGUMENT_BYTES = 48 * KIB

_NOT_UTF8 = re.compile("[\udc80-\udcff]")


def are_used(run: str) -> bool:
    return bool(re.search(r"\$\{?[@*1]|\bfor\s+\w+\s*(;|\n|\sdo\b)", run))


def scripts(run: str, files: Sequence[str]) -> Iterator[str]:
    """One for each time that the command must run."""
    words, size = list[str](), 0
    for word in map(_word, files):
        if words and size + len(word.encode()) >= MAX_ARGUMENT_BYTES:
            yield f"set -- {' '.join(words)}; {run}"
            words, size = [], 0
        words.append(word)
        size += len(word.encode()) + 1
    yield f"set -- {' '.join(words)}; {run}" if words else run


def _word(file: str) -> str:
    """A name must not pass for an option. Bytes that are not UTF-8 are spelt out, since a place may take only text."""
    quoted = quote(f"./{file}" if file.startswith(("-", "@", "+")) else file)
    return _NOT_UTF8.sub(lambda byte: f"'\"$(printf '\\{ord(byte[0]) - 0xDC00:o}')\"'", quoted)
