"""Sharing out the calls of `admit` and `notify`. Each is taken by one host, and done at least once."""

from msgspec.structs import replace

from sluice_core.model.callbacks import Admit, Callback, HoldNotice
from sluice_core.model.context import StepContext, backoff_s
from sluice_core.model.records import Records
from sluice_core.queue import takeover

MAX_CALLBACKS_PER_HOST = 64


def assign(records: Records, context: StepContext) -> tuple[Records, tuple[str, ...]]:
    """Remove the notices that are done with, take the callbacks that no host has, and list those of this peer."""
    due = {id: callback for id, callback in records.callbacks.items() if not _is_done_with(context, id, callback)}
    mine: list[str] = []
    for id, callback in due.items():
        if not _can_do(context, callback):
            continue
        if callback.duty == context.card.duty:
            mine.append(id)
        elif len(mine) < MAX_CALLBACKS_PER_HOST:
            patience_s = backoff_s(context.me.lease_s, callback.takeovers)
            if takeover.may_take(context, callback.duty, ("callback", id, callback.takeovers), patience_s):
                due[id] = Callback(callback.call, context.card.duty, callback.takeovers + bool(callback.duty))
                mine.append(id)
            else:
                context.followup.pending |= _may_end_soon(records, callback)
    return replace(records, callbacks=due), tuple(mine)


def _is_done_with(context: StepContext, id: str, callback: Callback) -> bool:
    """Whether it is a notice that has been delivered, or that no host wants."""
    if isinstance(call := callback.call, Admit):
        return False
    return id in context.me.callbacks_done or not any(call.event in card.notified_of for card in context.cards.values())


def _can_do(context: StepContext, callback: Callback) -> bool:
    card, call = context.card, callback.call
    if card.stopped or (not isinstance(call, HoldNotice) and call.submission in context.out_of_reach):
        return False
    return card.admits if isinstance(call, Admit) else call.event in card.notified_of


def _may_end_soon(records: Records, callback: Callback) -> bool:
    """One that has been taken over twice is failing everywhere. Neither that nor a "not yet" keeps a peer busy."""
    about = records.submissions.get(callback.call.submission) if isinstance(callback.call, Admit) else None
    return callback.takeovers < 2 and not (about and about.progress.not_yet)
