"""Pauses that go by the clock: `pause --until`, and the policy's windows, which are called freezes.

Which pause is due follows from the policy, the last `pause` or `resume`, and the time. Peers work that out anew in
every step, and `Records.pause` only says what they found. So whatever a wrong clock did is put right once it is mended.

- A peer begins a pause as soon as its own clock calls for one.
- It ends one that another peer's clock began only after a lease, so two that disagree do not write without rest.
- `resume` lifts the windows that have begun. One that begins later holds, even inside a window that was lifted.
- A reader's clock only fills in what no peer has said.
"""

from msgspec.structs import replace

from sluice_core.model.context import StepContext
from sluice_core.model.facts import Facts, UtcOffset
from sluice_core.model.records import Pause, Records
from sluice_core.policy.freeze import DAY_S, Freeze
from sluice_core.policy.model import POLICY_PATH, Policy
from sluice_core.queue import holds, hosts, lookup

_MINUTE_S = 60
_QUARTER_S = 900
_FIRST_MONDAY_S = 4 * DAY_S  # Since 1970.


def follow_the_clock(records: Records, context: StepContext, policy: Policy) -> Records:
    """Begin or end a pause by this peer's clock. One begins only once something waits, so an idle queue is quiet."""
    now = context.now
    records = replace(records, resumed_at=min(records.resumed_at, now))  # A later time came from a wrong clock.
    if not records.pause and not lookup.waiting(records):
        return records
    due = _due(records, context.ask, policy, now)
    if policy.freezes or (due and due.until):
        # A window may begin at any whole minute. Looking each minute also notices a clock that has been set.
        look_at = min((now // _MINUTE_S + 1) * _MINUTE_S, due.until if due and due.until else now + _MINUTE_S)
        context.followup.timers["clock", int(look_at)] = look_at - now
    if due == records.pause or _defers_to_another_peer(records, context):
        return records
    return _with_pause(records, due and replace(due, clock_of=context.me.card.host))


def as_shown(records: Records, ask: Facts, policy: Policy, now: float, *, has_peers: bool) -> Records:
    """The records with the pause that a reader should see. What a running peer has recorded is left for it to end."""
    if records.pause and has_peers:
        return records
    due = _due(records, ask, policy, now)
    return records if due == records.pause else _with_pause(records, due)


def resumed(records: Records, at: float) -> Records:
    """Lift the pause. A freeze that a peer has recorded is lifted even if `at` comes from a slow clock."""
    if records.pause and records.pause.is_freeze:
        records = replace(records, resumed_at=max(at, records.pause.began_at))
    return replace(records, pause=None, expired_pause=None)


def _due(records: Records, ask: Facts, policy: Policy, now: float) -> Pause | None:
    """The pause that is in force at this time: the one that was asked for, or else the open window that ends last."""
    pause = records.pause
    asked_for = pause if pause and not pause.is_freeze else records.expired_pause
    if asked_for and (not asked_for.until or now < asked_for.until):
        return asked_for
    windows = [
        window
        for window in (_latest_window(ask, freeze, now) for freeze in policy.freezes)
        if now < window.until and window.began_at > records.resumed_at and window.until != records.thawed_until
    ]
    if not windows:
        return None
    last, began_at = max(windows, key=lambda window: window.until), max(window.began_at for window in windows)
    if pause and pause.is_freeze and pause.until == last.until:
        return replace(pause, began_at=began_at)
    goes_on = pause and pause.is_freeze and last.began_at <= pause.until
    return replace(last, began_at=began_at, allow=pause.allow if pause and goes_on else ())


def _with_pause(records: Records, due: Pause | None) -> Records:
    """Put `due` in the place of the recorded pause. One that was asked for is kept, since the clock may be wrong."""
    if records.pause and not records.pause.is_freeze:
        records = replace(records, expired_pause=records.pause)
    return holds.paused(records, due) if due else replace(records, pause=None)


def _defers_to_another_peer(records: Records, context: StepContext) -> bool:
    """Whether the recorded pause goes by the clock of another running peer, which still has time to change it."""
    others = {card.host for card in hosts.present(records, context.cards)} - {context.me.card.host}
    if not records.pause or records.pause.clock_of not in others:
        return False
    is_waiting = not context.waited(("clock", records.pause.clock_of, int(records.pause.until)), context.me.lease_s)
    context.followup.pending |= is_waiting
    return is_waiting


def _latest_window(ask: Facts, freeze: Freeze, now: float) -> Pause:
    """The window of this freeze that began last, which may be over."""

    def offset(at: float) -> int:
        return ask(UtcOffset(freeze.time_zone, int(at // _QUARTER_S))) or 0

    def in_utc(local: int) -> int:
        return local - offset(local - offset(now))

    local_now = int(now) + offset(now)
    began = local_now - (local_now - _FIRST_MONDAY_S - freeze.start_s) % freeze.period_s
    reason = freeze.reason or f"a freeze of {POLICY_PATH}"
    return Pause(reason, by=POLICY_PATH, until=in_utc(began + freeze.length_s), is_freeze=True, began_at=in_utc(began))
