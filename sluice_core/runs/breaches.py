"""Holding one member of a trial to the guard's rules, given its excuse, its repairs and its earlier heads."""

from collections.abc import Iterable, Iterator
from functools import partial

from sluice_core.checks import guard_rules, lists
from sluice_core.model.facts import Own, WordsIn
from sluice_core.model.lists import Difference, LostTest
from sluice_core.model.submissions import Submission
from sluice_core.queue import same_work
from sluice_core.repairs import losses
from sluice_core.runs import excuses, trials
from sluice_core.runs.sides import Sides


def of(sides: Sides, place: int, own: Difference) -> guard_rules.Breach | None:
    member = sides.members[place]
    unmoved = lists.without_namesakes(own).gone if member.mending.changes else ()
    if unmoved and (taken := losses.taken_out(sides.context.ask, member, sides.trial.base, unmoved)):
        return guard_rules.Breach(taken, f"{guard_rules.names_of(taken)} no longer ran")
    if excuses.is_excused(sides, place):
        return None
    return guard_rules.breach(excuses.not_covered(sides, place, own), partial(_rejecting, sides, member, own))


def silenced(sides: Sides, member: Submission) -> list[str]:
    """The tests that it was repaired for, and that the candidate does not pass."""
    failed = member.mending.made_for.get(sides.check.name, ()) if member.mending.changes else ()
    if not failed or not trials.can_be_formed(sides.records, sides.trial):
        return []
    steady = (test for test in failed if lists.stem(test.name) not in sides.unsteady)
    return losses.silenced(sides.context.ask, member, sides.trees[-1], steady, sides.difference(()).added)


def _rejecting(sides: Sides, member: Submission, own: Difference) -> Iterator[guard_rules.Rejecting]:
    """The tests that rejected its earlier heads. One whose file has since been moved has a new one."""
    ask, gone = sides.context.ask, own.gone
    commits = ask(Own(member.head, sides.base.commit)).commits
    for owed in same_work.rejecting_tests(sides.records, member, commits):
        homeless = (one for one in owed.tests if one.file and ask(WordsIn(sides.base.tree, one.file)) is None)
        moved = {lists.parts(one.name) for one in homeless}
        names = {test.name for test in owed.tests} | {test.name for test in gone if lists.parts(test.name) in moved}
        # A file that could not be loaded named none of its tests. They may be renamed, but it may not go.
        deleted = (one for one in owed.tests if one.file and ask(WordsIn(sides.trees[-1], one.file)) is None)
        files = tuple(one.name + joint for one in deleted for joint in ("::", "."))
        names |= {test.name for test in gone if test.name.startswith(files)}
        if not owed.but_for:
            names.update(_renumbered(sides, own, owed.tests))
        yield guard_rules.Rejecting(names, owed.but_for, owed.is_by_count)


def _renumbered(sides: Sides, own: Difference, owed: Iterable[LostTest]) -> Iterator[str]:
    """When a numbered case is taken out the next takes its name, so any that its function is short of may be it."""
    for stem in {lists.stem(test.name) for test in owed if lists.has_a_number(test.name)}:
        gone = [test for test in own.gone if lists.stem(test.name) == stem]
        heirs = {test.heir for test in gone}
        if len(gone) > sum(lists.parts(test.name)[0] in heirs for test in own.added):
            left = (test.name for test in sides.passing_in({test.file for test in gone}, sides.passes))
            if lists.are_numbered([*(test.name for test in gone), *(one for one in left if lists.stem(one) == stem)]):
                yield from (test.name for test in gone)
