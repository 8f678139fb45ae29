"""Each limit that `docs/limits.md` lists is in the source, with that value."""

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


def test_each_listed_limit_exists_with_that_value():
    page = (PROJECT / "docs/limits.md").read_text()
    rows = [line.strip("| ").split(" | ") for line in page.splitlines() if line.startswith("| ")]
    listed = [(name.strip("`"), value) for _, value, _, name in rows if name != "name"]
    assert listed and len(listed) == len(dict(listed))
    assert [name for name, _ in listed if name not in LIMITS] == []
    assert listed == [(name, spelt(name)) for name, _ in listed]


def test_each_limit_is_set_once_and_used():
    assert sorted(name for name, _ in DEFINED) == sorted(LIMITS)
    uses = Counter(word for text in SOURCES.values() for word in re.findall(r"\w+", text))
    assert [name for name in LIMITS if uses[name] < 2] == []
