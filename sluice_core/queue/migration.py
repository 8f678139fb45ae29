"""Moving the records to another profile. The old copy is fenced first: with `moved_to` set, nobody writes to it."""

from msgspec.structs import replace

from sluice_core.base.refusal import Refusal
from sluice_core.model.records import Records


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
