"""What the `admit` and `notify` commands are told."""

from collections.abc import Mapping

from sluice_core.model.cards import Card
from sluice_core.model.records import Callback, Records
from sluice_core.model.reports import Report
from sluice_core.queue import lookup
from sluice_core.report.status import BranchSnapshot, Reporter, Snapshot


def payload(records: Records, callback: Callback, cards: Mapping[str, Card], now: float) -> Report:
    """A submission as `sluicectl status ID` prints it, or a hold, with the `event` that says which."""
    if callback.event.startswith("lifted"):
        return {"event": "lifted", "branch": records.branch, "kind": callback.event.partition(" ")[2]}
    if callback.hold:
        return {
            "event": "held",
            "branch": records.branch,
            "held": {"kind": callback.hold.kind, "reason": callback.hold.reason},
        }
    event = "admit" if callback.kind == "admit" else callback.event or "outcome"
    state = callback.event or callback.state
    submission = lookup.find(records, callback.submission)
    if submission is None:
        return {"event": event, "branch": records.branch, "id": callback.submission, "state": state}
    queue = BranchSnapshot(records=records, tip=records.tip)
    snapshot = Snapshot(queues={records.branch: queue}, tips={}, cards=cards, now=now)
    return {**Reporter(snapshot, queue, "origin").submission(submission), "event": event, "state": state}
