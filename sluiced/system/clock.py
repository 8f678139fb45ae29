"""Times as people type and read them, and the time zones."""

import time
from datetime import datetime, timedelta
from datetime import time as time_of_day

from sluice_core.base.text import one_line
from sluice_core.base.units import parse_duration


def utc_offset(zone: str, quarter: int) -> int | None:
    from zoneinfo import ZoneInfo

    try:
        return int((datetime.fromtimestamp(quarter * 900, ZoneInfo(zone)).utcoffset() or timedelta()).total_seconds())
    except (KeyError, ValueError, OSError):
        return None


def parse_moment(text: str, *, is_ahead: bool) -> float:
    """A Unix time, from a duration (`12h`), a time of day (`17:00`) or a date. Raises ValueError."""
    typed, sign = one_line(text, 64), 1 if is_ahead else -1
    try:
        if ":" in typed[:3]:
            moment = datetime.combine(datetime.now(), time_of_day.fromisoformat(typed.zfill(5)))
            is_wrong_day = (moment.timestamp() - time.time()) * sign < 0
            return (moment + timedelta(days=sign if is_wrong_day else 0)).timestamp()
        if typed[4:5] == "-":
            return datetime.fromisoformat(typed).timestamp()
        return time.time() + sign * parse_duration(typed)
    except (ValueError, OverflowError):
        raise ValueError(f'"{typed}" is not a time; write one like 12h, 17:00 or 2030-01-31T17:00') from None


def local(at: float, form: str = "%Y-%m-%d %H:%M:%S") -> str:
    """Whoever can write the records chooses the number."""
    return time.strftime(form, time.localtime(at if 0 <= at < 2**37 else 0))
