"""The notices that `notify` hears only if a host's config asks: `queued`, `testing`, and the lifting of a hold."""

from collections.abc import Container
from typing import Literal

from sluice_core.model.callbacks import HoldNotice, SubmissionNotice
from sluice_core.model.context import StepContext
from sluice_core.model.records import Records
from sluice_core.queue import lookup, outcomes


def post(records: Records, context: StepContext) -> Records:
    asked = {event for card in context.cards.values() for event in card.notified_of}
    if "queued" in asked:
        records = _tell_once(records, "queued", {one.id for one in lookup.waiting(records)})
    if "testing" in asked:
        records = _tell_once(records, "testing", {id for run in records.runs.values() for id in run.members})
    return _tell_if_lifted(records) if "lifted" in asked else records


def _tell_once(records: Records, event: Literal["queued", "testing"], ids: Container[str]) -> Records:
    for submission in lookup.waiting(records):
        if submission.id in ids and event not in (heard_of := submission.progress.heard_of):
            records = outcomes.put(records, submission.with_progress(heard_of=(*heard_of, event)))
            records = outcomes.post(records, f"{submission.id}-{event}", SubmissionNotice(submission.id, event))
    return records


def _tell_if_lifted(records: Records) -> Records:
    kind, told = records.hold.kind if records.hold else None, records.history.told_hold
    if records.pause:
        kind = "paused"
    if told and not kind:
        records = outcomes.post(records, f"lifted-{records.epoch}.{records.seq + 1}", HoldNotice("lifted", told))
    return records.with_history(told_hold=kind)
