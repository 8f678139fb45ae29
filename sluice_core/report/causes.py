"""What readers are told of why a branch is held, and of what a failed submission clashes with."""

from sluice_core.model.history import BranchChange
from sluice_core.model.holds import Hold
from sluice_core.model.outcomes import Clash, ClashSearch
from sluice_core.model.records import Records
from sluice_core.model.reports import HoldReport, Report
from sluice_core.model.snapshots import FirstPolicy
from sluice_core.model.submissions import Submission
from sluice_core.report import tests
from sluice_core.report.ways_out import way_out_of


def of_first_policy(records: Records, first: FirstPolicy) -> HoldReport | None:
    """The hold on a branch that awaits the repository's first policy. There is none once that is approved."""
    if first.brought_by and records.submissions[first.brought_by].progress.approval:
        return None
    reason = f"{records.branch} has no .sluice.toml yet"
    hint = "sluicectl init writes one; commit it, then sluicectl submit && sluicectl approve"
    if first.brought_by:
        reason, hint = f"{reason}, and {first.brought_by} brings one", f"sluicectl approve {first.brought_by}"
    return {"kind": "policy", "reason": reason, "hint": hint, "first_policy": True}


def of_hold(records: Records, hold: Hold) -> HoldReport:
    report: HoldReport = {"kind": hold.kind, "reason": hold.reason, "hint": way_out_of(records, hold)}
    if hold.kind == "paused" and records.pause:
        return {**report, "by": records.pause.by or None, "until": records.pause.until or None}
    if not (found := hold.breakage):
        return report
    failure = found.failure
    return {
        **report,
        "check": failure.check,
        "host": failure.host,
        "run": failure.run,
        "log_tail": failure.log_tail,
        "failed_tests": tests.named(failure.tests),
        "commits": [_change(change) for change in found.suspects],
        "culprit": hold.culprit or None,
        "outside_paths": list(found.unread),
    }


def of_clash(submission: Submission) -> Report | None:
    match submission.clash:
        case ClashSearch(own_base=base, passes_there=True):
            return {"passes_on": base, "with": None, "searching": True}
        case Clash(own_base=base, cause=cause):
            return {"passes_on": base, "with": _change(cause) if cause else None, "searching": False}
    return None


def _change(change: BranchChange) -> Report:
    return {"commit": change.commit, "id": change.id or None, "subject": change.subject, "by": change.by}
