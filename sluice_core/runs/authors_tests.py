"""A repair must leave the tests that its submission brings, and does not answer for those that the author lost.

No tip has run the author's new tests. So if a repair changes tests or settings, the head is run as it was sent, and so
is its own base. If those runs cannot be had, the repair does not land.
"""

from collections.abc import Collection, Sequence
from typing import NamedTuple

from msgspec.structs import replace

from sluice_core.checks import changed_files, lists, verdict
from sluice_core.checks.changed_files import Changes
from sluice_core.checks.lists import WORD
from sluice_core.model.facts import TreeOf, WordsIn
from sluice_core.model.lists import AddedTest, Difference, GoneTest, LostTest
from sluice_core.model.runs import Attempt
from sluice_core.model.submissions import Submission
from sluice_core.repairs import losses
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
    passing = sides.difference(()).added if failed else ()
    missing = _missing(sides, author, sides.compare(after, sides.passes, ()), new)
    return Dropped(missing, losses.silenced(ask, member, sides.trees[-1], failed, passing))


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


def _missing(sides: Sides, author: Changes, since: Difference, new: set[LostTest]) -> list[GoneTest]:
    """Less those that went along with their file to another, and those whose name is made up as they run."""
    ask = sides.context.ask
    homeless = tuple(test for test in since.gone if ask(WordsIn(sides.trees[-1], test.file)) is None)
    moved = {*homeless} - {*lists.without_namesakes(replace(since, gone=homeless)).gone}
    unsteady = changed_files.stems_in_doubt(since.gone, since.added)

    def is_made_up(test: GoneTest) -> bool:
        words = {*WORD.findall("".join(lists.parts(test.name)))}
        return lists.stem(test.name) in unsteady and not words <= (ask(WordsIn(author.trees[-1], test.file)) or set())

    brought = (test for test in since.gone if _named(test) in new)
    return [test for test in brought if test not in moved and not is_made_up(test)]
