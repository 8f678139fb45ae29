"""What the changed files tell of who made a test go, or come.

That a member changed a test's file tells little, since a neighbour may have switched the test off from elsewhere. It is
*told* only if the member deleted the file, or took from it a word of the test's name. Likewise for a test that came.
"""

import re
from collections.abc import Iterable, Sequence
from functools import cached_property
from itertools import pairwise

from sluice_core.checks import lists
from sluice_core.model.facts import ChangedPaths, Facts, WordsIn
from sluice_core.model.lists import AddedTest, Difference, GoneTest

WORD = re.compile(r"\w+")


class Changes:
    """A row of changes, each known by its place. `trees` are the tree before the first, and the one after each."""

    def __init__(self, ask: Facts, trees: Sequence[str]) -> None:
        self._ask, self._trees = ask, trees

    def of_file(self, file: str) -> Sequence[int]:
        return self._by_file.get(file, ())

    def removing(self, test: GoneTest) -> int | None:
        places = self.of_file(test.file) if test.how == "removed" else ()
        return next((at for at in places if self._has_it_only(test, self._trees[at], self._trees[at + 1])), None)

    def adding(self, test: AddedTest) -> int | None:
        places = self.of_file(test.file) if test.is_new else ()
        return next((at for at in places if self._has_it_only(test, self._trees[at + 1], self._trees[at])), None)

    def likely_behind(self, test: GoneTest) -> int | None:
        """The change that is told, or else the only one of its file."""
        told, places = self.removing(test), self.of_file(test.file)
        return places[0] if told is None and len(places) == 1 else told

    def told(self, difference: Difference) -> dict[int, Difference]:
        """What each change that took a test away is told to have done."""
        gone: dict[int | None, list[GoneTest]] = {}
        added: dict[int | None, list[AddedTest]] = {}
        for lost in difference.gone:
            gone.setdefault(self.removing(lost), []).append(lost)
        for new in difference.added:
            added.setdefault(self.adding(new), []).append(new)
        own = {at: Difference(tuple(gone[at]), tuple(added.get(at, ()))) for at in gone if at is not None}
        return {at: lists.without_moves(one) for at, one in own.items()}

    def of_a_lone_change(self, difference: Difference) -> Difference:
        """With only the tests that it has surely added. Any other may only have been skipped, or not reached."""
        stems = {lists.stem(test.name) for test in difference.gone}
        new = (
            one for one in difference.added if one.is_new and (self.of_file(one.file) or lists.stem(one.name) in stems)
        )
        return lists.without_moves(Difference(difference.gone, tuple(new)))

    def _has_it_only(self, test: GoneTest | AddedTest, with_it: str, without: str) -> bool:
        there, other = (self._ask(WordsIn(tree, test.file)) for tree in (with_it, without))
        if there is None or other is None:
            return there is not None
        words = set(WORD.findall(test.name)).difference(WORD.findall(test.file))
        return any(word in there and word not in other for word in words)

    @cached_property
    def _by_file(self) -> dict[str, list[int]]:
        found: dict[str, list[int]] = {}
        for place, (before, after) in enumerate(pairwise(self._trees)):
            for path in self._ask(ChangedPaths(before, after)):
                found.setdefault(path, []).append(place)
        return found


def stems_in_doubt(gone: Iterable[GoneTest], added: Iterable[AddedTest]) -> set[str]:
    """Those under which one name has gone and another has come, as happens to a name with a random part."""
    stems = {test: bare for test in gone if test.how == "removed" and (bare := lists.stem(test.name)) != test.name}
    come = {lists.stem(test.name) for test in added} if stems else set()
    return {bare for test, bare in stems.items() if bare in come or test.may_be_skipped}


def with_no_run(changes: Changes, difference: Difference, *, is_exact: bool) -> list[tuple[int, GoneTest]]:
    """Each test that is gone, after the change that it can be laid to.

    `is_exact` says that there is one change, and that the two lists come from one host and from its very trees.
    """
    difference = lists.without_moves(difference)
    doubted = stems_in_doubt(difference.gone, difference.added)
    sure = (one for one in difference.gone if lists.stem(one.name) not in doubted or changes.removing(one) is not None)
    found = ((0 if is_exact else changes.likely_behind(test), test) for test in sure)
    return [(place, test) for place, test in found if place is not None]
