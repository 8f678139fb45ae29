"""`docs/limits.md` and the source say the same."""

import re
from collections import Counter

from sluice_core.base import limits
from tests.support.project import PROJECT

SOURCES = {
    ".".join(path.relative_to(PROJECT).with_suffix("").parts): path.read_text()
    for package in ("sluice_core", "sluiced")
    for path in (PROJECT / package).rglob("*.py")
}
_LIMIT = re.compile(r"(?m)^((?:MAX|MIN)_\w+|DEFAULT_MEMORY_BYTES|ARCHIVE_PAGE_SUBMISSIONS) = (.*)")
DEFINED = [found for text in SOURCES.values() for found in _LIMIT.findall(text)]
LIMITS = {name: eval(value, vars(limits).copy()) for name, value in DEFINED}
_UNITS = {
    "BYTES": {"PiB": 2**50, "GiB": 2**30, "MiB": 2**20, "KiB": 2**10, "bytes": 1},
    "S": {"days": 86_400, "h": 3_600, "min": 60, "s": 1},
    "CHARS": {"characters": 1},
    "DAYS": {"days": 1},
}


def spelt(name):
    """A limit in the largest unit that divides it."""
    value, units = LIMITS[name], _UNITS.get(name.rpartition("_")[2], {"": 1})
    unit = next((unit for unit, size in units.items() if value % size == 0), None)
    return f"{value} s" if unit is None else f"{int(value // units[unit]):,} {unit}".strip()


def test_the_page_has_every_limit_once_with_its_value():
    rows = re.findall(r"(?m)^\| .+ \| (.+) \| .+ \| `(\w+)` \|$", (PROJECT / "docs/limits.md").read_text())
    assert sorted((name, value) for value, name in rows) == sorted((name, spelt(name)) for name in LIMITS)


def test_each_limit_is_set_once_and_used():
    assert sorted(name for name, _ in DEFINED) == sorted(LIMITS)
    uses = Counter(word for text in SOURCES.values() for word in re.findall(r"\w+", text))
    assert [name for name in LIMITS if uses[name] < 2] == []
