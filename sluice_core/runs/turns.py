"""Taking turns. Any peer may take any step, so without turns ten would race for each write and nine lose.

While the branch is crowded, the peer that wrote last is the *lead* and goes on writing. The others *follow*: they
publish their results and their free slots, and write only if the lead leaves something undone for a whole poll.
"""

from sluice_core.base.names import digest
from sluice_core.checks import results
from sluice_core.model.cards import Card
from sluice_core.model.context import StepContext
from sluice_core.model.records import Records
from sluice_core.queue import hosts
from sluice_core.runs import claims

# Long enough to move the branch and then write the outcome.
_LANDING_TURNS = 2


def turn(read: Records, records: Records, context: StepContext) -> tuple[int, float]:
    """How many turns this peer waits before it writes `records`, and how many seconds before those begin.

    It does not wait if it has news of its own, unless another peer is in the middle of a landing.
    """
    if context.card.stopped:
        return 0, 0.0
    if relies_on_the_lead(read, context) and not _has_a_task(records, context):
        return (0, 0.0) if is_lead(read, context) else (_place(read, context), context.me.poll_s)
    if not _has_own_news(read, context):
        return _place(read, context), 0.0
    is_landing = read.intent is not None and not read.intent.refusal
    return _LANDING_TURNS if is_landing and not _wrote(read, context.card) else 0, 0.0


def _is_pooled(records: Records, context: StepContext) -> bool:
    """Whether peers now work through their cards."""
    return context.view.crowded and not context.card.stopped and len(hosts.present(records, context.cards)) > 1


def relies_on_the_lead(records: Records, context: StepContext) -> bool:
    """Whether the lead, which may be this peer, can write all that this peer would."""
    me = context.me
    unclaimed = (finished for finished in me.finished if not results.answers_a_claim(records, finished))
    return (
        _is_pooled(records, context)
        and not _has_a_task(records, context)
        and not hosts.is_doubted(records, me.card)
        and not (me.push_refusal and records.intent)
        and not any(
            finished.attempt.run in records.runs or results.is_late_news(records, finished) for finished in unclaimed
        )
    )


def is_lead(records: Records, context: StepContext) -> bool:
    cards = hosts.present(records, context.cards)
    return max(cards, key=lambda card: hosts.host_state(records, card).wrote_in).host == context.card.host


def _has_a_task(records: Records, context: StepContext) -> bool:
    """Whether this host talks to the forge, watches the CI or has a callback. No other peer writes those for it."""
    watchers = (run.executor.duty for run in records.runs.values() if run.on_ci)
    duties = (records.forge.talker, *watchers, *(callback.duty for callback in records.callbacks.values()))
    return any(duty and duty.holder == context.card.host for duty in duties)


def _place(records: Records, context: StepContext) -> int:
    """This peer's place in the order of turns, which every peer derives in the same way.

    Peers with a free slot go first, since their write can also claim a run. Among equals, the writer of this version
    goes first, since it learnt of it first. During a landing that writer goes before everyone.
    """

    def place(card: Card) -> tuple[bool, bool, str]:
        wrote = _wrote(records, card)
        is_free = not card.trouble and hosts.free_slots(card, records.runs.values()) > 0
        return not (is_free or (wrote and records.intent)), not wrote, digest(card.host, str(records.seq))

    order = sorted(hosts.present(records, context.cards), key=place)
    return next((place for place, card in enumerate(order) if card.host == context.card.host), 0)


def _wrote(records: Records, card: Card) -> bool:
    return hosts.host_state(records, card).wrote_in == records.seq


def _has_own_news(read: Records, context: StepContext) -> bool:
    """Whether this peer has something to write or do that no other could."""
    me = context.me
    return bool(
        me.finished
        or (me.push_refusal and read.intent and not read.intent.refusal)
        or any(id in read.callbacks for id in me.callbacks_done)
        or (read.forge.talker == me.card.duty and context.view.forge and context.view.forge.seen)
        or any(run.id not in me.running for run in claims.mine(read, context))
    )
