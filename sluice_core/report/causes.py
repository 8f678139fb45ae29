"""What readers are told of why a branch is held and of the way out, and of what a failed submission clashes with."""

from collections.abc import Mapping
from shlex import quote

from sluice_core.base.text import short, some
from sluice_core.model.history import OUTSIDE_ID_CHARS, BranchChange
from sluice_core.model.holds import Hold, HoldKind
from sluice_core.model.outcomes import Clash, ClashSearch
from sluice_core.model.records import Records
from sluice_core.model.reports import HoldReport, Report
from sluice_core.model.runs import Failure
from sluice_core.model.snapshots import FirstPolicy
from sluice_core.model.submissions import Submission
from sluice_core.report import tests
from sluice_core.undo import undoing

_MEND_THE_CHECK = "if the check itself is broken, submit a change of .sluice.toml alone, and sluicectl approve it"


_WAYS_OUT: Mapping[HoldKind, str] = {
    "red": f"submit a fix, which lands if it passes; {_MEND_THE_CHECK}; "
    "to test the tip again, sluicectl recheck {to}",
    "paused": "sluicectl resume {to}",
    "policy": "push a valid .sluice.toml straight to {branch} (sluicectl init writes one); "
    "a branch's first may instead be submitted, and then sluicectl approve lets it in",
    "no_host": "start or mend a peer that can run the check (sluicectl hosts shows what each can do); "
    + _MEND_THE_CHECK,
    "push_refused": "let sluiced push to {branch} and to its own refs; the push is tried again by itself",
    "rewound": "put the last landing back on {branch}, or sluicectl accept {to}",
    "records_lost": "sluicectl restore {to} on a peer's host, or sluicectl accept {to} to start empty",
}


def of_first_policy(records: Records, first: FirstPolicy) -> HoldReport | None:
    """The hold on a branch that awaits its first policy. There is none once that is approved."""
    if first.is_approved:
        return None
    reason = f"{records.branch} has no .sluice.toml yet"
    hint = "sluicectl init writes one; commit it, then sluicectl submit && sluicectl approve"
    if first.flaw:
        reason = f"{reason}; {first.brought_by} has one, but {first.flaw}"
        hint = (
            f"commit a .sluice.toml alone on {records.branch}, then submit and approve that; or push it straight there"
        )
    elif first.brought_by:
        reason, hint = f"{reason}, and {first.brought_by} brings one", f"sluicectl approve {first.brought_by}"
    return {"kind": "policy", "reason": reason, "hint": hint, "first_policy": True}


def of_hold(records: Records, hold: Hold) -> HoldReport:
    report: HoldReport = {"kind": hold.kind, "reason": hold.reason, "hint": _way_out_of(records, hold)}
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


def _change(change: BranchChange) -> Report:
    return {"commit": change.commit, "id": change.id or None, "subject": change.subject, "by": change.by}


def of_clash(submission: Submission) -> Report | None:
    match submission.clash:
        case ClashSearch(own_base=base, passes_there=True):
            return {"passes_on": base, "with": None, "searching": True}
        case Clash(own_base=base, cause=cause):
            return {"passes_on": base, "with": _change(cause) if cause else None, "searching": False}
    return None


def way_out(kind: HoldKind, branch: str) -> str:
    return _WAYS_OUT[kind].format(branch=branch, to=f"--to {quote(branch)}")


def _way_out_of(records: Records, hold: Hold) -> str:
    usual, to = way_out(hold.kind, records.branch), f"--to {quote(records.branch)}"
    if not (found := hold.breakage) or not found.culprit:
        return usual
    usual += "; once it is mended, add what the check reads to its paths" if found.unread else ""
    undo_is = {work.commit: undo.state for undo in records.submissions.values() for work in undo.undoes}
    at_fault = (found.culprit, *found.further)
    if stuck := [_name(change) for change in at_fault if undo_is.get(change.commit) in ("conflict", "empty")]:
        return f"an undo of {some(stuck)} does not apply, so mend that by hand and {usual}"
    if all(undo_is.get(change.commit) == "landed" for change in at_fault):
        return f"wait: that has been undone, and the tip is being tested again; if it still fails, {usual}"
    if not (left := [change for change in at_fault if undo_is.get(change.commit) not in ("queued", "landed")]):
        return f"an undo is waiting; if it is not enough, any further cause that is found is named here; or {usual}"
    undo = " && ".join(f"sluicectl undo {_name(change)}{_cascade(records, change)} {to}" for change in left)
    what = "that landing" if left[0].id else "that commit"
    return f"{undo} takes {'them' if len(left) > 1 else what} back; or {usual}"


def _name(change: BranchChange) -> str:
    return change.id or change.commit[:OUTSIDE_ID_CHARS]


def unexplained_audit(branch: str, check: str, failure: Failure) -> tuple[str, str]:
    """What to say of an audit that did not pass and holds nothing, and what to do."""
    tests = f" ({some([test.name for test in failure.tests])})" if failure.tests else ""
    message = (
        f"the audit of {check} does not pass on {branch}@{short(failure.base)}{tests}, and no landing is shown to be "
        "the cause, as when it fails before those landings too; so nothing is held, and nothing tests what its paths "
        "and shards leave out"
    )
    recheck = f"sluicectl recheck --to {quote(branch)}"
    hint = f"make {check} pass with no arguments, then {recheck}; or set audit = false for it"
    return message, hint


def _cascade(records: Records, change: BranchChange) -> str:
    """What has landed on top of it must go too."""
    landed = [one for one in records.submissions.values() if one.state == "landed"]
    return " --cascade" if undoing.dependents_of(records, landed, [change.id]) else ""
