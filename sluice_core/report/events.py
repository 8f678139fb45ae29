"""What the `admit` and `notify` commands are told."""

from collections.abc import Mapping

from sluice_core.model.records import Callback, Card, Records
from sluice_core.queue import lookup
from sluice_core.report.status import BranchSnapshot, Report, Reporter, Snapshot


def payload(records: Records, chore: Callback, cards: Mapping[str, Card], now: float) -> Report:
    """A submission as `sluicectl status ID` prints it, or a hold, with the `event` that says which."""
    if chore.hold:
        return {
            "event": "held",
            "branch": records.branch,
            "held": {"kind": chore.hold.kind, "reason": chore.hold.reason},
        }
    event = "admit" if chore.kind == "admit" else "outcome"
    submission = lookup.find(records, chore.submission)
    if submission is None:
        return {"event": event, "branch": records.branch, "id": chore.submission, "state": chore.state}
    queue = BranchSnapshot(records=records, tip=records.tip)
    snapshot = Snapshot(queues={records.branch: queue}, tips={}, cards=cards, now=now)
    return {**Reporter(snapshot, queue, "origin").submission(submission), "event": event, "state": chore.state}
