"""Writing a version of the records, for a peer or a command."""

from collections.abc import Mapping

from sluice_core.base.names import records_name
from sluice_core.model import codec
from sluice_core.model.records import Records, empty
from sluice_core.queue import withholding
from sluiced.git.protocol import Refused, Remote, Won, Written
from sluiced.records.protocol import Change, Store, Stored


def write_records(
    remote: Remote, store: Store, over: Stored | None, records: Records, now: float, delete: Mapping[str, str] = {}
) -> tuple[Written, Records]:
    """How it went, and what was written. If the remote refuses the records, they are offered with less text."""
    name, version = records_name(records.branch), over.version if over else None
    carry = records.intent.commit if records.intent and remote.has(records.intent.commit) else None
    cuts = records.position.cut_in == records.seq
    first = store.write(name, version, Change(codec.encode(records), carry, delete, cuts))
    if not isinstance(first, Refused):
        return first, records
    before = codec.read(name, over.files) if over else None
    for lesser in withholding.alternatives(before if isinstance(before, Records) else empty(name), records, now):
        written = store.write(name, version, Change(codec.encode(lesser), carry, cuts=cuts))
        if not isinstance(written, Refused):
            return written, lesser if isinstance(written, Won) else records
    return first, records
