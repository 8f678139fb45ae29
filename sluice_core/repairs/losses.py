"""Which of the tests that a repaired submission has lost are its author's doing, and which the repair's.

The changed files tell, unless the repair changes tests or settings. Then it takes the runs of `runs.authors_runs`.
"""

import re
from collections.abc import Collection, Iterable

from sluice_core.checks import lists
from sluice_core.checks.changed_files import Changes
from sluice_core.checks.edited_lines import Edit
from sluice_core.checks.lists import WORD
from sluice_core.merge import candidates
from sluice_core.model.facts import ChangedPaths, Facts, Merging, Own, TreeOf, WordsIn
from sluice_core.model.lists import AddedTest, GoneTest
from sluice_core.model.submissions import Submission
from sluice_core.model.suites import FailedTest
from sluice_core.repairs import basis

_PROSE = re.compile(r"\.(md|rst|adoc)$|(^|/)(CHANGELOG|CHANGES|NEWS)[^/]*$")


def by_the_author(ask: Facts, submission: Submission, tip: str, gone: Collection[GoneTest]) -> set[GoneTest]:
    repair, is_only_prose = Changes(ask, trees(ask, submission)), not repaired_paths(ask, submission)
    on_the_tip, head, found = ask(TreeOf(tip)), ask(TreeOf(submission.head)), set()
    for base in (ask(TreeOf(commit)) for commit in ask(Own(submission.head, tip)).bases):
        author = Changes(ask, (base, head))
        for test in gone:
            now, before, after = (_words(ask, tree, test) for tree in (on_the_tip, base, head))
            name, parameters = (set(WORD.findall(part)) for part in lists.parts(test.name))
            if author.removing(test) is not None:
                is_theirs = (name | parameters) & now <= before  # They never saw one that has come since.
            elif is_only_prose:
                is_theirs = not repair.of_file(test.file)
            elif test.how == "skipped":
                is_theirs = not repair.may_switch_off(test) and Edit.of(ask, base, head, test.file).skips
            else:
                is_theirs = not repair.may_switch_off(test) and bool(parameters & before - after)
            found.update([test] if is_theirs else [])
    return found


def taken_out(ask: Facts, submission: Submission, tip: str, gone: Collection[GoneTest]) -> list[GoneTest]:
    """Those that the repair has plainly taken from their files. No test that the author adds makes up for one."""
    repair, theirs = Changes(ask, trees(ask, submission)), by_the_author(ask, submission, tip, gone)
    return [test for test in gone if test not in theirs and repair.removing(test) is not None]


def silenced(
    ask: Facts, submission: Submission, tree: str, failed: Iterable[FailedTest], passing: Collection[AddedTest]
) -> list[str]:
    """Those of the tests that it was repaired for which do not pass on this tree, even if no tip ever had them.

    A file that could not be loaded is reported as a test too, and so is a linter's finding. Any test of that file
    passes for those.
    """
    names, files = {test.name for test in passing}, {test.file for test in passing}

    def is_silenced(test: FailedTest) -> bool:
        own = {*WORD.findall(lists.parts(test.name)[0])}
        before, repaired, now = (own <= _words(ask, one, test) for one in (*trees(ask, submission), tree))
        is_a_whole_file = "::" not in test.name and own <= {*WORD.findall(test.file)}
        if is_a_whole_file or not before:
            return test.file not in files and bool(files - {""})
        return now or not repaired  # Otherwise another change has renamed it since.

    return [test.name for test in failed if test.file and test.name not in names and is_silenced(test)]


def repaired_paths(ask: Facts, submission: Submission) -> list[str]:
    return code_paths(ask, *trees(ask, submission))


def code_paths(ask: Facts, before: str, after: str) -> list[str]:
    """The changed paths, less prose."""
    return sorted(path for path in ask(ChangedPaths(before, after)) if not _PROSE.search(path))


def trees(ask: Facts, submission: Submission) -> tuple[str, str]:
    """Before its repairs, and after."""
    onto = basis.made_on(ask, submission)
    merge = ask(Merging(onto, candidates.part(submission.unrepaired())))
    return ask(TreeOf(merge.commit or onto)), ask(TreeOf(submission.mending.commit))


def _words(ask: Facts, tree: str, test: GoneTest | FailedTest) -> frozenset[str]:
    found = ask(WordsIn(tree, test.file))
    return found or frozenset()
