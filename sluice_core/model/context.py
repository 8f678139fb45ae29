"""The inputs of one step, and the notes that its rules leave for the `Decision`."""

from collections.abc import Iterable, Mapping

from msgspec import Struct
from msgspec.structs import replace

from sluice_core.model.cards import Card, with_older_stopped
from sluice_core.model.facts import Contains, Facts
from sluice_core.model.records import Records
from sluice_core.model.step_io import Peer, Timer, View
from sluice_core.model.submissions import Submission

MAX_BACKOFF_S = 1800


class Followup(Struct):
    """When the peer must step again. Rules only add to it, and `step` copies it into the decision."""

    timers: dict[Timer, float] = {}  # The seconds that each has left.
    again: bool = False  # At once.
    pending: bool = False  # After a short wait, so the peer is not idle.
    hungry: bool = False  # When a slot is free.
    renew: bool = False  # Other peers need a sign of life from this one.
    about_to_land: set[str] = set()  # Submissions that have passed, and wait only to be asked about once more.


class StepContext(Struct, frozen=True, kw_only=True):
    """It lives for one call of `step`. What a phase finds out about hosts or heads makes a new one."""

    view: View
    me: Peer
    ask: Facts
    cards: Mapping[str, Card]  # As this branch must take them, which may be worse than they say.
    # The waiting submissions whose head this peer lacks, or may not look at yet.
    out_of_reach: frozenset[str]
    followup: Followup

    @classmethod
    def of(cls, view: View, me: Peer, ask: Facts) -> "StepContext":
        cards = {**with_older_stopped(view.cards), me.card.host: me.card}
        return cls(view=view, me=me, ask=ask, cards=cards, out_of_reach=view.missing, followup=Followup())

    @property
    def card(self) -> Card:
        """This peer's own."""
        return self.cards[self.me.card.host]

    @property
    def now(self) -> float:
        return self.view.now

    def without_hosts(self, troubles: Mapping[str, str]) -> "StepContext":
        """The hosts that have a trouble here claim nothing on this branch, and their slots do not count."""
        troubled = {host: replace(self.cards[host], trouble=words) for host, words in troubles.items() if words}
        return replace(self, cards={**self.cards, **troubled})

    def without_heads(self, ids: Iterable[str]) -> "StepContext":
        return replace(self, out_of_reach=self.out_of_reach.union(ids))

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

    def waiting(self, records: Records) -> list[Submission]:
        """The waiting submissions whose head is within reach."""
        return [one for one in records.submissions.values() if one.waiting and one.id not in self.out_of_reach]

    def is_on_branch(self, commit: str) -> bool:
        tip = self.view.tip
        return tip is not None and (commit == tip or self.ask(Contains(tip, commit)))


def backoff_s(first_s: float, failures: int, most_s: float = MAX_BACKOFF_S) -> float:
    return min(first_s * 2.0 ** min(failures, 32), max(most_s, first_s))
