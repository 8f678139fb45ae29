"""Moving the records to another profile, or to this release's format.

For a profile, the old copy is fenced first: with `moved_to` set, nobody writes to it.
For the format, any write will do.
"""

from collections.abc import Mapping, Sequence
from shlex import quote

from msgspec.structs import replace

from sluice_core.base.refusal import Refusal
from sluice_core.base.text import some
from sluice_core.model.cards import Card, with_older_stopped
from sluice_core.model.records import FORMAT, Records
from sluice_core.queue import hosts


def fence(records: Records, profile: str) -> Records | Refusal:
    """The last version in the old profile. A push of an open intent may be in flight, so there must be none."""
    if records.moved_to == profile:
        return records
    if records.moved_to:
        message = f"the records of {records.branch} are on their way to the {records.moved_to} profile"
        return Refusal("moved", message, f"finish that first: sluicectl migrate {records.moved_to}")
    if records.intent:
        return Refusal("busy", f"a landing on {records.branch} is in flight", "sluicectl status")
    return replace(records, moved_to=profile, seq=records.seq + 1)


def under_way(records: Records) -> Refusal:
    """Why fenced records take nothing. If `migrate` was cut off they stay so, and only running it again helps."""
    message = f"{records.branch} lands nothing while its records move to the {records.moved_to} profile"
    hint = f"if no migrate is running, sluicectl migrate {records.moved_to}; or name the old profile to call it off"
    return Refusal("moved", message, hint)


def carried_over(fenced: Records) -> Records:
    """The first version in the new profile. It follows the fence, so no peer takes it for a step back."""
    return replace(fenced, moved_to=None, runs={}, seq=fenced.seq + 1)


def cards_for(records: Records, cards: Mapping[str, Card]) -> Mapping[str, Card]:
    """As a reader of these records must take them."""
    return with_older_stopped(cards) if is_in_this_format(records) else cards


def older_peers(records: Records, cards: Mapping[str, Card]) -> tuple[str, ...]:
    """The running peers that still read these records, and could not once this release had written them."""
    return tuple(card.host for card in hosts.present(records, cards_for(records, cards)) if card.format < FORMAT)


def is_in_this_format(records: Records) -> bool:
    return records.seq > 0 and records.format == FORMAT


def would_stop(branch: str, older: Sequence[str]) -> Refusal:
    """Why a command does not write records that those older peers read. Only a peer takes a branch over from them."""
    message = f"an older release of sluiced runs on {some(older)}, and could not read {branch} after this command"
    forget = f"sluicectl hosts --forget {quote(older[0])}"
    hint = f"start an upgraded sluiced on any host, or use the older sluicectl; if that peer is dead, {forget}"
    return Refusal("older_peers", message, hint)
