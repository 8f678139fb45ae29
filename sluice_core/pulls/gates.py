"""What a pull request waits for: the forge's own rules for the branch, and what the policy adds.

sluice evaluates every rule that it can, and needs the forge's own verdict as well wherever there is one. A rule that it
can neither evaluate nor see the verdict of holds the pull request, until the policy ignores it. A draft and a request
for changes always hold it. `reviews` says which approvals stand for the head.
"""

from collections.abc import Iterable, Iterator

from sluice_core.base.limits import MAX_REASON_CHARS
from sluice_core.base.text import one_line, some
from sluice_core.checks import statuses
from sluice_core.model.forge import OWN_STATUS, Blocked, ForgeVerdict, Protection, PullRequest, Readiness
from sluice_core.policy.model import PullRequestRules


def unmet(pull: PullRequest, readiness: Readiness, rules: PullRequestRules) -> str:
    """In words that follow "waits for". Empty if it is ready."""
    draft = ["its author to mark the draft as ready"] if pull.draft else []
    found = [*draft, *_reviews(pull, readiness, rules), *_statuses(readiness, rules), *readiness.obstacles]
    return joined([*found, *_opaque_rules(readiness, rules)])


def lacks_reviews(pull: PullRequest, readiness: Readiness, rules: PullRequestRules) -> bool:
    return any(_reviews(pull, readiness, rules))


def joined(unmet: Iterable[str]) -> str:
    return one_line("; and for ".join(filter(None, unmet)), MAX_REASON_CHARS)


def verdict(readiness: Readiness, rules: PullRequestRules) -> ForgeVerdict:
    """A no that names no rule may be for one that the policy ignores, and is then no verdict."""
    said, protection = readiness.verdict, readiness.protection
    ignores_some = len(heeded(protection, rules)) < len(protection.opaque_rules)
    return None if isinstance(said, Blocked) and said.is_vague and ignores_some else said


def heeded(protection: Protection, rules: PullRequestRules) -> list[str]:
    """The rules that sluice cannot evaluate, and that the policy does not ignore."""
    return [name for name in protection.opaque_rules if name.casefold() not in rules.ignore_rules]


def reviews_needed(protection: Protection) -> int:
    """For an undo. It has no pull request of its own, so nobody says who its code owners are."""
    return max(protection.approvals, int(protection.wants_owners))


def _opaque_rules(readiness: Readiness, rules: PullRequestRules) -> Iterator[str]:
    said = readiness.verdict
    if (said is None or (isinstance(said, Blocked) and said.is_vague)) and (
        names := heeded(readiness.protection, rules)
    ):
        yield (
            f"the {'rules' if len(names) > 1 else 'rule'} {', '.join(names)}, which sluice cannot evaluate, "
            "to be shown as met or listed in the policy's ignore_rules"
        )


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
    """A forge lets a skipped status through its own rules. One that the policy names must really pass.

    sluice's own turns green only afterwards, so it is left out.
    """
    reported = [status for status in statuses.newest(readiness.statuses) if status.name != OWN_STATUS]
    passing = dict.fromkeys(readiness.protection.statuses, ("passed", "skipped"))
    unmet: dict[str, str] = {}
    for pattern, good in (passing | dict.fromkeys(rules.statuses, ("passed",))).items():
        if not (found := statuses.named(reported, pattern)) and pattern.rstrip("*") != OWN_STATUS:
            unmet[pattern] = "not reported"
        unmet |= {status.name: status.state for status in found if status.state not in good}
    if unmet:
        names = some([f"{name} ({state})" for name, state in unmet.items()])
        yield f"the {'statuses' if len(unmet) > 1 else 'status'} {names} to pass"
