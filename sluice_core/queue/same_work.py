"""The earlier heads of the same work: of one pull request, source branch or chain of replacements, or under it."""

from collections.abc import Hashable, Iterable, Iterator

from sluice_core.model.outcomes import Failed, Replaced
from sluice_core.model.records import Records
from sluice_core.model.submissions import Submission
from sluice_core.model.suites import FailedTest
from sluice_core.queue import lookup


def earlier_heads(records: Records, submission: Submission, commits: Iterable[str]) -> Iterator[Submission]:
    """Newest first. `commits` are its own. A landing ends a piece of work, so a branch used again begins another."""
    ties = _ties(submission).union(commits)
    for old in lookup.latest_finished(records):
        is_replaced_by_it = isinstance(old.stage, Replaced) and old.stage.by in ties
        if old.number < submission.number and (is_replaced_by_it or not ties.isdisjoint(_ties(old))):
            if old.arrived:
                return
            ties |= _ties(old)
            yield old


def rejecting_tests(records: Records, submission: Submission, commits: Iterable[str], check: str) -> list[FailedTest]:
    """The check's tests that an earlier head was failed for, or this one before its repair."""
    outcomes = [submission.mending.earned, *(old.stage for old in earlier_heads(records, submission, commits))]
    failed = (outcome for outcome in outcomes if isinstance(outcome, Failed))
    return [test for old in failed for one in old.failures if one.check == check for test in one.tests]


def _ties(submission: Submission) -> set[Hashable]:
    """What it shares with any other head of its work. A branch's name counts only together with its submitter's."""
    request, link = submission.request, submission.pull_request
    ties: set[Hashable] = {submission.id, submission.head, *request.replaces}
    ties.update([("source", request.source)] if request.source else [])
    ties.update([(submission.submitter, request.source_branch)] if request.source_branch else [])
    return ties | {link.number} if link else ties
