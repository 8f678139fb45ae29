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
    def __init__(self, ports: Ports, latency: Latency) -> None:
        self._ports, self._latency = ports, latency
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
        self, trouble: str, stuck: tuple[StuckWrite, ...], forge: ForgeAccess | None, *, stopped: bool, renew: bool
    ) -> Card | None:
        """Write the card if it is not as it should be. None if the store does not have it yet."""
        fresh = self._ports.describe()
        stored = self._read(fresh)
        last = self.card or replace(fresh, incarnation=stored.incarnation + 1 if stored else 1)
        has_news = bool(self.card and self._published and self._published != last.published)
        card = replace(
            fresh,
            incarnation=last.incarnation,
            renewal=last.renewal + (1 if renew or has_news else 0),
            trouble=fresh.trouble or trouble,
            stuck_writes=stuck,
            stopped=stopped,
            stopped_at=(last.stopped_at or self._ports.clock.time()) if stopped else 0.0,
            forge=forge,
            published=self._published,
        )
        self.refused = None
        if stored in (card, _unquoted(card)):
            return stored
        if (written := self._write(card)) and card.trouble and not (stored is last and last.trouble):
            self._ports.log.warning("this host claims no runs", why=card.trouble)
        return written

    def _read(self, fresh: Card) -> Card | None:
        """The card that is stored under this host's name. It may be an earlier daemon's, but not a later one's."""
        stored = self._ports.store.cards().get(fresh.host)
        if stored and stored.nonce == fresh.nonce:
            self.card = stored
        elif stored and self.card and stored.incarnation >= self.card.incarnation:
            message = f"another sluiced has taken the host name {fresh.host}"
            raise NameTaken("name_taken", message, "give each peer a name of its own with --host")
        return stored

    def _write(self, card: Card) -> Card | None:
        """The card as it was taken, if it was. One that the remote refuses is offered with less text."""
        ports, began = self._ports, self._ports.clock.monotonic()
        written = ports.store.write_card(card)
        if isinstance(written, Refused) and card.published:  # A run's output may have what the remote will not store.
            self._published, self._muted_until = {}, ports.clock.monotonic() + ports.pace().lease_s
            written = ports.store.write_card(card := replace(card, published={}))
        if isinstance(written, Refused) and card.stuck_writes:  # So may the remote's own words.
            written = ports.store.write_card(card := _unquoted(card))
        match written:
            case Won():
                self._latency.pushed(ports.clock.monotonic() - began)
                self.card = card
                return card
            case Refused(words):
                self.refused = replace(card, stuck_writes=(StuckWrite("", 0, one_line(words, MAX_REASON_CHARS)),))
                hint = "run sluicectl doctor with this user's credentials; ref_prefix may need to be under refs/heads/"
                raise Denied("push_refused", f"the remote refuses this host's card: {words}", hint)
        return None


def _unquoted(card: Card) -> Card:
    """Without what the remote said when it refused a write."""
    return replace(card, stuck_writes=tuple(replace(write, words=WITHHELD) for write in card.stuck_writes))
