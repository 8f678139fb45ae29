"""Pauses that go by the clock: `pause --until`, and the policy's windows. A window is a pause like any other."""

from msgspec.structs import replace

from sluice_core.model.facts import Facts, UtcOffset
from sluice_core.model.records import Pause, Records
from sluice_core.policy.freeze import DAY_S, Freeze
from sluice_core.policy.model import POLICY_PATH, Policy
from sluice_core.queue.holds import paused

_QUARTER_S = 900
_FIRST_MONDAY_S = 4 * DAY_S  # Since 1970.


def follow_the_clock(records: Records, ask: Facts, policy: Policy, now: float, *, may_begin: bool = True) -> Records:
    pause = records.pause
    if pause and pause.until and now >= pause.until:
        records = resumed(records)
    elif pause and pause.is_freeze and not policy.freezes:
        records = replace(records, pause=None)
    if records.pause or not may_begin:
        return records
    for freeze in policy.freezes:
        if (until := _end(ask, freeze, now)) > max(now, records.thawed_until):
            reason = freeze.reason or f"a freeze of {POLICY_PATH}"
            return paused(records, Pause(reason, by=POLICY_PATH, until=until, is_freeze=True))
    return records


def resumed(records: Records) -> Records:
    """A window that is lifted stays so, for a peer whose clock is behind too."""
    if records.pause and records.pause.is_freeze:
        records = replace(records, thawed_until=records.pause.until)
    return replace(records, pause=None)


def _end(ask: Facts, freeze: Freeze, now: float) -> float:
    """When the window ends that began last."""

    def offset(at: float) -> int:
        return ask(UtcOffset(freeze.time_zone, int(at // _QUARTER_S))) or 0

    local = int(now) + offset(now)
    began = local - (local - _FIRST_MONDAY_S - freeze.start_s) % freeze.period_s
    end = began + freeze.length_s
    return end - offset(end - offset(now))
