"""The other heads of the same work: of one pull request, source branch or chain of replacements, or under it."""

from collections.abc import Hashable, Iterable, Iterator

from sluice_core.base.names import WORKTREE_SOURCE
from sluice_core.model.lists import LostTest, Owed
from sluice_core.model.outcomes import Failed, Replaced
from sluice_core.model.records import Records
from sluice_core.model.submissions import Submission
from sluice_core.queue import descent, kept_heads, lookup


def earlier_heads(records: Records, submission: Submission, commits: Iterable[str]) -> Iterator[Submission]:
    """Newest first. `commits` are its own.

    A landing ends a piece of work, so a branch used again begins another. But one that only shares a branch's name
    does not part a head from one that it replaces, or is on top of.
    """
    firm = _firm_ties(submission).union(commits)
    ties, ended = firm | _ties(submission), set[str]()
    for old in lookup.latest_finished(records):
        is_replaced_by_it = isinstance(old.stage, Replaced) and old.stage.by in ties
        if (
            old.number >= submission.number
            or old.id in ended
            or (ties.isdisjoint(_ties(old)) and not is_replaced_by_it)
        ):
            continue
        if not old.arrived:
            firm |= _firm_ties(old)
            ties |= _ties(old)
            yield old
        elif firm.isdisjoint(_firm_ties(old)):
            ties = set(firm)
            ended.update(old.relations.builds_on)
        else:
            return


def rejecting_tests(records: Records, submission: Submission, commits: Iterable[str]) -> list[Owed]:
    """The tests that an earlier head was failed for, or for losing, in any check; or this one before its repair."""
    commits = [*commits, *(old.head for old in lookup.latest_finished(records) if _amends(submission, old))]
    outcomes = [submission.mending.earned, *(old.stage for old in earlier_heads(records, submission, commits))]
    failures = [one for outcome in outcomes if isinstance(outcome, Failed) for one in outcome.failures]
    failing = Owed(tuple(LostTest(test.name, test.file) for one in failures for test in one.tests))
    return [failing, *(one.owed for one in failures)]


def _amends(submission: Submission, old: Submission) -> bool:
    """With no branch of its own, a head is known again by who wrote it and when, whatever else has changed."""
    source, authored = submission.request.source, submission.descent.authored
    if submission.pull_request or (source and not source.startswith(WORKTREE_SOURCE)) or old.arrived:
        return False
    is_its_own = bool(authored) and (authored, submission.submitter) == (old.descent.authored, old.submitter)
    return is_its_own or old.id in submission.descent.heir_of


def are_tied(one: Submission, other: Submission) -> bool:
    return not _ties(one).isdisjoint(_ties(other))


def unlanded(records: Records) -> list[Submission]:
    """The rejected submissions that nothing has taken the place of, newest first, less any given up or unvouched."""
    latest = list(lookup.latest_finished(records))
    taken = _heirs(records, [*lookup.waiting(records), *latest])
    left = (one for one in latest if kept_heads.is_rejected(one) and not one.is_head_dropped and one.id not in taken)
    return [one for one in left if not one.is_unvouched]


def landed_since(records: Records, *, with_archive: bool = True) -> dict[str, str]:
    """The submissions whose work has landed as another, each with that one's id."""
    found = heirs(records) if with_archive else _heirs(records, list(records.submissions.values()))
    return {id: heir.id for id, heir in found.items() if _is_on_the_branch(heir)}


def heirs(records: Records) -> dict[str, Submission]:
    return _heirs(records, [*lookup.waiting(records), *lookup.latest_finished(records)])


def _heirs(records: Records, submissions: list[Submission]) -> dict[str, Submission]:
    """The last head of each one's work, if that is another. A head that is withdrawn gives the place back."""
    last: dict[Hashable, Submission] = {}
    heirs, by_id = {}, {one.id: one for one in submissions}
    for one in sorted((one for one in submissions if not one.undoes), key=lambda one: -one.number):
        ties = _close_ties(one)
        sought = ties | ({one.stage.by} if isinstance(one.stage, Replaced) else set())
        later = (last[tie] for tie in sought if tie in last and not one.arrived)
        if heir := max(later, key=lambda other: (_is_on_the_branch(other), other.number), default=None):
            heirs[one.id] = heir
        if one.state == "empty" and not heir:  # It shows only that the branch has its own head, and what is under that.
            last |= dict.fromkeys((one.head, *one.relations.builds_on), one)
        elif heir or one.state not in ("withdrawn", "replaced"):
            last |= dict.fromkeys(ties, heir or one)
            for id in one.relations.builds_on:  # Its heir may have left those behind.
                is_brought = not heir or heir.head == one.head or id in heir.descent.heir_of
                if is_brought and not (id in last and _is_on_the_branch(last[id])):
                    last[id] = heir or one
    for id, (rival, of) in descent.forestalled(records, filter(kept_heads.is_rejected, submissions)).items():
        if not by_id[id].descent.heir_of[of].up_to and rival.descent.heir_of[of].kind != "part":
            heirs[id] = rival
    return heirs


def _close_ties(submission: Submission) -> set[Hashable]:
    """Unrelated tasks may follow each other on a clone's copy of the target branch, so there the subject must match."""
    ties, branch = _ties(submission), (submission.submitter, submission.request.source_branch)
    if submission.request.source.startswith(WORKTREE_SOURCE):
        return ties - {branch} | {(*branch, submission.subject)}
    return ties


def _is_on_the_branch(submission: Submission) -> bool:
    return submission.state in ("landed", "empty")


def _firm_ties(submission: Submission) -> set[Hashable]:
    return {submission.id, submission.head, *submission.request.replaces}


def _ties(submission: Submission) -> set[Hashable]:
    """What it shares with any other head of its work. A branch's name counts only together with its submitter's."""
    request, link = submission.request, submission.pull_request
    ties = _firm_ties(submission)
    ties.update([("source", request.source)] if request.source else [])
    ties.update([(submission.submitter, request.source_branch)] if request.source_branch else [])
    return ties | {link.number} if link else ties
