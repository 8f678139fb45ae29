"""The `admit` command. It is asked when a submission arrives, and again when that is about to land.

It may let the submission in, refuse it, or say "not yet". Then the submission waits while others go past, and the host
goes on asking. The rule stands for as long as any card has the command, even that of a host that has stopped.
"""

from msgspec.structs import replace

from sluice_core.base.limits import MAX_CALLBACK_S
from sluice_core.model.callbacks import Admit, Callback
from sluice_core.model.context import StepContext
from sluice_core.model.outcomes import Refused
from sluice_core.model.records import Records
from sluice_core.model.submissions import Submission
from sluice_core.queue import hosts, lookup
from sluice_core.queue.outcomes import conclude, put


def vet(records: Records, context: StepContext) -> Records:
    """Record the answers that have come, and keep a callback for each that is still to come."""
    is_required = any(card.admits for card in context.cards.values())
    due = {}
    for submission in lookup.waiting(records) if is_required or context.me.callbacks_done else ():
        call = Admit(submission.id, is_for_landing=submission.progress.allowed_to != "wait")
        if submission.id in records.landing or (call.is_for_landing and call.id not in records.callbacks):
            continue
        records, is_answered = _take_answer(records, context, submission, call)
        if is_required and not is_answered:
            due[call.id] = records.callbacks.get(call.id, Callback(call))
    notices = {id: callback for id, callback in records.callbacks.items() if callback.command == "notify"}
    return replace(records, callbacks=due | notices)


def ask_again(records: Records, context: StepContext) -> Records:
    """Ask about those that are about to land. An answer holds only for as long as that stays so."""
    if not any(card.admits for card in context.cards.values()):
        return records
    due = dict(records.callbacks)
    for submission in context.waiting(records):
        call, progress = Admit(submission.id, is_for_landing=True), submission.progress
        if submission.id in context.followup.about_to_land and not records.intent:
            if progress.allowed_to != "land":
                due.setdefault(call.id, Callback(call))
        elif progress.allowed_to == "land":
            records = put(records, submission.with_progress(allowed_to="be tested"))
        elif not progress.not_yet:
            due.pop(call.id, None)
    return replace(records, callbacks=due)


def _take_answer(records: Records, context: StepContext, submission: Submission, call: Admit) -> tuple[Records, bool]:
    """With whether there was one."""
    objection, put_off = context.me.callbacks_done.get(call.id), submission.progress.not_yet
    if objection is None and not put_off and submission.id not in context.out_of_reach:
        objection = _why_unanswered(records, context, call)
    if objection:
        return conclude(records, submission, Refused(reason=objection), context.now), True
    if objection is not None:
        allowed = submission.with_progress(allowed_to="land" if call.is_for_landing else "be tested", not_yet="")
        return put(records, allowed), True
    not_yet = context.me.not_yet.get(call.id, put_off)
    return records if not_yet == put_off else put(records, submission.with_progress(not_yet=not_yet)), False


def _why_unanswered(records: Records, context: StepContext, call: Admit) -> str | None:
    """The reason to refuse a submission, once every running host with the command has been silent for too long.

    Waiting longer would stall the queue, and letting it in would drop the team's rule whenever a host crashed.
    """
    admitters = [card for _, card in sorted(context.cards.items()) if card.admits and not card.stopped]
    if not admitters or context.card.admits:
        return None
    signs = " ".join(f"{card.incarnation}.{hosts.host_state(records, card).wrote_in}" for card in admitters)
    if not context.waited(("no admitter", call.id, signs), MAX_CALLBACK_S + 2 * context.me.lease_s):
        return None
    names = ", ".join(card.host for card in admitters)
    return f"no host with the admit command answers ({names}); start one, or drop it with sluicectl hosts --forget"
