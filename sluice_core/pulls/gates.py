"""What a pull request waits for: the forge's own rules for the branch, and what the policy adds.

An approval counts only for the head that it was given on, whatever the forge makes of it. A draft and a request for
changes always hold a pull request back.
"""

from collections.abc import Iterator

from sluice_core.base.limits import MAX_REASON_CHARS
from sluice_core.base.text import one_line, some
from sluice_core.checks import statuses
from sluice_core.model.forge import PullRequest, Readiness, Seen
from sluice_core.policy.model import PullRequestRules


def unmet(pull: PullRequest, readiness: Readiness, rules: PullRequestRules) -> str:
    """In words that follow "waits for". Empty if it is ready."""
    draft = ["its author to mark the draft as ready"] if pull.draft else []
    found = [*draft, *_reviews(pull, readiness, rules), *_statuses(readiness, rules), *readiness.obstacles]
    return one_line("; and for ".join(found), MAX_REASON_CHARS)


def is_reviewed(seen: Seen) -> bool:
    """Whether a writer other than its author has approved this very head."""
    reviews = seen.readiness.reviews if seen.readiness else ()
    others = (review for review in reviews if review.by_writer and review.author != seen.pull.author)
    return any(review.approves and review.commit == seen.pull.head for review in others)


def _reviews(pull: PullRequest, readiness: Readiness, rules: PullRequestRules) -> Iterator[str]:
    reviews = [review for review in readiness.reviews if review.author != pull.author]
    objecting = [review.author for review in reviews if not review.approves and (review.counts or review.by_writer)]
    if objecting:
        yield f"the changes requested by {some(objecting)}"
    approvals = [review for review in reviews if review.approves and review.commit == pull.head]
    by_the_forge = readiness.protection.approvals, sum(review.counts for review in approvals)
    by_the_policy = rules.approvals, sum(review.counts or review.by_writer for review in approvals)
    needed, given = max(by_the_forge, by_the_policy, key=lambda pair: pair[0] - pair[1])  # Whichever lacks more.
    if given < needed:
        yield f"{needed} {'approvals' if needed > 1 else 'approval'} of this head (it has {given})"
    approvers = {review.author for review in approvals}
    if groups := [one.name for one in readiness.reviewers if len(approvers.intersection(one.accounts)) < one.count]:
        yield f"a review of this head by {some(groups)}"


def _statuses(readiness: Readiness, rules: PullRequestRules) -> Iterator[str]:
    """A forge lets a skipped status through its own rules. One that the policy names must really pass."""
    reported = statuses.newest(readiness.statuses)
    passing = dict.fromkeys(readiness.protection.statuses, ("passed", "skipped"))
    unmet: dict[str, str] = {}
    for pattern, good in (passing | dict.fromkeys(rules.statuses, ("passed",))).items():
        if not (found := statuses.named(reported, pattern)):
            unmet[pattern] = "not reported"
        unmet |= {status.name: status.state for status in found if status.state not in good}
    if unmet:
        names = some([f"{name} ({state})" for name, state in unmet.items()])
        yield f"the {'statuses' if len(unmet) > 1 else 'status'} {names} to pass"
