"""On a red base the last list of tests is older than the base. Which losses since are the fix's own doing?"""

from collections.abc import Container
from itertools import pairwise

from sluice_core.checks import lists
from sluice_core.checks.changed_files import MAX_FILES_SEARCHED, Changes
from sluice_core.checks.edited_lines import Edit, Sign
from sluice_core.checks.lists import WORD
from sluice_core.model.facts import WordsIn
from sluice_core.model.lists import AddedTest, Difference, GoneTest


def since_then(fix: Changes, difference: Difference, meanwhile: Changes, *, has_tests: bool) -> Difference:
    """Less what may have changed between the last known list and a red base, whose own run did not reach it."""
    files = {test.file for test in difference.gone} | {test.file for test in difference.added}
    only_they_chose = meanwhile.choose_besides(files) and not fix.choose_besides(files)

    def is_its_doing(test: GoneTest) -> bool:
        if test.ran_on_red:
            return True
        if meanwhile.removing(test) is not None:
            return _removes_from_its_new_place(fix, meanwhile, test)
        if test.is_file_dropped and fix.may_switch_off(test):
            return True
        if meanwhile.of_file(test.file):
            return _explains_better(fix, meanwhile, test, files)
        if only_they_chose and has_tests and test.file and not fix.of_file(test.file):
            return False
        return not has_tests or fix.may_switch_off(test)

    added = (test for test in difference.added if meanwhile.adding(test) is None or fix.adding(test) is not None)
    return Difference(tuple(filter(is_its_doing, difference.gone)), tuple(added))


def _removes_from_its_new_place(fix: Changes, earlier: Changes, test: GoneTest) -> bool:
    """Whether the earlier changes only moved the test, to a file that the fix has taken it from."""
    name = lists.parts(test.name)[0]
    files = list(filter(fix.of_file, earlier.files_that_may_choose_tests))
    return any(
        earlier.adding(AddedTest(name, path, is_new=True)) is not None
        and {*WORD.findall(name)} <= (fix.ask(WordsIn(fix.trees[0], path)) or set())
        and fix.removing(GoneTest(name, path, "removed", test.hosts)) is not None
        for path in files[:MAX_FILES_SEARCHED]
    )


def _explains_better(fix: Changes, earlier: Changes, test: GoneTest, files: Container[str]) -> bool:
    """Than the earlier changes to the test's file. A line that the fix only puts back is neither's doing."""
    trees = earlier.trees[0], fix.trees[0], fix.trees[-1]
    in_all = Edit.of(fix.ask, trees[0], trees[-1], test.file)
    theirs, own = (
        max(
            Edit.of(fix.ask, before, after, test.file).shared_with(in_all).sign_for(test),
            Sign.CHANGES_SETTINGS if changes.choose_besides(files) else Sign.NONE,
        )
        for changes, (before, after) in zip((earlier, fix), pairwise(trees), strict=True)
    )
    return own > theirs or own == Sign.NAMES_IT or (theirs == Sign.NONE and bool(fix.of_file(test.file)))
