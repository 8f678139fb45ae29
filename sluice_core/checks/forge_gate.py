"""What a submission waits for on the forge's account, going by the records. `pulls` keeps those up to date."""

from collections.abc import Mapping

from sluice_core.checks import trust
from sluice_core.model.blockers import ForgeBar, Gate, NoPullRequest, PullRequestsUnder, UndoUnreviewed, Unvouched
from sluice_core.model.cards import Card
from sluice_core.model.forge import Blocked
from sluice_core.model.records import Records
from sluice_core.model.submissions import Submission
from sluice_core.policy.model import Policy
from sluice_core.queue import hosts, lookup

COMMENT_SOURCE = "comment/"


def unmet(records: Records, policy: Policy, submission: Submission) -> ForgeBar | None:
    """What it must have before it may land."""
    link = submission.pull_request
    if not policy.pull_requests:
        return None
    if submission.undoes:
        if doubted := submission.progress.reviews.doubted:
            why = "since a cancel there may be from before this undo was asked for"
            return Gate(f"a writer to say /sluice approve or /sluice cancel on #{doubted[0]}, {why}")
        return _of_an_undo(records, submission) if rests_on_the_forge(records, policy, submission) else None
    if link is None:
        return NoPullRequest() if policy.pull_requests.required else None
    if link.untrusted:
        return Unvouched()
    if link.under:
        return PullRequestsUnder(link.under)
    if link.gate != "":
        return Gate(link.gate)
    return Gate(link.verdict.what) if isinstance(link.verdict, Blocked) else None


def repair_needs_review(policy: Policy, submission: Submission) -> bool:
    has_reviews = submission.pull_request is not None and submission.pull_request.repair.has_reviews
    return has_reviews and policy.needs_review(step.name for step in submission.mending.changes)


def is_yet_to_be_offered(policy: Policy, submission: Submission) -> bool:
    """Whether it is tested only to be put before its reviewers."""
    return repair_needs_review(policy, submission) and not submission.offer


def _of_an_undo(records: Records, undo: Submission) -> ForgeBar | None:
    (numbers, has_other), reviews = taken_back(records, undo), undo.progress.reviews
    if reviews.needed is None:
        return Gate("the branch's protection to be read")
    if lacking := [number for number in numbers if reviews.given.get(number, 0) < reviews.needed]:
        given = min(reviews.given.get(number, 0) for number in lacking)
        stand_in = reviews.askers.get(lacking[0], "")
        return UndoUnreviewed(tuple(lacking), reviews.needed, given, has_known_asker(undo), stand_in)
    if unread := [number for number in numbers if number not in reviews.given]:
        return Gate(f"#{unread[0]} to be read")
    return UndoUnreviewed() if has_other and reviews.needed and not undo.progress.approval else None


def taken_back(records: Records, undo: Submission) -> tuple[list[int], bool]:
    """The pull requests that an undo takes back, and whether it also takes back work that has none."""
    targets = [lookup.find(records, work.id) for work in undo.undoes]
    numbers = [target.pull_request.number for target in targets if target and target.pull_request]
    return list(dict.fromkeys(numbers)), len(numbers) < len(targets)


def has_known_asker(undo: Submission) -> bool:
    """Whether its submitter is an account on the forge, which asked for it in a comment."""
    return undo.request.source.startswith(COMMENT_SOURCE)


def rests_on_the_forge(records: Records, policy: Policy, submission: Submission) -> bool:
    """Whether its landing needs the forge's word, so that only the talker may decide it."""
    if not (rules := policy.pull_requests) or not submission.undoes:
        return bool(rules and submission.pull_request)
    return rules.review_undos and (bool(taken_back(records, submission)[0]) or not submission.progress.approval)


def to_be_read(records: Records, policy: Policy, submission: Submission) -> list[int]:
    """The pull requests that are read once more just before it lands. Any may have a cancel."""
    if not policy.pull_requests:
        return []
    if submission.pull_request:
        return [submission.pull_request.number]
    return taken_back(records, submission)[0]


def is_to_be_looked_for(records: Records, policy: Policy, submission: Submission) -> bool:
    """Where pull requests are optional, one that exists must still be found, since its gates count."""
    is_optional = policy.pull_requests is not None and not policy.pull_requests.required
    is_new = submission.admitted_in > records.forge.listed_in
    return is_optional and is_new and not submission.pull_request and not submission.undoes


def able_to_talk(records: Records, cards: Mapping[str, Card], policy: Policy) -> list[Card]:
    """The hosts that may talk to the forge. Those with a key are preferred, since the talker makes the landings,
    and then those that get the forge's webhooks.
    """
    able = [
        card
        for card in hosts.present(records, cards)
        if card.forge and not card.forge.problem and not trust.why_left_out(policy.signers, card)
    ]
    able = [card for card in able if card.signer] or able
    return [card for card in able if card.forge and card.forge.hears_webhooks] or able


def why_nobody_asks(records: Records, cards: Mapping[str, Card], policy: Policy) -> str:
    if able_to_talk(records, cards, policy):
        return ""
    for card in (*hosts.present(records, cards), *cards.values()):
        if card.forge and (why := card.forge.problem or trust.why_left_out(policy.signers, card)):
            return f"on {card.host}, {why}"
    return "no running peer has a token for it; add forge = { ... } to a [[repo]] in sluiced.toml"


def talker(records: Records, cards: Mapping[str, Card], policy: Policy) -> Card | None:
    """The host that talks to the forge for this branch, if it still can."""
    return next((card for card in able_to_talk(records, cards, policy) if card.duty == records.forge.talker), None)
