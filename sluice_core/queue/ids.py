"""Which id an arrival has. An id stands for one head, for ever.

An envelope names its own id. A bare head or a pushed branch has one that is derived from the ref and the commit, so
that all who see it agree. Format 1 stored only the start of a derived id, and a submission that has such an id keeps
it. While a peer that derives short ids is running, the others do so too, or one push would be queued twice.
"""

from collections.abc import Callable, Mapping
from functools import lru_cache, partial
from typing import Protocol

from msgspec.structs import replace

from sluice_core.base.limits import MAX_WAITING
from sluice_core.base.names import ID_CHARS, SHORT_ID_CHARS, make_id
from sluice_core.model.cards import Card
from sluice_core.model.envelope import Arrival
from sluice_core.model.records import Records
from sluice_core.queue import lookup


class Known(Protocol):
    @property
    def head(self) -> str:
        """Empty if the submission is so old that only its outcome is kept."""

    @property
    def state(self) -> str: ...


Find = Callable[[str], Known | None]

_whole_id = lru_cache(maxsize=2 * MAX_WAITING)(make_id)  # Each waiting ref is identified at every step.


def agreed_chars(cards: Mapping[str, Card]) -> int:
    """How long a new derived id is."""
    return SHORT_ID_CHARS if has_format1_peer(cards) else ID_CHARS


def has_format1_peer(cards: Mapping[str, Card]) -> bool:
    running = [card for card in cards.values() if not card.stopped] or cards.values()
    return not all(card.long_ids for card in running)


def derived(whole: str, head: str, find: Find, chars: int) -> str:
    short = whole[:SHORT_ID_CHARS]
    if holder := find(short):
        return short if holder.head in (head, "") else whole
    return whole if find(whole) else whole[:chars]


def identify(records: Records, arrival: Arrival, chars: int) -> Arrival:
    """The arrival under the id that it has, or is to get. An envelope whose id is another head's is defective."""
    find, envelope = partial(lookup.find, records), arrival.envelope
    if arrival.pin != arrival.head:
        if not (holder := find(envelope.id)) or holder.head in (arrival.head, ""):
            return arrival
        defect = f"its id {envelope.id} is that of another head; submit it again"
        arrival, envelope = replace(arrival, defect=defect), replace(envelope, source="")
    elif not arrival.ref:
        return arrival
    elif (moved := find(arrival.ref.rpartition("/")[2])) and (moved.ref, moved.head) == (arrival.ref, arrival.head):
        return replace(arrival, envelope=replace(envelope, id=moved.id))
    id = derived(_whole_id(arrival.ref, arrival.pin), arrival.head, find, chars)
    return replace(arrival, envelope=replace(envelope, id=id))
