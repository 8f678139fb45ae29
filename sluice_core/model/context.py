"""The inputs of one step, and the notes that its rules leave for the `Decision`."""

from collections.abc import Callable

from msgspec import Struct
from msgspec.structs import replace

from sluice_core.model.cards import Card
from sluice_core.model.facts import Contains, Facts
from sluice_core.model.records import Records, Submission
from sluice_core.model.step_io import Peer, Timer, View

MAX_BACKOFF_S = 1800


class Followup(Struct):
    """When the peer must step again. Rules only add to it, and `step` copies it into the decision."""

    timers: dict[Timer, float] = {}  # The seconds that each has left.
    again: bool = False  # At once.
    pending: bool = False  # After a short wait, so the peer is not idle.
    hungry: bool = False  # When a slot is free.
    renew: bool = False  # Other peers need a sign of life from this one.
    about_to_land: set[str] = set()  # Submissions that have passed, and wait only to be asked about once more.


class StepContext:
    """It lives for one call of `step`."""

    def __init__(self, view: View, me: Peer, ask: Facts) -> None:
        self.view = view
        self.me = me
        self.ask = ask
        self.now = view.now
        self.cards = {**view.cards, me.card.host: me.card}
        self.followup = Followup()

    def waited(self, timer: Timer, seconds: float) -> bool:
        """Whether `timer` has run that long on this peer. Asking starts it, and a step that does not ask stops it."""
        self.followup.timers[timer] = seconds - self.view.waited_s.get(timer, 0.0)
        return self.followup.timers[timer] <= 0

    def settled(self) -> bool:
        """Whether the tip and refs were fetched after these records were read. If not, ask for another fetch."""
        self.followup.again |= not self.view.settled
        return self.view.settled

    def carried_timers(self) -> dict[Timer, float]:
        """For a step that stops short: keep every timer going, and let none of them wake the peer."""
        return dict.fromkeys(self.view.waited_s, 0.0)

    def fall_sick(self, trouble: str) -> None:
        """This peer claims nothing from here on."""
        self.me = replace(self.me, card=replace(self.me.card, trouble=trouble))
        self.cards[self.me.card.host] = self.me.card

    def leave_out(self, why: Callable[[Card], str]) -> None:
        """Hosts for which there is a reason claim nothing on this branch, and their slots do not count."""
        self.cards |= {host: replace(card, trouble=words) for host, card in self.cards.items() if (words := why(card))}
        self.me = replace(self.me, card=self.cards[self.me.card.host])

    def pass_over(self, ids: set[str]) -> None:
        """Skip these submissions for the rest of the step, as if this peer did not have their heads."""
        self.view = replace(self.view, missing=self.view.missing | ids)

    def waiting(self, records: Records) -> list[Submission]:
        """The waiting submissions whose head this peer has."""
        known = records.submissions.values()
        return [submission for submission in known if submission.waiting and submission.id not in self.view.missing]

    def is_on_branch(self, commit: str) -> bool:
        tip = self.view.tip
        return tip is not None and (commit == tip or self.ask(Contains(tip, commit)))


def backoff_s(first_s: float, failures: int, most_s: float = MAX_BACKOFF_S) -> float:
    return min(first_s * 2.0 ** min(failures, 32), max(most_s, first_s))
