"""Reading the statuses that a forge has for one commit."""

import re
from collections.abc import Iterable
from fnmatch import fnmatchcase

from sluice_core.model.forge import Status

_CHOICE = re.compile(r"\{([^{}]*)\}")


def newest(statuses: Iterable[Status]) -> list[Status]:
    """Only the newest report of a name counts."""
    by_name = {(status.name, status.series): status for status in sorted(statuses, key=lambda status: status.id)}
    return list(by_name.values())


def named(statuses: Iterable[Status], pattern: str) -> list[Status]:
    """Those that have this very name, or match it as a glob. One `{a,b}` in it may give a choice."""
    choice = _CHOICE.search(pattern)
    options = choice[1].split(",") if choice else ()
    globs = [pattern[: choice.start()] + option + pattern[choice.end() :] for option in options if choice] or [pattern]
    return [one for one in statuses if one.name == pattern or any(fnmatchcase(one.name, glob) for glob in globs)]
