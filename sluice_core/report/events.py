"""What the `admit` and `notify` commands are told."""

from collections.abc import Mapping

from sluice_core.model.callbacks import Admit, HoldNotice, Notice
from sluice_core.model.cards import Card
from sluice_core.model.records import Records
from sluice_core.model.reports import Report
from sluice_core.queue import lookup
from sluice_core.report.status import Reporter


def payload(records: Records, call: Admit | Notice, cards: Mapping[str, Card], now: float) -> Report:
    """A submission as `sluicectl status ID` prints it, or a hold, with the `event` that says which."""
    if isinstance(call, HoldNotice):
        about = {"held": {"kind": call.kind, "reason": call.reason}} if call.event == "held" else {"kind": call.kind}
        return {"event": call.event, "branch": records.branch, **about}
    report: Report = {"branch": records.branch, "id": call.submission}
    if submission := lookup.find(records, call.submission):
        report.update(Reporter.of_records(records, cards, now, None).submission(submission))
    if isinstance(call, Admit):
        return report | {"event": "admit", "state": "queued", "landing": call.is_for_landing}
    return report | {"event": call.event, "state": call.state}
