"""Taking turns. Any peer may take any step, so without turns ten would race for each write and nine lose."""

from sluice_core.base.names import digest
from sluice_core.model.context import StepContext
from sluice_core.model.records import Card, Records
from sluice_core.queue import hosts
from sluice_core.runs import claims

# Long enough to move the branch and then write the outcome.
_LANDING_TURNS = 2


def turn(records: Records, context: StepContext) -> int:
    """How many turns this peer waits before it writes the next version.

    It does not wait if it has a result of its own, unless another peer is in the middle of a landing.
    """
    if context.me.card.stopped:
        return 0
    if not _has_own_news(records, context):
        return _place(records, context)
    is_landing = records.intent is not None and not records.intent.refusal
    return _LANDING_TURNS if is_landing and not _wrote(records, context.me.card) else 0


def _place(records: Records, context: StepContext) -> int:
    """This peer's place in the order of turns, which every peer derives in the same way.

    Peers with a free slot go first, since their write can also claim a run. Among equals, the writer of this version
    goes first, since it learnt of it first. During a landing that writer goes before everyone.
    """

    def place(card: Card) -> tuple[bool, bool, str]:
        wrote = _wrote(records, card)
        is_free = not card.trouble and hosts.free_slots(records, card) > 0
        return not (is_free or (wrote and records.intent)), not wrote, digest(card.host, str(records.seq))

    order = sorted(hosts.present(records, context.cards), key=place)
    return next((place for place, card in enumerate(order) if card.host == context.me.card.host), 0)


def _wrote(records: Records, card: Card) -> bool:
    return hosts.host_state(records, card).wrote_in == records.seq


def _has_own_news(read: Records, context: StepContext) -> bool:
    """Whether this peer has something to write or do that no other could."""
    me = context.me
    return bool(
        me.finished
        or (me.push_refusal and read.intent and not read.intent.refusal)
        or any(id in read.chores for id in me.callbacks_done)
        or (read.forge.host == me.card.host and context.view.forge and context.view.forge.seen)
        or any(run.id not in me.running for run in claims.mine(read, context))
    )
