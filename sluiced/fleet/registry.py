"""The registry: a text file with one absolute path or glob on each line, which people may edit too."""

import os
from collections.abc import Iterable
from pathlib import Path

from sluiced.fleet import homes


def path() -> Path:
    return homes.config_dir() / "registry"


def entries() -> list[str]:
    return list(dict.fromkeys(filter(None, map(_entry, _lines()))))


def change(*, add: Iterable[str] = (), remove: Iterable[str] = ()) -> None:
    """Comments and the order of the other lines are kept."""
    with homes.config_lock("registry"):
        unwanted, known = set(remove), entries()
        lines = [line for line in _lines() if _entry(line) not in unwanted]
        lines += [entry for entry in dict.fromkeys(add) if entry not in known]
        homes.replace_file(path().resolve(), os.fsencode("".join(f"{line}\n" for line in lines)))


def _lines() -> list[str]:
    try:
        data = path().read_bytes()
    except FileNotFoundError:
        return []
    return [os.fsdecode(line) for line in data.removeprefix(b"\xef\xbb\xbf").splitlines()]


def _entry(line: str) -> str:
    line = line.strip()
    return "" if not line or line.startswith("#") or "\0" in line else os.path.expanduser(line)  # noqa: PTH111
