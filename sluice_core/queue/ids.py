"""Which id an arrival has. An id stands for one head, for ever.

An envelope names its own id. A bare head or a pushed branch has one that is derived from the ref and the commit, so
that all who see it agree. A submission that is stored under only the start of its derived id keeps that.
"""

import re
from collections.abc import Callable
from functools import lru_cache, partial
from typing import Protocol

from msgspec.structs import replace

from sluice_core.base.limits import MAX_WAITING
from sluice_core.base.names import ID_CHARS, SHORT_ID_CHARS, make_id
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

_WHOLE_ID = re.compile(f"[a-z2-7]{{{ID_CHARS}}}")
_whole_id = lru_cache(maxsize=2 * MAX_WAITING)(make_id)  # Each waiting ref is identified at every step.


def derived(whole: str, head: str, find: Find) -> str:
    short = whole[:SHORT_ID_CHARS]
    holder = find(short)
    return short if holder and holder.head in (head, "") else whole


def identify(records: Records, arrival: Arrival) -> Arrival:
    """The arrival under the id that it has, or is to get. An envelope whose id is another head's is defective."""
    find, envelope = partial(lookup.find, records), arrival.envelope
    if arrival.pin != arrival.head:
        if not (holder := find(envelope.id)) or holder.head in (arrival.head, ""):
            return arrival
        defect = f"its id {envelope.id} is that of another head; submit it again"
        arrival = replace(arrival, defect=defect, envelope=replace(envelope, source=""))
    elif not arrival.ref:
        return arrival
    id = derived(_whole_id(arrival.ref, arrival.pin), arrival.head, find)
    name = arrival.ref.rpartition("/")[2]
    holder = find(name) if arrival.pin == arrival.head else None
    if holder and (holder.request.ref, holder.head) == (arrival.ref, arrival.head):
        id = holder.id
    elif is_named_like_a_pin(arrival) and not find(id):
        defect = "its ref is named like one that a peer makes, and the records know nothing of it; unless it is "
        defect += "queued again as a pull request, push it under another name"
        arrival = replace(arrival, defect=defect)
        id = id if holder and holder.head != arrival.head else name
    return replace(arrival, envelope=replace(arrival.envelope, id=id))


def is_named_like_a_pin(arrival: Arrival) -> bool:
    """Whether it is a bare head under an id, as peers pin a pull request's. Without its records it has no gates."""
    return arrival.pin == arrival.head and bool(_WHOLE_ID.fullmatch(arrival.ref.rpartition("/")[2]))
