"""The rules of `guard_tests`. Unless it gives a reason, or is an undo, a submission fails when:

1. a test that passed is now skipped;
2. it leaves fewer passing tests than it found; or
3. a test that rejected an earlier head of the same work, by failing or by being lost, no longer runs, under its name
   or with its whole body under another. Any heir serves for one that was missed under rule 2, or fails on a red tip.
"""

from collections.abc import Callable, Collection, Iterable, Sequence
from typing import NamedTuple

from msgspec.structs import replace

from sluice_core.base.text import some
from sluice_core.checks import lists, trust
from sluice_core.checks.keys import Tip
from sluice_core.model.lists import MAX_LOST_TESTS, Difference, GoneTest, Lost, LostTest
from sluice_core.model.records import Records
from sluice_core.model.runs import GuardState, Requirement
from sluice_core.model.submissions import Submission
from sluice_core.policy.model import Check, Policy


class Breach(NamedTuple):
    tests: Sequence[GoneTest]
    words: str
    but_for: int = 0  # So many of the tests may go.
    is_by_count: bool = False  # As in `Owed`.


class Rejecting(NamedTuple):
    """The tests that rejected an earlier head, as they are named now."""

    names: Collection[str]
    but_for: int = 0
    is_by_count: bool = False


def breach(own: Difference, rejecting: Callable[[], Iterable[Rejecting]] = tuple) -> Breach | None:
    """`own` is one submission's doing. `rejecting` gives the tests that rejected its earlier heads, and is slow."""
    gone = own.gone
    if hidden := [test for test in gone if test.has_failed]:
        return Breach(hidden, f"{names_of(hidden)} failed, though the check exited with code 0")
    if skipped := [test for test in gone if test.how == "skipped"]:
        return Breach(skipped, f"it skips {names_of(skipped)}, which passed without it")
    unmoved = lists.without_namesakes(own)
    if (fewer := lists.how_many_fewer(own)) > 0:
        words = f"it leaves {fewer} fewer passing test{'s' * (fewer > 1)}: {names_of(unmoved.gone)} no longer ran"
        return Breach(unmoved.gone, words, max(0, len(unmoved.gone) - fewer), is_by_count=True)
    its_own = {lists.parts(test.name)[0] for test in own.added}  # A neighbour's test is no heir.
    stopped = [test for test in unmoved.gone if not (test.is_intact and test.heir in its_own)]
    for earlier in rejecting() if stopped else ():
        names = {spelling for name in earlier.names for spelling in (name, lists.stem(name))}
        owed = (test for test in stopped if not (earlier.is_by_count and test.is_renamed and test.heir in its_own))
        if len(dodged := [replace(test, is_renamed=False) for test in owed if test.name in names]) > earlier.but_for:
            words = f"{names_of(dodged)} rejected an earlier head of this work, and no longer runs"
            return Breach(dodged, words, earlier.but_for, earlier.is_by_count)
    if swapped := [test for test in stopped if test.is_swapped]:
        return Breach(swapped, f"{names_of(swapped)} fails without it, and no longer runs")
    return None


def names_of(tests: Iterable[GoneTest]) -> str:
    return some([test.name for test in tests])


def due(records: Records, tip: Tip, members: Iterable[str], needs: Iterable[Requirement]) -> dict[str, GuardState]:
    """The checks whose tests a new trial must be cleared for."""
    submissions = [records.submissions[id] for id in members]
    return {check.name: "due" for check in map(tip.listed_check, needs) if check and is_guarded(check, submissions)}


def is_guarded(check: Check, members: Iterable[Submission]) -> bool:
    """A repair is guarded whatever the policy says."""
    return check.guard_tests or any(member.mending.changes for member in members)


def decides(tip: Tip, members: Sequence[Submission]) -> bool:
    """Whether a landing of these may rest on lists of tests."""
    return any(check.report and is_guarded(check, members) for check in tip.required)


def may_lose_tests(policy: Policy, branch: str, submission: Submission) -> bool:
    if submission.undoes or not submission.drops_tests:
        return bool(submission.undoes)
    return not policy.approvers or trust.is_approved(policy, branch, submission)


def awaits_approval(policy: Policy, submission: Submission) -> bool:
    """Going by the records, from which `trust.drop_forgeries` has taken any approval that does not count."""
    is_asked = policy.guards_tests and policy.approvers and submission.drops_tests
    return bool(is_asked) and not submission.progress.approval


def as_lost(gone: Iterable[GoneTest]) -> Lost:
    """A test that two checks run is told once, as it is first given."""
    tests: dict[LostTest, bool] = {}
    for test in gone:
        tests.setdefault(LostTest(test.name, test.file, test.how), test.is_renamed)
    return Lost(tuple(sorted(tests, key=tests.__getitem__))[:MAX_LOST_TESTS], len(tests), sum(tests.values()))
