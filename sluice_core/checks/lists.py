"""Lists of tests as bytes, and comparing them.

A test is known by its name and its file, and two of one name count as two. Where several runs have a file, a test
passes if it does in any of them, since some hosts skip tests that others run.
"""

import hashlib
import re
import zlib
from collections import Counter
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping, Sequence
from itertools import groupby
from typing import TypeVar

import msgspec
from msgspec.structs import astuple, replace

from sluice_core.base import shares
from sluice_core.base.limits import MAX_LIST_BYTES
from sluice_core.model.facts import CompareLists
from sluice_core.model.lists import (
    AddedTest,
    Difference,
    FileTests,
    GoneTest,
    How,
    ListedRun,
    ListOfTests,
    ListRef,
    LostTest,
    Unread,
)

WORD = re.compile(r"\w+")

_MOST_UNPACKED_BYTES = 64 * MAX_LIST_BYTES
_PARAMETERS = re.compile(r"\[.*|(?<=::)(Test\w*/).*")  # As pytest and Go write them.
_SUBTEST = re.compile(r"(.*?::(?:Test|Fuzz)\w*)/(.*)")
_WITH_A_DIGIT = re.compile(r"(?<![^\W_])[^\W_]*\d[^\W_]*(?:-[0-9a-f]{4,}\b)*")
_NUMBERED = re.compile(r"([^\W\d]+|#)(\d{1,6})(?!\d)")  # A bare number is a value, not a place.

K = TypeVar("K")
_Part = tuple[ListedRun, FileTests]  # What one run says of a file.


def encode(tests: ListOfTests) -> bytes | None:
    """None if it is too large."""
    data = zlib.compress(msgspec.json.encode(tests, order="sorted")) if tests else b""
    return data if len(data) <= MAX_LIST_BYTES else None


def ref_of(data: bytes) -> ListRef:
    return ListRef(hashlib.sha256(data).hexdigest()[:40], len(data))


def stem(name: str) -> str:
    """A name without what may differ from run to run: its parameters or, if it has none, its words with digits."""
    bare = _PARAMETERS.sub(r"\1*", name, count=1)
    return bare if bare != name else _WITH_A_DIGIT.sub("*", name)


def parts(name: str) -> tuple[str, str]:
    """A test's own name, without its class or module, and its parameters."""
    found = _PARAMETERS.search(name)
    end = found.end(1) if found and found[1] else found.start() if found else len(name)
    return name[:end].rpartition("::")[2].removesuffix("/"), name[end:]


def parent(name: str) -> str:
    """The Go test that this is a subtest of, at any depth; or ""."""
    return found[1] if (found := _SUBTEST.match(name)) else ""


def stands_for_its_file(name: str, file: str) -> bool:
    """A runner reports a file that it skips as a whole, or cannot load, as one test with the file's name."""
    return "::" not in name and bool(file) and {*WORD.findall(name)} <= {*WORD.findall(file)}


def how_many_fewer(difference: Difference) -> int:
    """A Go test that comes or goes with its subtests is not counted besides them.

    Below the top, `a/b` may be a subtest of `a`, or only have a slash in its name. The milder reading holds.
    """

    def count(tests: Sequence[GoneTest | AddedTest], depth: int | None) -> int:
        paths = ((test.file, found[1], found[2].split("/")) for test in tests if (found := _SUBTEST.match(test.name)))
        parents = {
            (file, "/".join((top, *below[:end]))) for file, top, below in paths for end in range(len(below))[:depth]
        }
        return sum((test.file, test.name) not in parents for test in tests)

    return min(count(difference.gone, depth) - count(difference.added, depth) for depth in (1, None))


def are_numbered(names: Iterable[str]) -> bool:
    """Whether some may be named by their place in a row, as `case0` and `case1` are."""
    found = {
        (stem(name), word, int(number))
        for name in names
        for word, number in _NUMBERED.findall(parts(name)[1] or parts(name)[0])
    }
    return any((bare, word, 1) in found and number in (0, 2) for bare, word, number in found)


def has_a_number(name: str) -> bool:
    """Among its parameters, and one that may be its place in a row."""
    return bool(_NUMBERED.search(parts(name)[1]))


def compare(query: CompareLists, read: Callable[[ListedRun], bytes | None]) -> Difference | Unread:
    """`read` gives a list's bytes, which are not taken on trust."""
    sides = (query.before, query.red, query.after, query.also_after)
    digests = [sorted(one.list.digest for one in side) for side in (query.before, query.after)]
    if digests[0] == digests[1] and not query.red and not query.dormant:
        return Difference()
    found = {one: _decode(one.list, read(one) if one.list.size_bytes else b"") for side in sides for one in side}
    if unread := frozenset(one.run for one, tests in found.items() if tests is None):
        return Unread(unread)
    before, red, after, also = (_by_file(side, found) for side in sides)
    unreached = (tests for file, some in before.items() if red and file not in red for _, tests in some)
    elsewhere = {parts(name) for tests in unreached for name in tests.passed}
    gone: list[GoneTest] = []
    added: list[AddedTest] = []
    new_skips: list[LostTest] = []
    old_skips: list[LostTest] = []
    for file in sorted(query.only or {*before, *red, *after}):
        of_each = [side.get(file, []) for side in (before, red, after, also)]
        if file and file in before and file in after and len({tests for some in of_each for _, tests in some}) == 1:
            continue
        old, broken, new, others = (_steadied(some, query.unsteady) for some in of_each)
        moved_here = Counter(name for _, tests in broken for name in tests.failed if parts(name) in elsewhere)
        passed = _baseline(file, old, broken) | moved_here
        reached = {name for _, tests in broken for name in (*tests.passed, *tests.failed)}
        failing = {name for _, tests in broken for name in tests.failed}
        missing = _gone(file, passed, [*old, *broken], [*new, *others])
        is_dropped = bool(file and broken and not new and not others)
        for test in missing:
            on_red = replace(test, ran_on_red=test.name in reached, has_failed_on_red=test.name in failing)
            gone.append(replace(on_red, is_file_dropped=is_dropped))
        listed = _counted(file, [*old, *broken], _not_passed)
        names = (_counted(file, new, _passed) - passed).elements()
        added += (AddedTest(name, file, is_new=name not in listed) for name in names)
        new_skips += _skipped_only_in(file, [*new, *others], [*old, *broken])
        old_skips += _skipped_only_in(file, [*old, *broken], [*new, *others])
    earlier, later = _by_file((*query.before, *query.red), found), _by_file((*query.after, *query.also_after), found)
    skipped_files = frozenset(file for file, some in later.items() if _is_skipped_whole(file, some))
    unlisted = tuple(_unlisted(query.dormant, earlier, later))
    # One run may tell a test's file where another does not. Such a test has not gone anywhere.
    return _without_pairs(
        Difference(tuple(gone), tuple(added), tuple(new_skips), tuple(old_skips), skipped_files, unlisted),
        lambda test: (test.name, bool(test.file)),
        lambda test: (test.name, not test.file),
    )


def without_moves(difference: Difference) -> Difference:
    """Of one submission. A test that has kept its name in another file still runs."""
    return _without_pairs(difference, lambda test: test.name, lambda test: test.name)


def without_namesakes(difference: Difference) -> Difference:
    """Likewise for one that has kept its own name in another module or class."""
    return _without_pairs(difference, lambda test: parts(test.name), lambda test: parts(test.name))


def with_moves_to(others: Iterable[Difference], own: Difference) -> Difference:
    """With, as added, each test that it has removed and that is new in one of the `others`, which are other checks'."""
    missed = Counter(parts(test.name) for test in without_namesakes(own).gone if test.how == "removed")
    moved: list[AddedTest] = []
    for other in others if missed else ():
        counted = Counter((parts(test.name), test.file) for test in (*own.added, *moved))  # Checks may overlap.
        for test in without_namesakes(other).added:
            counted[parts(test.name), test.file] -= 1
            if test.is_new and missed[parts(test.name)] and counted[parts(test.name), test.file] < 0:
                missed[parts(test.name)] -= 1
                moved.append(test)
    return replace(own, added=(*own.added, *moved))


def _decode(ref: ListRef, data: bytes | None) -> ListOfTests | None:
    if data is None or ref_of(data).digest != ref.digest:
        return None
    try:
        text = zlib.decompressobj().decompress(data, _MOST_UNPACKED_BYTES)
        return msgspec.json.decode(text, type=ListOfTests) if data else {}
    except (zlib.error, msgspec.DecodeError):
        return None


def _by_file(runs: Iterable[ListedRun], found: Mapping[ListedRun, ListOfTests | None]) -> dict[str, list[_Part]]:
    parts: dict[str, list[_Part]] = {}
    for run in runs:
        for file, tests in (found[run] or {}).items():
            parts.setdefault(file, []).append((run, _with_idle_parents_skipped(tests)))
    return parts


def _with_idle_parents_skipped(tests: FileTests) -> FileTests:
    """Go reports a test as passed when all its subtests are skipped."""
    if idle := {*map(parent, tests.skipped)} - {""}:
        idle.difference_update(map(parent, (*tests.passed, *tests.failed)))
    if not idle:
        return tests
    skipped = sorted((*tests.skipped, *(name for name in tests.passed if name in idle)))
    return FileTests(tuple(name for name in tests.passed if name not in idle), tuple(skipped), tests.failed)


def _steadied(parts: Sequence[_Part], unsteady: Collection[str]) -> Sequence[_Part]:
    """With the stem in place of each name that has a random part."""

    def steady(names: Iterable[str]) -> tuple[str, ...]:
        return tuple(bare if (bare := stem(name)) in unsteady else name for name in names)

    return [(run, FileTests(*map(steady, astuple(tests)))) for run, tests in parts] if unsteady else parts


def _passed(tests: FileTests) -> Sequence[str]:
    return tests.passed


def _not_passed(tests: FileTests) -> Sequence[str]:
    """A failure in a run that passed was expected, or its exit code was hidden. Either way it is as good as skipped."""
    return (*tests.skipped, *tests.failed)


def _counted(file: str, parts: Iterable[_Part], names_of: Callable[[FileTests], Sequence[str]]) -> Counter[str]:
    """How often each name is in the run that has it most. Tests with no file are added up over a run's shards."""
    passes: list[tuple[int, Counter[str]]] = []  # Each with the files that its shards have had.
    for run, tests in parts:
        chosen = -1 if file else shares.bits(run.share)
        place = next((at for at, (seen, _) in enumerate(passes) if not seen & chosen), len(passes))
        seen, names = passes.pop(place) if place < len(passes) else (0, Counter())
        names.update(names_of(tests))
        passes.insert(place, (seen | chosen, names))
    most: Counter[str] = Counter()
    for _, names in passes:
        most |= names
    return most


def _baseline(file: str, old: Sequence[_Part], broken: Sequence[_Part]) -> Counter[str]:
    """The tests that are guarded. A red tip's own run is believed for a file that it ran without a failure."""
    passed = _counted(file, broken, _passed)
    if file and passed and not any(tests.failed for _, tests in broken):
        return passed
    return passed | (_counted(file, old, _passed) - _counted(file, broken, lambda tests: tests.skipped))


def _gone(file: str, passed: Counter[str], old: Sequence[_Part], new: Sequence[_Part]) -> Iterator[GoneTest]:
    still = _counted(file, new, _passed)
    if not (missing := passed - still):
        return
    were_skipped = _counted(file, old[-1:], lambda tests: tests.skipped) & _counted(file, old[-1:], _passed)
    skipped = _counted(file, new, _not_passed) - were_skipped  # Those were namesakes of tests that passed.
    new_skips = skipped.keys() - {*passed, *_counted(file, old, _not_passed)}
    is_file_skipped = bool(file and not still and new_skips) or _is_skipped_whole(file, new)
    hosts = [(run.host, frozenset(tests.passed)) for run, tests in old]
    failed = _counted(file, new, lambda tests: tests.failed)
    skipped_stems = set(map(stem, new_skips))
    for name, count in sorted(missing.items()):
        where = frozenset(host for host, names in hosts if name in names)
        for number in range(count):
            how: How = "skipped" if is_file_skipped or number < skipped[name] else "removed"
            # A file that cannot be loaded is reported as one test too.
            has_failed = number < failed[name] or bool(is_file_skipped and new_skips and new_skips <= failed.keys())
            yield GoneTest(name, file, how, where, may_be_skipped=stem(name) in skipped_stems, has_failed=has_failed)


def _unlisted(
    dormant: Collection[LostTest], before: Mapping[str, Sequence[_Part]], after: Mapping[str, Sequence[_Part]]
) -> Iterator[LostTest]:
    for file, tests in groupby(sorted(dormant, key=astuple), lambda test: test.file):
        old, new = before.get(file, ()), after.get(file, ())
        skipped = _counted(file, old, _not_passed)
        listed = {*_counted(file, old, _passed), *_counted(file, new, _passed), *_counted(file, new, _not_passed)}
        is_whole = _is_skipped_whole(file, old) and (not new or _is_skipped_whole(file, new))
        yield from (test for test in tests if (test.name in skipped or is_whole) and test.name not in listed)


def _is_skipped_whole(file: str, parts: Sequence[_Part]) -> bool:
    skipped = (name for _, tests in parts for name in tests.skipped)
    return not any(tests.passed for _, tests in parts) and any(stands_for_its_file(name, file) for name in skipped)


def _skipped_only_in(file: str, these: Sequence[_Part], those: Sequence[_Part]) -> list[LostTest]:
    """The tests that pass in none of these runs, and that none of those lists."""
    if skipped := {*_counted(file, these, _not_passed)}:
        skipped -= {*_counted(file, (*these, *those), _passed), *_counted(file, those, _not_passed)}
    return [LostTest(name, file) for name in sorted(skipped)]


def _without_pairs(
    difference: Difference, of_gone: Callable[[GoneTest], K], of_added: Callable[[AddedTest], K]
) -> Difference:
    """Less each removed test for which one was added that is alike, and less that one."""
    removed = Counter(of_gone(test) for test in difference.gone if test.how == "removed")
    paired = removed & Counter(map(of_added, difference.added))
    gone, added = paired.copy(), paired.copy()

    def takes_one(left: Counter[K], key: K) -> bool:
        left[key] -= 1
        return left[key] >= 0

    return replace(
        difference,
        gone=tuple(test for test in difference.gone if test.how == "skipped" or not takes_one(gone, of_gone(test))),
        added=tuple(test for test in difference.added if not takes_one(added, of_added(test))),
    )
