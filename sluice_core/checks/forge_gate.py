"""What a submission waits for on the forge's account, going by the records. `pulls` keeps those up to date."""

from collections.abc import Mapping

from sluice_core.checks import trust
from sluice_core.model.blockers import ForgeBar, Gate, NoPullRequest, PullRequestsUnder, Unvouched
from sluice_core.model.cards import Card
from sluice_core.model.records import Records
from sluice_core.model.submissions import Submission
from sluice_core.policy.model import Policy
from sluice_core.queue import hosts


def unmet(policy: Policy, submission: Submission) -> ForgeBar | None:
    """What it must have before it may land."""
    link = submission.pull_request
    if not policy.pull_requests or submission.undoes:
        return None
    if link is None:
        return NoPullRequest() if policy.pull_requests.required else None
    if link.untrusted:
        return Unvouched()
    if link.under:
        return PullRequestsUnder(link.under)
    return Gate(link.gate) if link.gate != "" else None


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
