"""Who must be heard between a trial's passing and its landing: the `admit` command, and then the forge."""

from collections.abc import Sequence

from sluice_core.checks import forge_gate
from sluice_core.checks.keys import Tip
from sluice_core.model.context import StepContext
from sluice_core.model.records import Records
from sluice_core.model.submissions import Submission
from sluice_core.queue import hosts, takeover


def may_decide(records: Records, context: StepContext, tip: Tip, members: Sequence[str]) -> bool:
    """Whether this peer may write the intent now. If not, the followup names those that are to be asked about."""
    context.followup.about_to_land.update(members)
    submissions = [records.submissions[id] for id in members]
    if awaits_admit(context, submissions):
        return False
    if linked := [submission for submission in submissions if submission.pull_request and tip.policy.pull_requests]:
        is_talker = forge_gate.talker(records, context.cards, tip.policy) == context.card
        return is_talker and all(_was_just_read(context, one) for one in linked)
    return not _is_left_to_a_signer(records, context, tip)


def awaits_admit(context: StepContext, submissions: Sequence[Submission]) -> bool:
    is_asked = any(card.admits for card in context.cards.values())
    return is_asked and any(one.progress.allowed_to != "land" for one in submissions)


def _was_just_read(context: StepContext, submission: Submission) -> bool:
    """This step has judged its gates by that reading, so it would be barred if any were closed."""
    assert submission.pull_request
    seen = context.view.forge.seen.get(submission.pull_request.number) if context.view.forge else None
    return seen is not None and seen.is_for_landing and seen.pull.head == submission.head


def _is_left_to_a_signer(records: Records, context: StepContext, tip: Tip) -> bool:
    """The branch may take only signed commits, so a host with no key lets one that has a key decide."""
    signer = next((card.duty for card in hosts.present(records, context.cards) if card.signer), None)
    return not context.card.signer and takeover.defers(context, signer, ("signer", tip.commit), context.me.lease_s)
