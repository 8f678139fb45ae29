"""Which new test has the body of one whose name has gone.

Reports do not show whether a test was renamed beside a new one that is skipped, or skipped under a new name beside a
new one that passes. Its heir is the first of these that there is:

1. a test that now passes, and has every line of its body;
2. one that is now skipped, or a file that is, which has every line;
3. the test that now passes with the most of its words, if that is over half.
"""

from collections import Counter
from collections.abc import Iterable, Iterator
from itertools import islice
from typing import NamedTuple

from sluice_core.checks import lists, source_text
from sluice_core.checks.changed_files import Changes
from sluice_core.checks.lists import WORD
from sluice_core.model.facts import LinesIn
from sluice_core.model.lists import AddedTest, Difference, GoneTest, LostTest

MAX_BODIES_FOLLOWED = 200
_MOST_RIVALS = 5 * MAX_BODIES_FOLLOWED

Test = GoneTest | AddedTest | LostTest
Function = tuple[str, str]  # A file, and an own name in it.


class Heir(NamedTuple):
    has_every_line: bool
    passes: bool
    share: float  # Of the words.
    name: str  # Its own, or the path of a skipped file.


class _Body(NamedTuple):
    lines: frozenset[str]
    words: frozenset[str]


def function(test: Test) -> Function:
    return test.file, lists.parts(test.name)[0]


def of(changes: Changes, difference: Difference) -> dict[Function, Heir]:
    """Of those that have gone from a changed file, unless something new passes under their own name."""
    passing, skipped = {*map(function, difference.added)}, {*map(function, difference.new_skips)}
    arrived, files = {name for _, name in passing}, given_to_skipped_files(changes, difference)
    removed = sorted(
        (one for one in difference.gone if one.how == "removed"), key=lambda one: not one.has_failed_on_red
    )
    left = dict.fromkeys([*map(function, removed), *map(function, difference.unlisted)])
    sought = list(
        islice((one for one in left if one[1] not in arrived and changes.of_file(one[0])), MAX_BODIES_FOLLOWED)
    )
    if not sought or not (passing or skipped or files):
        return {}
    near = {file for file, _ in sought}
    written = (one for one in passing | skipped if changes.of_file(one[0]))
    new = sorted(written, key=lambda one: (one[0] not in near, one in passing, one))[:_MOST_RIVALS]
    before, after = _lines(changes, 0, sought), _lines(changes, -1, [*sought, *new])
    rivals = [(after[one], _body(after[one], one[1]).words, one in passing, one[1]) for one in new]
    rivals += ((lines, frozenset[str](), False, file) for file, lines in files.items())

    def like(old: _Body) -> Iterator[Heir]:
        for lines, words, passes, name in rivals if old.lines else ():
            heir = Heir(old.lines <= lines.keys(), passes, len(old.words & words) / max(1, len(old.words)), name)
            if heir.has_every_line or (passes and heir.share > 1 / 2):
                yield heir

    # Another class in the file may have a test of that name, which stays.
    found = {one: max(like(_body(before[one] - after[one] or before[one], one[1])), default=None) for one in sought}
    return {one: heir for one, heir in found.items() if heir}


def with_a_body(changes: Changes, tests: Iterable[Test]) -> set[Function]:
    """Those that are written in the file that the report gives, under the name that it gives."""
    found = _lines(changes, 0, map(function, tests)) if changes.trees else {}
    return {one for one, lines in found.items() if _body(lines, one[1]).words}


def only_lengthened(changes: Changes, tests: Iterable[Test]) -> set[Function]:
    """Those that begin with the whole of their old body, and have more after it."""
    changed = [function(test) for test in tests if changes.of_file(test.file)]
    before, after = _lines(changes, 0, changed), _lines(changes, -1, changed)
    return {one for one, old in before.items() if old and [*old] == [*after[one]][:-1][: len(old)]}


def given_to_skipped_files(changes: Changes, difference: Difference) -> dict[str, Counter[str]]:
    """The lines that are put in each file that is skipped as a whole, if any are."""
    found: dict[str, Counter[str]] = {}
    for file in sorted(difference.skipped_files):
        if lines := sum((changes.edit(place, file).put_in for place in changes.of_file(file)), Counter[str]()):
            found[file] = lines
    return found


def _lines(changes: Changes, tree: int, functions: Iterable[Function]) -> dict[Function, Counter[str]]:
    names: dict[str, list[str]] = {}
    for file, name in functions:
        names.setdefault(file, []).append(name)
    texts = {file: changes.ask(LinesIn(changes.trees[tree], file)) if file else () for file in names}
    return {(file, name): body for file in names for name, body in source_text.bodies(texts[file], names[file]).items()}


def _body(lines: Iterable[str], name: str) -> _Body:
    """Less the line that names it, and any of one word such as `pass`, unless it has no other."""
    own, words = {*WORD.findall(name)}, {line: {*WORD.findall(line)} for line in lines}
    telling = [line for line, its in words.items() if len(its) > 1 and not own <= its] or words
    return _Body(frozenset(telling), frozenset(word for line in telling for word in words[line]) - own)
