"""Which member of a trial may lose tests, and which of its losses that covers. Each is known by its place.

An undo may, and so may one with a reason, or any if the check is not guarded. A reason in a commit is spent once that
commit has landed. None covers what a repair did.
"""

from msgspec.structs import replace

from sluice_core.checks import guard_rules
from sluice_core.checks.changed_files import Changes
from sluice_core.merge import spent_reasons, stacks
from sluice_core.model.facts import TreeOf
from sluice_core.model.lists import Difference, GoneTest
from sluice_core.model.submissions import Submission
from sluice_core.repairs import losses
from sluice_core.runs import authors_tests, trials
from sluice_core.runs.sides import Sides


def is_excused(sides: Sides, place: int) -> bool:
    is_whole = is_author_excused(sides, place) and not sides.members[place].mending.changes
    return is_whole and not _shared(sides, place)


def is_author_excused(sides: Sides, place: int) -> bool:
    has_a_reason = guard_rules.may_lose_tests(sides.base.policy, sides.records.branch, sides.members[place])
    return not sides.check.guard_tests or (has_a_reason and not _is_reason_spent(sides, place))


def not_covered(sides: Sides, place: int, own: Difference) -> Difference:
    """A reason does not cover what a repair did, nor, if other work shares it, what the later commits did."""
    if not is_author_excused(sides, place):
        return own
    member, left = sides.members[place], set[GoneTest]()
    if member.mending.changes:
        left = set(own.gone) - losses.by_the_author(sides.context.ask, member, sides.trial.base, own.gone)
        left -= authors_tests.lost_as_sent(sides, member, left)
    if shared := _shared(sides, place):
        left.update(shared.surely_by_the_second(own.gone))
    return replace(own, gone=tuple(test for test in own.gone if test in left))


def _is_reason_spent(sides: Sides, place: int) -> bool:
    """Whether only commits give one, and another submission has brought what those do, as they are or rebased."""
    member, ask = sides.members[place], sides.context.ask
    if not member.analysis or not _do_only_commits_excuse(sides, member):
        return False
    before, after = sides.trees[place : place + 2]
    return spent_reasons.are_all_spent(ask, member, sides.base.commit, sides.members[:place], (before, after))


def _do_only_commits_excuse(sides: Sides, member: Submission) -> bool:
    has_another = member.undoes or member.with_analysis(drops_tests="").drops_tests
    return sides.check.guard_tests and not has_another and trials.can_be_formed(sides.records, sides.trial)


def _shared(sides: Sides, place: int) -> Changes | None:
    """Its commits that other work has too, and then the rest, if only the former give a reason."""
    member, ask = sides.members[place], sides.context.ask
    if not member.analysis or not _do_only_commits_excuse(sides, member):
        return None
    shared = stacks.shared_with_a_reason(sides.records, ask, member, member.analysis.base)
    return Changes(ask, [ask(TreeOf(commit)) for commit in (*shared, member.head)]) if shared else None
