"""Noting what each submission waits for, where that is something of its own. `report/timeline.py` tells the rest."""

from msgspec.structs import replace

from sluice_core.checks import trust
from sluice_core.model.context import StepContext
from sluice_core.model.history import Wait, WaitCause
from sluice_core.model.records import Records, Submission
from sluice_core.queue import lookup, order

MAX_WAITS_NOTED = 16


def note(records: Records, context: StepContext) -> Records:
    admits, changed = any(card.admits for card in context.cards.values()), {}
    for submission in lookup.waiting(records):
        cause = _cause(records, submission, admits=admits)
        if not submission.waits or submission.waits[-1].cause != cause:
            waits = (*submission.waits[: MAX_WAITS_NOTED - 1], Wait(round(context.now, 3), cause))
            changed[submission.id] = replace(submission, waits=waits)
    return replace(records, submissions=records.submissions | changed) if changed else records


def _cause(records: Records, submission: Submission, *, admits: bool) -> WaitCause:
    link = submission.pull_request
    if link and (link.gate or link.untrusted or link.under):
        return "gate"
    if admits and (submission.not_yet or not submission.vetted):
        return "admit"
    if trust.awaits_approval(submission):
        return "approval"
    if submission.conflicts_with:
        return "conflict"
    return "after" if order.waits_for(records, submission) else ""
