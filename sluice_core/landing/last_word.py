"""Who must be heard between a trial's passing and its landing: the `admit` command, and then the forge."""

from collections.abc import Sequence

from sluice_core.checks import forge_gate, guard_rules, trust
from sluice_core.checks.keys import Tip
from sluice_core.model.context import StepContext
from sluice_core.model.records import Records
from sluice_core.model.submissions import Submission
from sluice_core.queue import hosts, takeover


def may_decide(records: Records, context: StepContext, tip: Tip, members: Sequence[str]) -> bool:
    """Whether this peer may write the intent now. If not, the followup names those that are to be asked about."""
    context.followup.about_to_land.update(members)
    submissions = [records.submissions[id] for id in members]
    is_no_judge = guard_rules.decides(tip, submissions) and trust.why_left_out(tip.policy.signers, context.card)
    if is_no_judge or awaits_admit(context, submissions):
        return False
    if linked := [one for one in submissions if _awaits_the_talker(records, context, tip, one)]:
        is_talker = forge_gate.talker(records, context.cards, tip.policy) == context.card
        return is_talker and all(_was_just_read(records, context, tip, one) for one in linked)
    return not _is_left_to_a_signer(records, context, tip)


def awaits_admit(context: StepContext, submissions: Sequence[Submission]) -> bool:
    is_asked = any(card.admits for card in context.cards.values())
    return is_asked and any(one.progress.allowed_to != "land" for one in submissions)


def _awaits_the_talker(records: Records, context: StepContext, tip: Tip, submission: Submission) -> bool:
    """An undo that needs no review is only looked at for a cancel, and lands without that if no peer can look."""
    if forge_gate.rests_on_the_forge(records, tip.policy, submission):
        return True
    may_be_cancelled = forge_gate.to_be_read(records, tip.policy, submission)
    return bool(may_be_cancelled and forge_gate.able_to_talk(records, context.cards, tip.policy))


def _was_just_read(records: Records, context: StepContext, tip: Tip, submission: Submission) -> bool:
    """This step has judged its gates by those readings, so it would be barred if any were closed."""
    forge, link = context.view.forge, submission.pull_request
    if not forge or forge.listed is None:
        return False
    numbers = forge_gate.to_be_read(records, tip.policy, submission)
    is_needed = forge_gate.rests_on_the_forge(records, tip.policy, submission)
    readings = [forge.seen.get(number) for number in numbers if is_needed or number not in forge.unread]
    if not all(seen and seen.is_for_landing for seen in readings):
        return False
    if not link:
        return forge.reviews_needed is not None or not is_needed
    is_clear = link.verdict is None and link.repair.judged == submission.mending.commit
    return is_clear and all(seen and seen.pull.head == submission.shown_head for seen in readings)


def _is_left_to_a_signer(records: Records, context: StepContext, tip: Tip) -> bool:
    """The branch may take only signed commits, so a host with no key lets one that has a key decide."""
    signer = next((card.duty for card in hosts.present(records, context.cards) if card.signer), None)
    return not context.card.signer and takeover.defers(context, signer, ("signer", tip.commit), context.me.lease_s)
