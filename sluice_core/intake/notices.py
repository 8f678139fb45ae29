"""The notices that `notify` hears only if a host's config asks: `queued`, `testing`, and the lifting of a hold."""

from msgspec.structs import replace

from sluice_core.model.context import StepContext
from sluice_core.model.records import Callback, Records
from sluice_core.queue import lookup
from sluice_core.queue.outcomes import notice, put


def post(records: Records, context: StepContext) -> Records:
    """A peer of an earlier release would take such a notice for an outcome, so none is made while one may."""
    notifiers = [card for card in context.cards.values() if card.notifies and not card.stopped]
    asked = {event for card in context.cards.values() for event in card.notifies_of}
    if not asked or not all(card.folds_results for card in notifiers):
        return records
    under_test = {id for run in records.runs.values() for id in run.members}
    for submission in lookup.waiting(records):
        events = ("queued", "testing") if submission.id in under_test else ("queued",)
        for event in (event for event in events if event in asked and event not in submission.heard_of):
            callback = Callback(kind="notify", submission=submission.id, event=event)
            heard = replace(known := records.submissions[submission.id], heard_of=(*known.heard_of, event))
            records = notice(put(records, heard), f"{submission.id}-{event}", callback)
    return _lifted(records) if "lifted" in asked else records


def _lifted(records: Records) -> Records:
    kind = "paused" if records.pause else records.hold.kind if records.hold else ""
    if records.told_hold and not kind:
        callback = Callback(kind="notify", event=f"lifted {records.told_hold}")
        records = notice(records, f"lifted-{records.epoch}.{records.seq + 1}", callback)
    return replace(records, told_hold=kind)
