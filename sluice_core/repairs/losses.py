"""Which of the tests that a repaired submission has lost are its author's doing. Any other is the repair's.

The author's head was never run on the tip, so only the changed files can tell.
"""

import re
from collections.abc import Collection

from sluice_core.checks import lists
from sluice_core.checks.changed_files import WORD, Changes
from sluice_core.merge import candidates
from sluice_core.model.facts import ChangedPaths, Facts, Merging, Own, TreeOf, WordsIn
from sluice_core.model.lists import GoneTest
from sluice_core.model.submissions import Submission
from sluice_core.repairs import basis

_PROSE = re.compile(r"\.(md|rst|adoc)$|(^|/)(CHANGELOG|CHANGES|NEWS)[^/]*$")
_SWITCHES_OFF = re.compile(r"skip|xfail|ignore|disabled|todo", re.IGNORECASE)


def by_the_author(ask: Facts, submission: Submission, tip: str, gone: Collection[GoneTest]) -> set[GoneTest]:
    merge = ask(Merging(basis.made_on(ask, submission), candidates.part(submission.unrepaired())))
    if not merge.commit:
        return set()
    mended = ask(TreeOf(merge.commit)), ask(TreeOf(submission.mending.commit))
    repair, is_only_prose = Changes(ask, mended), all(map(_PROSE.search, ask(ChangedPaths(*mended))))
    on_the_tip, head, found = ask(TreeOf(tip)), ask(TreeOf(submission.head)), set()
    for base in (ask(TreeOf(commit)) for commit in ask(Own(submission.head, tip)).bases):
        author = Changes(ask, (base, head))
        for test in gone:
            now, before, after = (_words(ask, tree, test) for tree in (on_the_tip, base, head))
            name, parameters = (set(WORD.findall(part)) for part in lists.parts(test.name))
            if author.removing(test) is not None:
                is_theirs = (name | parameters) & now <= before  # They never saw one that has come since.
            elif is_only_prose:
                is_theirs = not repair.of_file(test.file) and author.may_switch_off(test)
            elif test.how == "skipped":
                is_theirs = not repair.may_switch_off(test) and any(map(_SWITCHES_OFF.search, after - before))
            else:
                is_theirs = not repair.may_switch_off(test) and bool(parameters & before - after)
            found.update([test] if is_theirs else [])
    return found


def _words(ask: Facts, tree: str, test: GoneTest) -> frozenset[str]:
    found = ask(WordsIn(tree, test.file))
    return found or frozenset()
