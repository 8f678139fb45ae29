"""What the statuses on a trial's commit say of a check that the forge's CI runs.

One failure of a named status is a failure. A pass needs every named status. All else that is final is no result.
"""

import re
from collections.abc import Sequence

from msgspec import Struct

from sluice_core.base.text import some
from sluice_core.base.units import format_duration
from sluice_core.checks import statuses
from sluice_core.model.forge import CiReport, Status
from sluice_core.model.runs import Verdict
from sluice_core.policy.model import Check

# A CI that does not say when it is done may add jobs, so a glob passes only after this long with no news.
MIN_QUIET_S = 10

_GLOB = re.compile(r"[*?[{]")
_UNFINISHED = ("waiting", "pending")


class Ages(Struct, frozen=True, kw_only=True):
    """In seconds, on the clock of the peer that watches."""

    watched_s: float
    running_s: float  # For how long the oldest job that is `under_way` has been so.
    quiet_s: float  # Since the statuses last changed.
    idle_s: float  # Since any run that this peer watches had a job under way, or news.


class CiVerdict(Struct, frozen=True):
    verdict: Verdict
    reason: str = ""
    status: Status | None = None  # The one that decided it.


def counted(check: Check, report: CiReport) -> list[Status]:
    """The newest report of each name, among those whose reporter counts. An App may be named without its `[bot]`."""
    accounts = {*check.reported_by, *(f"{name}[bot]" for name in check.reported_by)}
    return statuses.newest(one for one in report.statuses if not accounts or one.reporter.casefold() in accounts)


def named(check: Check, report: CiReport) -> dict[str, list[Status]]:
    found = counted(check, report)
    return {pattern: statuses.named(found, pattern) for pattern in check.statuses}


def under_way(check: Check, report: CiReport) -> set[tuple[str, str]]:
    """The named jobs that run now. Each has the check's whole timeout, however long it waited for a runner."""
    found = (one for matches in named(check, report).values() for one in matches)
    return {(one.name, one.series) for one in found if one.state == "pending"}


def judge(check: Check, report: CiReport, ages: Ages) -> CiVerdict | None:
    """None while it is too early to say."""
    by_pattern = named(check, report)
    found = list(dict.fromkeys(one for matches in by_pattern.values() for one in matches))
    if failed := [one for one in found if one.state == "failed"]:
        return CiVerdict("failed", f"{_names(failed)} failed", failed[0])
    if running := [one for one in found if one.state == "pending"]:
        why = f"{_names(running)} timed out after {format_duration(check.timeout_s)}"
        return CiVerdict("failed", why, running[0]) if ages.running_s > check.timeout_s else None
    waiting = [one for one in found if one.state == "waiting"]
    if not waiting and (void := [one for one in found if one.state != "passed"]):
        return CiVerdict("unjudged", f"{void[0].name} was {void[0].state}", void[0])
    missing = [pattern for pattern, matches in by_pattern.items() if not matches]
    if not (waiting or missing or _may_grow(check, report, by_pattern, ages)):
        return CiVerdict("passed")
    if not _has_stalled(check, report, found, ages):
        return None
    if missing:
        return CiVerdict("unjudged", _why_missing(check, report, missing))
    if waiting:
        return CiVerdict("unjudged", f"no runner started {_names(waiting)}", waiting[0])
    is_quiet = ages.quiet_s >= MIN_QUIET_S
    return CiVerdict("unjudged", "the CI never finished, so more jobs could have come") if is_quiet else None


def _may_grow(check: Check, report: CiReport, by_pattern: dict[str, list[Status]], ages: Ages) -> bool:
    """Whether more jobs may appear that match one of the globs."""
    globbed = [
        one
        for pattern, matches in by_pattern.items()
        if _GLOB.search(pattern) and all(one.name != pattern for one in matches)
        for one in matches
    ]
    if not (reporters := {one.reporter for one in globbed}):
        return False
    if report.is_busy or any(one.state in _UNFINISHED and one.reporter in reporters for one in counted(check, report)):
        return True
    return (not report.done or reporters != {report.done}) and ages.quiet_s < MIN_QUIET_S


def _has_stalled(check: Check, report: CiReport, found: Sequence[Status], ages: Ages) -> bool:
    """The wait for a start is not counted while the job may be waiting for another, of this run or of one ahead."""
    reporters = {one.reporter for one in found}
    reports = counted(check, report)
    is_active = any(one.state == "pending" and reporters <= {one.reporter} for one in reports)
    quiet_s = min(ages.quiet_s, ages.idle_s) if any(one.state == "waiting" for one in reports) else ages.quiet_s
    is_endless = ages.watched_s > (check.concurrency + 1) * (check.start_timeout_s + check.timeout_s)
    return is_endless or quiet_s > check.start_timeout_s + (check.timeout_s if is_active else 0)


def _why_missing(check: Check, report: CiReport, missing: Sequence[str]) -> str:
    words = f"{some(missing)} was not reported within {format_duration(check.start_timeout_s)}"
    if others := [one for pattern in missing for one in statuses.named(report.statuses, pattern)]:
        return f"{words} by one in reported_by, but by {some(sorted({one.reporter for one in others}))}"
    if report.statuses:
        return f"{words}; the CI reported {_names(report.statuses)}"
    return f"{words}; the CI must run on pushes to sluice-ci/**"


def _names(found: Sequence[Status]) -> str:
    return some(sorted({one.name for one in found}))
