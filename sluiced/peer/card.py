"""Writing this host's card. If two daemons use one host name, the newer keeps it and the older exits."""

from collections.abc import Mapping

from msgspec.structs import replace

from sluice_core.base.limits import MAX_REASON_CHARS
from sluice_core.base.text import one_line
from sluice_core.model.cards import Card, ForgeAccess, Published, StuckWrite
from sluice_core.queue.withholding import WITHHELD
from sluice_core.runs import publishing
from sluiced.git.protocol import Refused, Won
from sluiced.peer.latency import Latency
from sluiced.peer.ports import Ports
from sluiced.system.errors import BadInput, Denied


class NameTaken(BadInput):
    pass


class CardWriter:
    def __init__(self, ports: Ports, lag: Latency) -> None:
        self._ports, self._lag = ports, lag
        self.card: Card | None = None  # As the store last had it.
        self.refused: Card | None = None  # A card that says that it was refused. Only this host's readers see it.
        self._published: dict[str, Published] = {}
        self._muted_until = float("-inf")

    @property
    def may_publish(self) -> bool:
        """False for a while after the remote has refused what was published. The host then writes its own results."""
        return self._ports.clock.monotonic() >= self._muted_until

    def publish(self, wanted: Mapping[str, Published]) -> bool:
        """Whether the card is now due to be shown again."""
        self._published = publishing.update(self._published, wanted if self.may_publish else {})
        return self.card is not None and self.card.published != self._published

    def show(
        self,
        *,
        trouble: str = "",
        stuck: tuple[StuckWrite, ...] = (),
        stopped: bool = False,
        renew: bool = False,
        forge: ForgeAccess | None = None,
    ) -> Card | None:
        """Write the card if it is not as it should be. None if the store does not have it yet."""
        ports = self._ports
        card = ports.describe()
        seen = ports.store.cards().get(card.host)
        if seen and seen.nonce == card.nonce:
            self.card = seen
        elif seen and self.card and seen.incarnation >= self.card.incarnation:
            message = f"another sluiced has taken the host name {card.host}"
            raise NameTaken("name_taken", message, "give each peer a name of its own with --host")
        next_incarnation = seen.incarnation + 1 if seen else 1
        current = seen if seen is self.card else None
        renew |= bool(self.card and self._published and self.card.published != self._published)
        card = replace(
            card,
            incarnation=self.card.incarnation if self.card else next_incarnation,
            renewal=(self.card.renewal if self.card else 0) + renew,
            trouble=card.trouble or trouble,
            stuck_writes=stuck,
            stopped=stopped,
            stopped_at=((self.card and self.card.stopped_at) or ports.clock.time()) if stopped else 0.0,
            forge=forge,
            published=self._published,
        )
        unquoted = replace(card, stuck_writes=tuple(replace(write, words=WITHHELD) for write in stuck))
        self.refused = None
        if current in (card, unquoted):
            return current
        began = ports.clock.monotonic()
        written = ports.store.write_card(card)
        if isinstance(written, Refused) and card.published:  # A run's output may have what the remote will not store.
            self._published, self._muted_until = {}, ports.clock.monotonic() + ports.pace().lease_s
            card, unquoted = replace(card, published={}), replace(unquoted, published={})
            written = ports.store.write_card(card)
        if isinstance(written, Refused) and stuck:  # So may the remote's own words.
            written = ports.store.write_card(card := unquoted)
        match written:
            case Won():
                self._lag.pushed(ports.clock.monotonic() - began)
                if card.trouble and not (current and current.trouble):
                    ports.log.warning("this host claims no runs", why=card.trouble)
                self.card = card
                return card
            case Refused(words):
                self.refused = replace(card, stuck_writes=(StuckWrite("", 0, one_line(words, MAX_REASON_CHARS)),))
                hint = "run sluicectl doctor with this user's credentials; ref_prefix may need to be under refs/heads/"
                raise Denied("push_refused", f"the remote refuses this host's card: {words}", hint)
        return None
