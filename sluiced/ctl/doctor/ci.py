"""Whether the CI reports what the policy names. One trial of the tip is really pushed, and deleted again."""

import secrets
import time
from collections.abc import Iterator, Sequence
from contextlib import suppress

from sluice_core.base.names import CI_BRANCHES
from sluice_core.base.text import some
from sluice_core.base.units import format_duration
from sluice_core.checks import ci_verdict
from sluice_core.model.facts import CiCommit
from sluice_core.model.forge import CiReport
from sluice_core.policy.model import Check, Policy
from sluiced.ctl.doctor.finding import Finding
from sluiced.forges.protocol import Ci, ForgeError
from sluiced.git.protocol import Won
from sluiced.git.remote import GitRemote

MAX_DOCTOR_WAIT_S = 60

_BRANCH = f"{CI_BRANCHES}doctor"  # One name, so that a doctor that was killed leaves at most one branch.
_POLL_S = 1.0


def examine_ci(remote: GitRemote, ci: Ci, branch: str, tip: str, policy: Policy) -> Iterator[Finding]:
    checks, ref = [check for check in policy.checks if check.statuses], f"refs/heads/{_BRANCH}"
    commit = str(remote.answer(CiCommit(remote.objects.commit(tip).tree, tip, secrets.token_hex(4))))
    if ref in remote.refs:
        remote.delete({ref: remote.refs[ref]})
    if not isinstance(written := remote.swap(ref, None, commit), Won):
        message = f"{_BRANCH} cannot be pushed: {getattr(written, 'words', 'another doctor is using it')}"
        yield Finding("ci", "fail", message, f"let the peers create and delete branches under {CI_BRANCHES}")
        return
    try:
        report, waited_s = _wait(ci, commit, checks)
    finally:
        with suppress(ForgeError):
            ci.cancel(commit)
        deleted = remote.delete({ref: commit})
    for check in checks:
        yield _finding(check, branch, report, waited_s)
    if not isinstance(deleted, Won):
        hint = f"let the peers delete branches under {CI_BRANCHES}, and git push origin --delete {_BRANCH}"
        yield Finding("ci", "fail", f"{_BRANCH} could not be deleted", hint)


def _wait(ci: Ci, commit: str, checks: Sequence[Check]) -> tuple[CiReport, float]:
    """Until every named status has been seen, in any state."""
    began, most_s = time.monotonic(), min(MAX_DOCTOR_WAIT_S, max(check.start_timeout_s for check in checks))
    while True:
        report, waited_s = ci.report(commit), time.monotonic() - began
        if waited_s >= most_s or all(all(ci_verdict.named(check, report).values()) for check in checks):
            return report, min(waited_s, most_s)
        time.sleep(_POLL_S)


def _finding(check: Check, branch: str, report: CiReport, waited_s: float) -> Finding:
    by_pattern, where = ci_verdict.named(check, report), f"for {check.name}, on a trial of {branch}"
    if missing := [pattern for pattern, found in by_pattern.items() if not found]:
        seen = sorted({f"{one.name} (from {one.reporter})" for one in report.statuses})
        message = f"{where}, these never came within {format_duration(round(waited_s))}: {', '.join(missing)}"
        if not seen:
            hint = f"have the CI run on pushes to {CI_BRANCHES}**, with no filter of paths"
            return Finding("ci", "fail", message, hint)
        hint = f"mend statuses or reported_by in the policy; the CI reported {', '.join(seen[:20])}"
        # A job that needs another may not be reported until that has ended.
        if report.is_busy and not any(one.state == "waiting" for one in report.statuses):
            return Finding("ci", "warn", f"{message}; the CI is still at work", hint)
        return Finding("ci", "fail", message, hint)
    statuses = [one for found in by_pattern.values() for one in found]
    if bad := [f"{one.name} ({one.state})" for one in statuses if one.state in ("failed", "skipped", "cancelled")]:
        return Finding("ci", "fail", f"{where}, these did not pass: {some(bad)}", "mend the workflow, or the policy")
    return Finding("ci", "ok", f"{where}, every named status came")
