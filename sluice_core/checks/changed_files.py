"""What the changed files tell of who made a test go, or come.

That a member changed a test's file tells little, since a neighbour may have switched the test off from elsewhere. It is
*told* only if the member deleted the file, or took from it a word of the test's name. Likewise for a test that came.
A member that moves or renames tests takes them all from their file, so each must be seen to arrive, or to be gone.
"""

import re
from collections.abc import Container, Iterable, Sequence
from functools import cached_property
from itertools import pairwise

from sluice_core.checks import lists, source_text
from sluice_core.checks.edited_lines import Edit, Sign
from sluice_core.checks.lists import WORD
from sluice_core.model.facts import ChangedPaths, Facts, LinesIn, WordsIn
from sluice_core.model.lists import AddedTest, Difference, GoneTest, LostTest

MAX_FILES_SEARCHED = 200

_MAY_CHOOSE_TESTS = re.compile(r"test|spec|check|conf|(^|/)t/|makefile|\.(ini|cfg|toml|json|ya?ml|sh)$", re.IGNORECASE)


class Changes:
    """A row of changes, each known by its place. `trees` are the tree before the first, and the one after each."""

    def __init__(self, ask: Facts, trees: Sequence[str]) -> None:
        self.ask, self.trees = ask, trees

    def of_file(self, file: str) -> Sequence[int]:
        return self._by_file.get(file, ())

    def removing(self, test: GoneTest) -> int | None:
        places = self.of_file(test.file) if test.how == "removed" else ()
        return next((at for at in places if self._has_it_only(test, self.trees[at], self.trees[at + 1])), None)

    def adding(self, test: AddedTest) -> int | None:
        places = self.of_file(test.file) if test.is_new else ()
        return next((at for at in places if self._has_it_only(test, self.trees[at + 1], self.trees[at])), None)

    def likely_behind(self, test: GoneTest) -> int | None:
        """The change that is told, or else the only one of its file."""
        told, places = self.removing(test), self.of_file(test.file)
        return places[0] if told is None and len(places) == 1 else told

    def plainly_behind(self, test: GoneTest) -> int | None:
        """As `likely_behind`, unless it may as well be the doing of another change, in another file."""
        place = self.likely_behind(test)
        if place is None or len(self.trees) == 2 or self.removing(test) is not None:
            return place
        is_rivalled = any(_MAY_CHOOSE_TESTS.search(path) for path, at in self._by_file.items() if at != [place])
        needed = Sign.NAMES_IT if is_rivalled else Sign.MAY_CUT_A_CASE
        return place if self.edit(place, test.file).sign_for(test) >= needed else None

    @property
    def files_that_may_choose_tests(self) -> list[str]:
        return list(filter(_MAY_CHOOSE_TESTS.search, self._by_file))

    @property
    def shared_files(self) -> list[str]:
        return [path for path, places in self._by_file.items() if len(places) > 1]

    def refilled(self, file: str) -> list[int]:
        """Those that take an item out of a list in this file, to which another adds one."""
        places = self.of_file(file)
        trees = {tree for at in places for tree in self.trees[at : at + 2]}
        sizes = {tree: source_text.list_sizes(self.ask(LinesIn(tree, file))) for tree in trees}
        grown = {label for at in places for label in sizes[self.trees[at + 1]] - sizes[self.trees[at]]}
        return [at for at in places if not grown.isdisjoint(sizes[self.trees[at]] - sizes[self.trees[at + 1]])]

    def has_moved(self, test: LostTest) -> bool:
        """Whether its own name is in another of the changed files."""
        own = {*WORD.findall(lists.parts(test.name)[0])}
        return bool(self.of_file(test.file)) and any(
            own <= (self.ask(WordsIn(self.trees[-1], path)) or set())
            for path in list(self._by_file)[:MAX_FILES_SEARCHED]
            if path != test.file
        )

    def edit(self, place: int, path: str) -> Edit:
        return Edit.of(self.ask, self.trees[place], self.trees[place + 1], path)

    def told(self, difference: Difference) -> tuple[dict[int, Difference], list[GoneTest]]:
        """What each change that took a test away is told to have done, and the tests that are gone besides."""
        added: dict[int | None, list[AddedTest]] = {}
        for new in difference.added:
            added.setdefault(self.adding(new), []).append(new)
        arrived = {place: {lists.parts(test.name) for test in tests} for place, tests in added.items()}
        cases = {place: {parameters for _, parameters in tests} for place, tests in arrived.items()}
        gone: dict[int | None, list[GoneTest]] = {}
        for test in difference.gone:
            place, (_, parameters) = self.removing(test), lists.parts(test.name)
            is_told = (
                place is not None
                and len(self.of_file(test.file)) == 1
                and (
                    lists.parts(test.name) in arrived.get(place, ())
                    or ((not parameters or parameters in cases.get(place, ())) and self._has_left_no_trace(place, test))
                )
            )
            gone.setdefault(place if is_told else None, []).append(test)
        own = {at: Difference(tuple(gone[at]), tuple(added.get(at, ()))) for at in gone if at is not None}
        return {at: lists.without_moves(one) for at, one in own.items()}, gone.get(None, [])

    def brought(self, everything: Difference, gone: Iterable[GoneTest]) -> Difference:
        """Of all that a new check runs, the tests that these changes add, or that are the very ones which have gone."""
        names = {test.name for test in gone}
        new = (test for test in everything.added if test.name in names or self.adding(test) is not None)
        return Difference(added=tuple(new))

    def surely_by_the_second(self, gone: Sequence[GoneTest]) -> tuple[GoneTest, ...]:
        """Of two changes that have lost these between them."""
        files = {test.file for test in gone}
        besides = [path for path, places in self._by_file.items() if 0 in places and path not in files]
        may_have_chosen = any(map(_MAY_CHOOSE_TESTS.search, besides))

        def is_sure(test: GoneTest) -> bool:
            places = self.of_file(test.file)
            if self.removing(test) == 1 or not test.file or 0 in places:
                return self.removing(test) == 1
            return not may_have_chosen if places and test.how == "skipped" else not besides

        return tuple(filter(is_sure, gone))

    def may_switch_off(self, test: GoneTest) -> bool:
        """Whether they change its file, or any that looks like a test's or holds settings."""
        return bool(self.of_file(test.file)) or self._changes_tests_or_settings

    def choose_besides(self, files: Container[str]) -> bool:
        """Whether they change tests or settings in any other file."""
        return any(path not in files for path in self.files_that_may_choose_tests)

    @cached_property
    def _changes_tests_or_settings(self) -> bool:
        return any(map(_MAY_CHOOSE_TESTS.search, self._by_file))

    def _has_left_no_trace(self, place: int, test: GoneTest) -> bool:
        """Whether some word of its own name is in none of the files that this change wrote."""
        before, after = self.trees[place : place + 2]
        if len(paths := self.ask(ChangedPaths(before, after))) > MAX_FILES_SEARCHED:
            return False
        written = [words for path in paths if (words := self.ask(WordsIn(after, path)))]
        had = self.ask(WordsIn(before, test.file)) or frozenset()
        own = had.intersection(WORD.findall(lists.parts(test.name)[0]))
        return any(all(word not in words for words in written) for word in own)

    def of_a_lone_change(self, difference: Difference) -> Difference:
        """With only the tests that it has surely added. Any other may only have been skipped, or not reached."""
        stems = {lists.stem(test.name) for test in difference.gone}

        def is_its_own(test: AddedTest) -> bool:
            own_words = WORD.findall(lists.parts(test.name)[0])
            is_told = self.of_file(test.file) or lists.stem(test.name) in stems
            return bool(is_told) or not self._new_words.isdisjoint(own_words)

        new = (test for test in difference.added if test.is_new and is_its_own(test))
        return lists.without_moves(Difference(difference.gone, tuple(new)))

    @cached_property
    def _new_words(self) -> frozenset[str]:
        """A test may be written in another file than the report says, as one of a base class is."""
        paths = list(self._by_file)[:MAX_FILES_SEARCHED]
        before, after = (
            frozenset(word for path in paths for word in self.ask(WordsIn(tree, path)) or ())
            for tree in (self.trees[0], self.trees[-1])
        )
        return after - before

    def _has_it_only(self, test: GoneTest | AddedTest, with_it: str, without: str) -> bool:
        there, other = (self.ask(WordsIn(tree, test.file)) for tree in (with_it, without))
        if there is None or other is None:
            return there is not None
        words = set(WORD.findall(test.name.removesuffix(lists.parts(test.name)[1]))).difference(WORD.findall(test.file))
        return any(word in there and word not in other for word in words)

    @cached_property
    def _by_file(self) -> dict[str, list[int]]:
        found: dict[str, list[int]] = {}
        for place, (before, after) in enumerate(pairwise(self.trees)):
            for path in self.ask(ChangedPaths(before, after)):
                found.setdefault(path, []).append(place)
        return found


def stems_in_doubt(gone: Iterable[GoneTest], added: Iterable[AddedTest]) -> set[str]:
    """Those under which one name has gone and another has come, as happens to a name with a random part."""
    gone = (test for test in gone if test.how == "removed" or test.may_be_skipped)
    stems = {test: bare for test in gone if (bare := lists.stem(test.name)) != test.name}
    come = {lists.stem(test.name) for test in added} if stems else set()
    return {bare for test, bare in stems.items() if bare in come or test.may_be_skipped}


def with_no_run(changes: Changes, difference: Difference, *, is_exact: bool) -> list[tuple[int, GoneTest]]:
    """Each test that is gone, after the change that it can be laid to.

    `is_exact` says that there is one change, and that the two lists come from one host and from its very trees.
    """
    difference = lists.without_moves(difference)
    doubted = stems_in_doubt(difference.gone, difference.added)
    sure = (one for one in difference.gone if lists.stem(one.name) not in doubted or changes.removing(one) is not None)
    found = ((0 if is_exact else changes.plainly_behind(test), test) for test in sure)
    return [(place, test) for place, test in found if place is not None]


def may_choose_tests(path: str) -> bool:
    return bool(_MAY_CHOOSE_TESTS.search(path))
