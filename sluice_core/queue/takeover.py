"""The one rule for taking over a duty: a run, a callback, talking to the forge, signing a landing or timing a pause.

Another peer may take it once its holder has left, or has shown no progress for a while. Each peer times that on its own
clock, so no two clocks are compared. A duty only avoids double work, so taking one too early costs only time.
"""

from sluice_core.model.context import StepContext
from sluice_core.model.duties import Duty
from sluice_core.model.records import Records
from sluice_core.model.step_io import Timer


def may_take(context: StepContext, duty: Duty | None, progress: Timer, patience_s: float) -> bool:
    """`progress` is a timer that begins again whenever the holder shows some."""
    if duty is None or duty == context.card.duty or has_left(context, duty):
        return True
    return context.waited(progress, patience_s)


def defers(context: StepContext, duty: Duty | None, progress: Timer, patience_s: float) -> bool:
    """Whether this peer leaves the job to its holder for now. If so, it looks again soon."""
    is_left = not may_take(context, duty, progress, patience_s)
    context.followup.pending |= is_left
    return is_left


def has_left(context: StepContext, duty: Duty) -> bool:
    """Whether its holder has stopped cleanly, or has been followed by another incarnation."""
    if not (card := context.cards.get(duty.holder)):
        return False
    if card.incarnation == duty.incarnation:
        return card.stopped
    return card.incarnation > duty.incarnation or card.host == context.card.host


def silence(records: Records, context: StepContext, host: str) -> Timer:
    """A timer that begins again whenever the host writes the records or renews its card."""
    card, host_state = context.cards.get(host), records.hosts.get(host)
    return "silence", host, card.renewal if card else 0, host_state.wrote_in if host_state else 0
