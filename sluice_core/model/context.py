"""All that one step can see, gathered so that the rules need not pass it piece by piece."""

from collections.abc import Callable

from msgspec.structs import replace

from sluice_core.base.limits import MAX_BACKOFF_S
from sluice_core.model.facts import Contains, Facts
from sluice_core.model.records import Card
from sluice_core.model.step_io import Peer, View
from sluice_core.queue import ids


class StepContext:
    """It lives for one call of `step`, and notes on the way what the decision must say of time."""

    def __init__(self, view: View, me: Peer, ask: Facts) -> None:
        self.view = view
        self.me = me
        self.ask = ask
        self.now = view.now
        self.cards = {**view.cards, me.card.host: me.card}
        self.id_chars = ids.agreed_chars(self.cards)
        self.timers: dict[str, float] = {}
        self.again = False  # Something is left for a step that follows at once.
        self.pending = False  # Something is left that only a short wait stands before.
        self.left_out = ""  # Why this peer's results would not count here.
        self.hungry = False  # A run is left for want of a slot.

    def waited(self, timer: str, seconds: float) -> bool:
        """Whether this peer has watched `timer` for that long. Naming a timer starts it and keeps it going."""
        self.timers[timer] = seconds - self.view.waited_s.get(timer, 0.0)
        return self.timers[timer] <= 0

    def settled(self) -> bool:
        """Whether what was fetched is at least as new as the records. If it may not be, fetch again."""
        self.again |= not self.view.settled
        return self.view.settled

    def carried_timers(self) -> dict[str, float]:
        """For a step that stops short: keep every timer going, and let none of them wake the peer."""
        return dict.fromkeys(self.view.waited_s, 0.0)

    def fall_sick(self, trouble: str) -> None:
        """This peer claims nothing from here on."""
        self.me = replace(self.me, card=replace(self.me.card, trouble=trouble))
        self.cards[self.me.card.host] = self.me.card

    def leave_out(self, why: Callable[[Card], str]) -> None:
        """Hosts for which there is a reason claim nothing on this branch, and their slots do not count."""
        self.left_out = why(self.me.card)
        self.cards |= {host: replace(card, trouble=words) for host, card in self.cards.items() if (words := why(card))}
        self.me = replace(self.me, card=self.cards[self.me.card.host])

    def pass_over(self, ids: set[str]) -> None:
        """For the rest of the step these are left as they are, like those whose head this peer lacks."""
        self.view = replace(self.view, missing=self.view.missing | ids)

    def is_on_branch(self, commit: str) -> bool:
        tip = self.view.tip
        return tip is not None and (commit == tip or self.ask(Contains(tip, commit)))


def backoff_s(first_s: float, failures: int, most_s: float = MAX_BACKOFF_S) -> float:
    return min(first_s * 2.0 ** min(failures, 32), max(most_s, first_s))
