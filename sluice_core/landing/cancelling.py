"""Counting cancelled landings, and pausing the branch when they keep coming.

Each one leaves an empty commit on the branch. Its submissions then wait again, and whatever cancelled the landing may
cancel the next. So whatever the cause, a few in a row pause the branch until someone resumes it.
"""

from sluice_core.base.limits import MAX_REASON_CHARS
from sluice_core.base.text import one_line
from sluice_core.model.holds import Pause
from sluice_core.model.intents import Intent
from sluice_core.model.records import Records
from sluice_core.queue import holds

MAX_CANCELLED_IN_A_ROW = 3


def note_dropped(records: Records, intent: Intent) -> Records:
    """The intent has ended without landing. A withdrawal does not count, since it takes its own cause away."""
    if not intent.cancelled or intent.withdrawn:
        return records
    if (count := records.position.cancelled_in_a_row + 1) < MAX_CANCELLED_IN_A_ROW:
        return records.with_position(cancelled_in_a_row=count)
    cause = intent.cancelled.why or intent.refusal
    reason = f"{count} landings in a row were cancelled" + (f"; the last: {cause}" if cause else "")
    return holds.paused(
        records.with_position(cancelled_in_a_row=0), Pause(one_line(reason, MAX_REASON_CHARS), by="sluice")
    )
