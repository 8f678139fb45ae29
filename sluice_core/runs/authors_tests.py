"""A repair must leave the tests that its submission brings, and does not answer for those that the author lost.

No tip has run the author's new tests. So if a repair changes tests or settings, the head is run as it was sent, and so
is its own base. If those runs cannot be had, the repair does not land. A run that fails may have stopped early, so
then the tests that the author's lines begin count too.
"""

from collections.abc import Callable, Collection, Sequence
from functools import cache
from typing import NamedTuple

from sluice_core.checks import changed_files, lists, verdict
from sluice_core.checks.changed_files import Changes
from sluice_core.checks.lists import WORD
from sluice_core.model.facts import TreeOf, WordsIn
from sluice_core.model.lists import AddedTest, Difference, GoneTest, LostTest
from sluice_core.model.runs import Attempt
from sluice_core.model.submissions import Submission
from sluice_core.repairs import losses
from sluice_core.repairs.new_tests import NewTests
from sluice_core.runs import authors_runs, definitions
from sluice_core.runs.sides import Sides, on_host
from sluice_core.runs.wanted_runs import WantedRun


class Dropped(NamedTuple):
    """The author's new tests that the candidate does not pass."""

    passing: Sequence[GoneTest] = ()
    failing: Sequence[str] = ()


def dropped(
    sides: Sides, member: Submission, base_passes: Sequence[Attempt], gone: Sequence[GoneTest]
) -> Dropped | list[WantedRun] | None:
    """Or the runs that it takes to tell, or None if they cannot be had. `gone` are the tip's tests that it lacks."""
    records, ask, check = sides.records, sides.context.ask, sides.check
    if not member.mending.changes or not _may_choose_tests(sides, base_passes, losses.repaired_paths(ask, member)):
        return Dropped()
    if not (runs := authors_runs.of(records, ask, member, sides.trial.base, check)):
        return None
    author = Changes(ask, (ask(TreeOf(runs.of_base.base)), ask(TreeOf(member.head))))
    if not gone and not _may_choose_tests(sides, base_passes, losses.code_paths(ask, *author.trees)):
        return Dropped()
    before, after = (authors_runs.listed(records, run, check) for run in runs)
    if due := [run for run, found in zip(runs, (before, after), strict=True) if not found]:
        is_hopeless = any(
            authors_runs.is_given_up(records, run, member) or not definitions.resolve(records, sides.context, run)
            for run in due
        )
        return None if is_hopeless else due
    own, host = sides.compare(before, after, ()), after[-1].host
    in_doubt = {_named(test) for test in own.gone if test.hosts.isdisjoint(one.host for one in after)}
    is_untried = host in sides.able_hosts and all(one.host != host for one in verdict.covering(records, runs[0].key))
    if is_untried and not in_doubt.isdisjoint(map(_named, gone)):
        return [on_host(runs.of_base, host)]  # Or a test that only some hosts run would seem the author's loss.
    is_whole = before[-1].verdict == "passed"
    new = {_named(one) for one in own.added if author.of_file(one.file) or (one.is_new and is_whole)}
    failed = [one for one in after[-1].tests if author.adding(AddedTest(one.name, one.file, True)) is not None]
    tip = Changes(ask, (author.trees[0], sides.trees[sides.members.index(member)]))
    files = NewTests(author, tip, Changes(ask, losses.trees(ask, member)))
    is_changed = _changed_by_others(sides, files, since := sides.compare(after, sides.passes, ()))
    missing = [
        one for one in since.gone if _named(one) in new and not is_changed(LostTest(one.name, one.file, one.how))
    ]
    if after[-1].verdict == "passed" and after[-1].listed and after[-1].listed.size_bytes:
        return Dropped(missing)
    passing = sides.difference(()).added
    failed = [one for one in failed if not is_changed(LostTest(one.name, one.file))]
    silenced = losses.silenced(ask, member, sides.trees[-1], failed, passing)
    return Dropped(missing, silenced or files.switched_off(passing))


def lost_as_sent(sides: Sides, member: Submission, gone: Collection[GoneTest]) -> set[GoneTest]:
    """Those that one host has passed on its own base, and not with its author's head, if those were run."""
    runs = authors_runs.of(sides.records, sides.context.ask, member, sides.trial.base, sides.check) if gone else None
    before, after = (authors_runs.listed(sides.records, run, sides.check) for run in runs) if runs else ([], [])
    lost = sides.compare(before, after, ()).gone if before and after else ()
    shown = (one for one in lost if after[-1].verdict == "passed" or (one.how == "skipped" and not one.has_failed))
    names = {_named(test) for test in shown if any(one.host in test.hosts for one in after)}
    return {test for test in gone if _named(test) in names}


def _named(test: GoneTest | AddedTest) -> LostTest:
    return LostTest(test.name, test.file)


def _may_choose_tests(sides: Sides, base_passes: Sequence[Attempt], paths: Sequence[str]) -> bool:
    """Where the report does not tell a test's file, any file may hold it."""
    if any(map(changed_files.may_choose_tests, paths)):
        return True
    return bool(paths) and any(sides.passing_in((*paths, ""), passes) for passes in (base_passes, sides.passes))


def _changed_by_others(sides: Sides, files: NewTests, since: Difference) -> Callable[[LostTest], bool]:
    """Whether a test that the repair does not name still runs in another form.

    Its class or file may have been renamed, it may have more parameters or fewer cases, or its name may be made up.
    """
    ask, unsteady = sides.context.ask, changed_files.stems_in_doubt(since.gone, since.added)
    come: dict[tuple[str, str], list[AddedTest]] = {}  # By own name, and by each word.
    for one in since.added:
        for word in WORD.findall(one.name):
            come.setdefault((lists.parts(one.name)[0], word), []).append(one)

    @cache
    def running() -> set[tuple[str, str]]:
        return {(lists.parts(one.name)[0], one.file) for one in sides.difference(()).added}

    def is_changed(test: LostTest) -> bool:
        if files.is_named_by_the_repair(test):
            return False
        name, parameters = lists.parts(test.name)
        words, written = {*WORD.findall(name + parameters)}, ask(WordsIn(files.author.trees[-1], test.file))
        if lists.stem(test.name) in unsteady and not words <= (written or set()):
            return True
        is_homeless = ask(WordsIn(sides.trees[-1], test.file)) is None
        alike = min((come.get((name, word), []) for word in words), key=len)
        heirs = (one.name for one in alike if is_homeless or one.file == test.file)
        return test.how == "removed" and (
            any(words <= {*WORD.findall(heir)} for heir in heirs)
            or (files.is_a_case_that_the_tip_cut(test) and (name, test.file) in running())
        )

    return is_changed
