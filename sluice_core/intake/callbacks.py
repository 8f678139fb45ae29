"""Calls of the hosts' `admit` and `notify` commands. Each is taken by one host, and done at least once."""

from collections.abc import Mapping

from msgspec.structs import replace

from sluice_core.base.limits import MAX_CALLBACK_S
from sluice_core.model.context import StepContext, backoff_s
from sluice_core.model.records import Callback, Card, Records
from sluice_core.queue import hosts, lookup
from sluice_core.queue.outcomes import conclude, put

MAX_CALLBACKS_PER_HOST = 64


def vet(records: Records, context: StepContext) -> tuple[Records, set[str]]:
    """Record the verdicts of `admit`, and name those that still wait for one.

    The rule stands for as long as any card has the command, even that of a host that has stopped.
    """
    required = any(card.admits for card in context.cards.values())
    admitters = [card for _, card in sorted(context.cards.items()) if _can_admit(card)]
    chores = {id: callback for id, callback in records.chores.items() if callback.kind != "admit"}
    unvetted = set()
    for submission in lookup.waiting(records) if required or context.me.callbacks_done else ():
        id = f"{submission.id}-admit"
        words = context.me.callbacks_done.get(id)
        if submission.vetted or submission.id in records.landing:
            continue
        if words is None and admitters and not context.me.card.admits:
            words = _unanswered(records, context, id, admitters)
        if words is None and required:
            unvetted.add(submission.id)
            chores[id] = records.chores.get(id, Callback(kind="admit", submission=submission.id))
        elif words:
            records = conclude(records, submission, "refused", words, context.now)
        elif words is not None:
            records = put(records, replace(submission, vetted=True))
    notices = {id: callback for id, callback in records.chores.items() if callback.kind == "notify"}
    return replace(records, chores=chores | notices), unvetted


def stopped_admitters(cards: Mapping[str, Card]) -> list[str]:
    """The hosts that have an `admit` command, if every one of them has stopped."""
    return [] if any(map(_can_admit, cards.values())) else sorted(card.host for card in cards.values() if card.admits)


def _can_admit(card: Card) -> bool:
    return card.admits and not card.stopped


def _unanswered(records: Records, context: StepContext, id: str, admitters: list[Card]) -> str | None:
    """The reason to refuse a submission, once every host with an `admit` command has been silent for too long.

    Waiting longer would stall the queue, and letting it in would drop the team's rule whenever a host crashed.
    """
    signs = " ".join(f"{card.incarnation}.{hosts.host_state(records, card).wrote_in}" for card in admitters)
    if not context.waited(("no admitter", id, signs), MAX_CALLBACK_S + 2 * context.me.lease_s):
        return None
    names = ", ".join(card.host for card in admitters)
    return f"no host with the admit command answers ({names}); start one, or drop it with sluicectl hosts --forget"


def assign(records: Records, context: StepContext) -> tuple[Records, tuple[str, ...]]:
    """Remove the delivered notices, take the callbacks that no host has, and list the ones that are this peer's."""
    me = context.me.card
    heard = any(card.notifies for card in context.cards.values())
    chores = {}
    mine: list[str] = []
    for id, callback in records.chores.items():
        if callback.kind == "notify" and (id in context.me.callbacks_done or not heard):
            continue
        if _can_do(me, callback) and callback.submission not in context.view.missing:
            has_it = (callback.host, callback.incarnation) == (me.host, me.incarnation)
            if not has_it and len(mine) < MAX_CALLBACKS_PER_HOST and _is_open(context, id, callback):
                takeovers = callback.takeovers + bool(callback.host)
                callback, has_it = (
                    replace(callback, host=me.host, incarnation=me.incarnation, takeovers=takeovers),
                    True,
                )
            mine += [id] * has_it
            # A callback that has been taken over twice is failing everywhere. It does not keep this peer from being
            # idle.
            context.followup.pending |= not has_it and callback.takeovers < 2 and len(mine) < MAX_CALLBACKS_PER_HOST
        chores[id] = callback
    return replace(records, chores=chores), tuple(mine)


def _can_do(card: Card, callback: Callback) -> bool:
    return _can_admit(card) if callback.kind == "admit" else card.notifies and not card.stopped


def _is_open(context: StepContext, id: str, callback: Callback) -> bool:
    if not callback.host or hosts.has_left(context, callback.host, callback.incarnation):
        return True
    return context.waited(("callback", id, callback.takeovers), backoff_s(context.me.lease_s, callback.takeovers))
