"""Calls of the hosts' `admit` and `notify` commands. Each is taken by one host, and done at least once.

`admit` is asked when a submission arrives, and again when it is about to land. It may let the submission in, refuse
it, or say "not yet". Then the submission waits while others go past, and the host goes on asking.
"""

from collections.abc import Mapping

from msgspec.structs import replace

from sluice_core.base.limits import MAX_CALLBACK_S
from sluice_core.model.cards import Card
from sluice_core.model.context import StepContext, backoff_s
from sluice_core.model.records import Callback, Records, Submission
from sluice_core.queue import hosts, lookup
from sluice_core.queue.outcomes import conclude, put

MAX_CALLBACKS_PER_HOST = 64

AGAIN = "-admit-again"


def vet(records: Records, context: StepContext) -> tuple[Records, set[str]]:
    """Record the verdicts of `admit`, and name those that still wait for one.

    The rule stands for as long as any card has the command, even that of a host that has stopped.
    """
    required = any(card.admits for card in context.cards.values())
    chores = {id: callback for id, callback in records.chores.items() if callback.kind != "admit"}
    unvetted = set()
    for submission in lookup.waiting(records) if required or context.me.callbacks_done else ():
        id = f"{submission.id}{AGAIN if submission.vetted else '-admit'}"
        if submission.id in records.landing or (submission.vetted and id not in records.chores):
            continue
        records, is_answered = _take_answer(records, context, submission, id)
        if required and not is_answered:
            chores[id] = records.chores.get(id, Callback(kind="admit", submission=submission.id))
            if not submission.vetted or records.submissions[submission.id].not_yet:
                unvetted.add(submission.id)
    notices = {id: callback for id, callback in records.chores.items() if callback.kind == "notify"}
    return replace(records, chores=chores | notices), unvetted


def ask_again(records: Records, context: StepContext) -> Records:
    """Ask about those that are about to land. An answer holds only for as long as that stays so."""
    if not any(card.admits for card in context.cards.values()):
        return records
    chores = dict(records.chores)
    for submission in context.waiting(records):
        id = submission.id + AGAIN
        if submission.id in context.followup.about_to_land and not records.intent:
            if not submission.vetted_again:
                chores.setdefault(id, Callback(kind="admit", submission=submission.id))
        elif submission.vetted_again:
            records = put(records, replace(submission, vetted_again=False))
        elif not submission.not_yet:
            chores.pop(id, None)
    return replace(records, chores=chores)


def _take_answer(records: Records, context: StepContext, submission: Submission, id: str) -> tuple[Records, bool]:
    words = context.me.callbacks_done.get(id)
    admitters = [card for _, card in sorted(context.cards.items()) if _can_admit(card)]
    is_due = not submission.not_yet and submission.id not in context.view.missing
    if words is None and admitters and not context.me.card.admits and is_due:
        words = _unanswered(records, context, id, admitters)
    if words:
        return conclude(records, submission, "refused", words, context.now), True
    if words is not None:
        return put(records, replace(submission, vetted=True, vetted_again=submission.vetted, not_yet="")), True
    if (not_yet := context.me.not_yet.get(id, submission.not_yet)) != submission.not_yet:
        records = put(records, replace(submission, not_yet=not_yet))
    return records, False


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
    chores = {}
    mine: list[str] = []
    for id, callback in records.chores.items():
        is_heard = any(_hears(card, callback) for card in context.cards.values())
        if callback.kind == "notify" and (id in context.me.callbacks_done or not is_heard):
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
            is_awaited = not has_it and len(mine) < MAX_CALLBACKS_PER_HOST
            context.followup.pending |= is_awaited and _may_end_soon(records, callback)
        chores[id] = callback
    return replace(records, chores=chores), tuple(mine)


def _may_end_soon(records: Records, callback: Callback) -> bool:
    """One that has been taken over twice is failing everywhere. Neither that nor a "not yet" keeps a peer busy."""
    about = records.submissions.get(callback.submission)
    return callback.takeovers < 2 and not (callback.kind == "admit" and about and about.not_yet)


def _can_do(card: Card, callback: Callback) -> bool:
    return _can_admit(card) if callback.kind == "admit" else _hears(card, callback) and not card.stopped


def _hears(card: Card, callback: Callback) -> bool:
    return card.notifies and (not callback.event or callback.event.partition(" ")[0] in card.notifies_of)


def _is_open(context: StepContext, id: str, callback: Callback) -> bool:
    if not callback.host or hosts.has_left(context, callback.host, callback.incarnation):
        return True
    return context.waited(("callback", id, callback.takeovers), backoff_s(context.me.lease_s, callback.takeovers))
