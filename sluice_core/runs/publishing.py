"""What a host's card publishes. Each change costs a push, so the card is changed only to say something new."""

from collections.abc import Mapping

import msgspec
from msgspec.structs import replace

from sluice_core.base.limits import KIB
from sluice_core.checks import results
from sluice_core.model.cards import Published
from sluice_core.model.records import Records
from sluice_core.model.step_io import Peer

MAX_PUBLISHED_BYTES = 32 * KIB


def with_results(published: Published, records: Records, me: Peer) -> Published:
    """For a peer whose write has failed. Readers and other peers need not wait until one succeeds."""
    return replace(published, ended=tuple(one for one in me.finished if results.answers_a_claim(records, one)))


def update(shown: dict[str, Published], wanted: Mapping[str, Published]) -> dict[str, Published]:
    """What to publish next. A result that the records have taken may stay, since it no longer answers a claim."""
    fitting = _fit({branch: one for branch, one in wanted.items() if one.ended or one.slots or one.declined})
    pairs = ((shown.get(branch, Published()), fitting.get(branch, Published())) for branch in {*shown, *fitting})
    return fitting if any(_is_news(old, new) for old, new in pairs) else shown


def _is_news(old: Published, new: Published) -> bool:
    has_changed = (old.slots, old.declined) != (new.slots, new.declined)
    return has_changed or any(finished not in old.ended for finished in new.ended)


def _fit(wanted: Mapping[str, Published]) -> dict[str, Published]:
    """The results that do not fit follow once those before them are in the records."""
    room, fitting = MAX_PUBLISHED_BYTES, {}
    for branch, published in wanted.items():
        if (room := room - len(msgspec.json.encode({branch: replace(published, ended=())}))) < 0:
            break
        ended = []
        for finished in published.ended:
            if (size := len(msgspec.json.encode(finished)) + 1) <= room:
                ended.append(finished)
                room -= size
        fitting[branch] = replace(published, ended=tuple(ended))
    return fitting
