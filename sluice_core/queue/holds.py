"""Why a branch is held. `records_lost` stays until a command lifts it; the rest follow from what is seen."""

from collections.abc import Mapping

from msgspec.structs import replace

from sluice_core.base.limits import MAX_REASON_CHARS
from sluice_core.base.text import one_line
from sluice_core.model.cards import Card
from sluice_core.model.holds import Hold, Pause
from sluice_core.model.records import Records
from sluice_core.model.step_io import Remembered
from sluice_core.queue import hosts
from sluice_core.queue.admit import call_off_if_refused
from sluice_core.queue.outcomes import announce


def held(records: Records, cards: Mapping[str, Card]) -> Hold | None:
    """The hold to show: of a pause and another hold, the one that must be lifted first."""
    for card in hosts.present(records, cards):
        for write in card.stuck_writes:
            if write.branch == "" or (write.branch, write.seq) == (records.branch, records.seq):
                return Hold("push_refused", f"the remote refuses what {card.host} writes: {write.words}")
    hold = records.hold
    if hold and hold.kind == "no_host" and not hold.check and not hosts.present(records, cards):
        hold = None
    if records.pause and (hold is None or hold.kind in ("red", "no_host")):
        return Hold("paused", records.pause.reason)
    return hold


def impose(records: Records, hold: Hold | None) -> Records:
    if hold:
        hold = replace(hold, reason=one_line(hold.reason, MAX_REASON_CHARS))
    if hold == records.hold:
        return records
    if hold and (not records.hold or records.hold.kind != hold.kind):
        records = announce(records, hold.kind, hold.reason)
    return replace(records, hold=hold)


def paused(records: Records, pause: Pause) -> Records:
    if not records.pause:
        records = announce(records, "paused", pause.reason)
    if records.intent and not set(records.intent.members) <= set(pause.allow):
        records = call_off_if_refused(records)
    return records.with_pauses(current=pause)


def is_lost(records: Records) -> bool:
    return records.hold is not None and records.hold.kind == "records_lost"


def remember(records: Records) -> Remembered:
    return Remembered(records.epoch, records.seq, records.counters.first_id)


def went_back(records: Records, remembered: Remembered | None) -> bool:
    """Whether these records are older than ones seen before, or were begun again from nothing."""
    if remembered is None or records.epoch > remembered.epoch:
        return False
    older = (records.epoch, records.seq) < (remembered.epoch, remembered.seq)
    return older or remembered.first_id not in ("", records.counters.first_id)


def are_sound(records: Records, remembered: Remembered | None) -> bool:
    """Whether these records are fit to take the place of a peer's last copy."""
    return not is_lost(records) and not went_back(records, remembered)
