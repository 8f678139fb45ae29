"""Whether a cache may serve the next candidate, so that no build tool takes another candidate's output for current.

Tools such as make go by times. A cache stays with one checkout, so a file that differs is newer than all that is in
the cache, and is built again. Times do not show these changes:

- After a run that did not pass, an output may be half written. Everything is built again.
- So it is when the command, a symbolic link or an input of the makefiles has changed, when a file has gone, or when
  one has come that may hide another of its name on a search path.
- An output whose rule or source has gone would never be built again. So the cache is emptied when a makefile has
  changed, or when it holds something that is named after a file that has gone, and was made since that file came.

The files of a submodule count as the candidate's own.
"""

import re
from collections.abc import Iterable, Mapping
from typing import Literal

from msgspec import Struct

from sluice_core.base.names import digest
from sluice_core.checks.makefiles import LINK_MODE, Build
from sluice_core.policy.model import Check

Entries = Mapping[str, tuple[str, str]]  # The mode and the id of each file and directory, by path.
Treatment = Literal["keep", "rebuild", "empty"]


class Use(Struct, frozen=True, kw_only=True):
    """The latest run that had a cache."""

    came_at: dict[str, int]  # For each path of its candidate, when the cache first met it.
    makefiles: str
    links: str
    commands: dict[str, str]  # By check, since several may share a cache.
    inputs: str = ""
    passed: bool = False


def next_use(last: Use | None, check: Check, entries: Entries, build: Build, now: int) -> Use:
    came_at, commands = (last.came_at, last.commands) if last else ({}, {})
    return Use(
        came_at={path: came_at.get(path, now) for path in map(_as_text, entries)},
        makefiles=digest(repr([entry for entry in entries.items() if entry[0] in build.makefiles])),
        inputs=digest(repr([entry for entry in entries.items() if entry[0] in build.inputs])),
        links=digest(repr([(path, oid) for path, (mode, oid) in entries.items() if mode == LINK_MODE])),
        commands={**commands, check.name: digest(repr((check.setup, check.run, check.env)))},
    )


def treatment(last: Use | None, use: Use, contents: Iterable[tuple[str, float]]) -> Treatment:
    """`contents` gives the name of each thing in the cache, and when it last changed. It is read only if need be."""
    if last is None or last.makefiles != use.makefiles:
        return "empty"
    gone = {path: at for path, at in last.came_at.items() if path not in use.came_at}
    if gone and _holds_output_of(gone, contents):
        return "empty"
    is_alike = (last.links, last.inputs, last.commands) == (use.links, use.inputs, use.commands)
    return "keep" if last.passed and is_alike and not gone and not _has_new_namesake(last, use) else "rebuild"


def _has_new_namesake(last: Use, use: Use) -> bool:
    names = {path.rpartition("/")[2] for path in last.came_at}
    return any(path.rpartition("/")[2] in names for path in use.came_at if path not in last.came_at)


def _holds_output_of(sources: Mapping[str, int], contents: Iterable[tuple[str, float]]) -> bool:
    """`tax_rules.c` goes by its longest word, and so matches `tax_rules.o` and `libtax_rules.a`."""
    since: dict[str, int] = {}
    for path, came_at in sources.items():
        name = path.rpartition("/")[2]
        word = max(_words(name.rpartition(".")[0] or name), key=len)
        since[word] = min(came_at, since.get(word, came_at))
    return any(word in since and at >= since[word] for name, at in contents for word in _words(_as_text(name)))


def _words(name: str) -> list[str]:
    return [word.removeprefix("lib") or word for word in re.findall(r"[^\W_]+", name.lower())] or [""]


def _as_text(path: str) -> str:
    """A file's name need not be UTF-8."""
    return path.encode(errors="backslashreplace").decode()
