"""Pauses that go by the clock: `pause --until`, and the policy's windows, which are called freezes.

Which pause is due follows from the policy, the last `pause` or `resume`, and the time. Peers work that out anew in
every step, and `Records.pause` only says what they found. So whatever a wrong clock did is put right once it is mended.

- A peer begins a pause as soon as its own clock calls for one.
- It ends one that another peer's clock began only after a lease, so two that disagree do not write without rest.
- `resume` lifts the windows that have begun. One that begins later holds, even inside a window that was lifted.
- A pause for a duration is timed from when a peer first sees it, by that peer's clock. If none runs, by the asker's.
- A reader's clock only fills in what no peer has said.
"""

from typing import NamedTuple

from msgspec.structs import replace

from sluice_core.model.context import StepContext
from sluice_core.model.facts import Facts, UtcOffset
from sluice_core.model.holds import ASKERS_CLOCK, Pause, Pauses
from sluice_core.model.records import Records
from sluice_core.model.step_io import Timer
from sluice_core.policy.freeze import DAY_S, Freeze
from sluice_core.policy.model import POLICY_PATH, Policy
from sluice_core.queue import holds, lookup, takeover

_MINUTE_S = 60
_QUARTER_S = 900
_FIRST_MONDAY_S = 4 * DAY_S  # Since 1970.


class _Window(NamedTuple):
    began_at: float
    until: float
    reason: str


def follow_the_clock(records: Records, context: StepContext, policy: Policy) -> Records:
    """Begin or end a pause by this peer's clock. One begins only once something waits, so an idle queue is quiet."""
    now = context.now
    resumed_at = min(records.pauses.resumed_at, now)  # A later time came from a wrong clock.
    records = _time_a_duration(records.with_pauses(resumed_at=resumed_at), context)
    if not records.pause and not lookup.waiting(records):
        return records
    due = _due(records, context.ask, policy, now)
    if policy.freezes or (due and due.until):
        # A window may begin at any whole minute. Looking each minute also notices a clock that has been set.
        look_at = min((now // _MINUTE_S + 1) * _MINUTE_S, due.until if due and due.until else now + _MINUTE_S)
        context.followup.timers["clock", int(look_at)] = look_at - now
    if due == records.pause or _is_left_to_its_peer(records, context):
        return records
    return _with_pause(records, due and replace(due, clock_of=context.card.duty))


def as_shown(records: Records, ask: Facts, policy: Policy, now: float, *, has_peers: bool) -> Records:
    """The records with the pause that a reader should see. What a running peer has recorded is left for it to end."""
    if records.pause and has_peers:
        return records
    due = _due(records, ask, policy, now)
    return records if due == records.pause else _with_pause(records, due)


def resumed(records: Records, at: float) -> Records:
    """Lift the pause. A freeze that a peer has recorded is lifted even if `at` comes from a slow clock."""
    began_at = records.pause.freeze_began_at if records.pause else None
    resumed_at = records.pauses.resumed_at if began_at is None else max(at, began_at)
    return replace(records, pauses=Pauses(resumed_at=resumed_at))


def _time_a_duration(records: Records, context: StepContext) -> Records:
    """Move its end onto this peer's clock. Its event has both ends by the asker's, which gives the duration."""
    if not (pause := records.pause) or pause.clock_of != ASKERS_CLOCK:
        return records
    events = (one for one in records.history.events if (one.event, one.until) == ("paused", round(pause.until, 3)))
    asked = next(events, None)
    until = context.now + asked.until - asked.at if asked else pause.until
    return records.with_pauses(current=replace(pause, until=until, clock_of=context.card.duty))


def _due(records: Records, ask: Facts, policy: Policy, now: float) -> Pause | None:
    """The pause that is in force at this time: the one that was asked for, or else the open window that ends last."""
    pause = records.pause
    asked_for = pause if pause and not pause.is_freeze else records.pauses.expired
    if asked_for and (not asked_for.until or now < asked_for.until or asked_for.clock_of == ASKERS_CLOCK):
        return asked_for
    windows = [
        window
        for window in (_latest_window(ask, freeze, now) for freeze in policy.freezes)
        if now < window.until and window.began_at > records.pauses.resumed_at
    ]
    if not windows:
        return None
    last, began_at = max(windows, key=lambda window: window.until), max(window.began_at for window in windows)
    if pause and pause.is_freeze and pause.until == last.until:
        return replace(pause, freeze_began_at=began_at)
    goes_on = pause and pause.is_freeze and last.began_at <= pause.until
    allow = pause.allow if pause and goes_on else ()
    return Pause(last.reason, allow, by=POLICY_PATH, until=last.until, freeze_began_at=began_at)


def _with_pause(records: Records, due: Pause | None) -> Records:
    """Put `due` in the place of the recorded pause. One that was asked for is kept, since the clock may be wrong."""
    if records.pause and not records.pause.is_freeze:
        records = records.with_pauses(expired=records.pause)
    return holds.paused(records, due) if due else records.with_pauses(current=None)


def _is_left_to_its_peer(records: Records, context: StepContext) -> bool:
    """Whether the recorded pause goes by the clock of another peer, which still has time to change it."""
    if not (pause := records.pause) or not pause.clock_of:
        return False
    timer: Timer = ("clock", pause.clock_of.holder, int(pause.until))
    return takeover.defers(context, pause.clock_of, timer, context.me.lease_s)


def _latest_window(ask: Facts, freeze: Freeze, now: float) -> _Window:
    """The window of this freeze that began last, which may be over."""

    def offset(at: float) -> int:
        return ask(UtcOffset(freeze.time_zone, int(at // _QUARTER_S))) or 0

    def in_utc(local: int) -> int:
        return local - offset(local - offset(now))

    local_now = int(now) + offset(now)
    began = local_now - (local_now - _FIRST_MONDAY_S - freeze.start_s) % freeze.period_s
    reason = freeze.reason or f"a freeze of {POLICY_PATH}"
    return _Window(in_utc(began), in_utc(began + freeze.length_s), reason)
