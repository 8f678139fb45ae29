"""The policy's `[[freeze]]` tables: windows, each day or each week, in which nothing lands."""

import re

from msgspec import Struct

from sluice_core.policy.table import NameRule, Table, quoted

MAX_FREEZES = 32

DAY_S = 86_400
_DAYS = ("monday", "tuesday", "wednesday", "thursday", "friday", "saturday", "sunday")
_MOMENT = re.compile(r"(?:([a-z]{3,9}),?\s+)?([01]?[0-9]|2[0-3]|24(?=:00)):([0-5][0-9])")
_ZONE = NameRule(r"[A-Za-z][\w+-]*(/[\w+-]+)*", 'the name of a time zone, as in "Europe/Berlin" or "UTC"')


class Freeze(Struct, frozen=True, kw_only=True):
    start_s: int  # Into its period, which begins at midnight on a Monday.
    length_s: int
    period_s: int
    time_zone: str
    reason: str = ""


def read_freezes(top: Table) -> tuple[Freeze, ...]:
    value = top.raw("freeze") or []
    entries = value if isinstance(value, list) else [value]
    tables = [entry for entry in entries if isinstance(entry, dict)]
    if len(entries) > MAX_FREEZES or tables != entries:
        raise top.fault("freeze", f"must be at most {MAX_FREEZES} tables, each written [[freeze]]")
    return tuple(_freeze(Table(entry, f"freeze[{number}]")) for number, entry in enumerate(tables, 1))


def _freeze(table: Table) -> Freeze:
    table = table.only(("from", "until", "time_zone", "reason"))
    for key, example in (("from", "fri 17:00"), ("until", "mon 08:00"), ("time_zone", "Europe/Berlin")):
        if key not in table:
            raise table.fault(key, f'is missing; add a line such as {key} = "{example}"')
    moments = (table.convert(key, table.line(key) or "", _moment) for key in ("from", "until"))
    (start_s, period_s), (end_s, other_s) = moments
    if period_s != other_s:
        raise table.fault("until", "must name a day if `from` does, and only then")
    if not (length_s := (end_s - start_s) % period_s):
        raise table.fault("until", "is the same as `from`; to stop for good, use sluicectl pause")
    zone, reason = table.line("time_zone", _ZONE) or "", table.line("reason") or ""
    return Freeze(start_s=start_s, length_s=length_s, period_s=period_s, time_zone=zone, reason=reason[:200])


def _moment(text: str) -> tuple[int, int]:
    """The seconds into its period, and the period."""
    found = _MOMENT.fullmatch(text.lower())
    days = [number for number, day in enumerate(_DAYS) if found and day.startswith(found[1] or "-")]
    if not found or (found[1] and not days):
        raise ValueError(f'{quoted(text)} is not a time; write one like "22:00", or "fri 17:00"')
    seconds = 3600 * int(found[2]) + 60 * int(found[3])
    return (days[0] * DAY_S + seconds, 7 * DAY_S) if days else (seconds, DAY_S)
