"""The figures of one branch. Those of submissions cover its latest outcomes, and those of checks all its runs."""

import math
from collections import Counter
from collections.abc import Sequence
from itertools import islice
from typing import Any

from sluice_core.base.limits import MAX_RECENT_SHOWN
from sluice_core.model.checks import CheckStats
from sluice_core.model.outcomes import Conflict
from sluice_core.model.records import Records
from sluice_core.model.submissions import Submission
from sluice_core.policy.model import REPAIR
from sluice_core.queue import lookup
from sluice_core.report import history
from sluice_core.report.advice import union_hint

MAX_LANDINGS_CHARTED = 100

MAX_STATS_OUTCOMES = 1_000
MAX_CONFLICTS_RANKED = 10


def stats(records: Records, since: float = 0.0) -> dict[str, Any]:
    """A figure that has nothing to rest on is None."""
    finished = (one for one in history.finished_since(records, since) if one.outcome.at >= since)
    latest = list(islice(finished, MAX_STATS_OUTCOMES))
    records = _counted_since(records, since, latest) if since else records
    states = Counter(submission.state for submission in latest)
    landed = [submission for submission in latest if submission.state == "landed" and submission.request.at]
    waits_s = sorted(map(_waited_s, landed))
    span_s = max(done.outcome.at for done in landed) - min(done.request.at for done in landed) if landed else 0.0
    checks = [
        _check(name, counters)
        for name, counters in sorted(records.checks.stats.items())
        if counters.runs > 0 and not name.startswith(REPAIR)
    ]
    runs = sum(check["runs"] for check in checks)
    seconds = sum(check["total_s"] for check in checks) + records.counters.cut_short_s
    slowest = sorted(checks, key=lambda check: -check["typical_s"])
    flakiest = sorted(checks, key=lambda check: (-check["flakes"], -check["flake_rate"]))
    return {
        "name": records.branch,
        "waiting": len(lookup.waiting(records)),
        "landed": records.counters.landed,
        "outcomes": dict(states.most_common()),
        "time_to_land": {
            "median_s": _percentile(waits_s, 0.5),
            "p90_s": _percentile(waits_s, 0.9),
            "max_s": _percentile(waits_s, 1.0),
        },
        "landings": [_point(submission) for submission in reversed(landed[:MAX_LANDINGS_CHARTED])],
        "landed_per_hour": _ratio(len(landed) * 3600, span_s),
        "failure_rate": _ratio(states["failed"], states["failed"] + states["landed"] + states["undone"]),
        "runs": runs,
        "runs_per_landing": _ratio(runs, records.counters.landed),
        "run_minutes_per_landing": _ratio(seconds / 60, records.counters.landed),
        "checks": slowest,
        "conflicts": _conflicts(latest),
        "mended": sum(bool(one.mending.changes) for one in latest),
        "repairs": _repairs(records, latest),
        "slowest": [check["name"] for check in slowest[:MAX_RECENT_SHOWN]],
        "flakiest": [check["name"] for check in flakiest[:MAX_RECENT_SHOWN] if check["flakes"]],
    }


def _counted_since(records: Records, since: float, latest: Sequence[Submission]) -> Records:
    """With the counters that it would have, had they begun then."""
    runs = [event for event in history.recorded_since(records, since) if event.event == "run"]
    seconds = {run.run: max(run.until - run.at, 0.0) for run in runs}
    judged = [run for run in runs if run.kind in ("passed", "failed")]
    by_check = {}
    for check in {run.check for run in judged}:
        its = [run for run in judged if run.check == check]
        total_s = round(sum(seconds[run.run] for run in its), 3)
        failures, flakes = sum(run.kind == "failed" for run in its), sum(run.flaked for run in its)
        by_check[check] = CheckStats(
            runs=len(its), failures=failures, flakes=flakes, total_s=total_s, typical_s=round(total_s / len(its), 3)
        )
    cut_short_s = sum(seconds.values()) - sum(counters.total_s for counters in by_check.values())
    landed = sum(submission.state == "landed" for submission in latest)
    return records.with_checks(stats=by_check).with_counters(cut_short_s=max(cut_short_s, 0.0), landed=landed)


def _conflicts(latest: Sequence[Submission]) -> list[dict[str, Any]]:
    conflicts = [one.stage for one in latest if isinstance(one.stage, Conflict)]
    counts = Counter(path for conflict in conflicts for path in conflict.paths)
    added = Counter(path for conflict in conflicts for path in conflict.union_paths)
    return [
        {"path": path, "count": count, "hint": union_hint(path) if 2 * added[path] >= count else None}
        for path, count in counts.most_common(MAX_CONFLICTS_RANKED)
    ]


def _repairs(records: Records, latest: Sequence[Submission]) -> list[dict[str, Any]]:
    """A finished submission keeps its repairs only if it landed with them."""
    mended = Counter(name for one in latest for name in {step.name for step in one.mending.changes})
    failed = Counter(failure.name for one in latest for failure in one.mending.failures)
    ran = {name.removeprefix(REPAIR): its for name, its in records.checks.stats.items() if name.startswith(REPAIR)}
    return [
        {
            "name": name,
            "mended": mended[name],
            "failed": failed[name],
            "runs": counters.runs,
            "typical_s": counters.typical_s,
            "total_s": counters.total_s,
        }
        for name in sorted({*mended, *failed, *ran}, key=lambda name: (-mended[name], name))
        for counters in [ran.get(name, CheckStats())]
    ]


def _check(name: str, counters: CheckStats) -> dict[str, Any]:
    return {
        "name": name,
        "runs": counters.runs,
        "failures": counters.failures,
        "flakes": counters.flakes,
        "flake_rate": _ratio(counters.flakes, counters.runs),
        "typical_s": counters.typical_s,
        "total_s": counters.total_s,
    }


def _percentile(ordered: Sequence[float], share: float) -> float | None:
    return round(ordered[math.ceil(share * len(ordered)) - 1], 3) if ordered else None


def _ratio(part: float, whole: float) -> float | None:
    return round(part / whole, 4) if whole > 0 else None


def _waited_s(landed: Submission) -> float:
    return max(0.0, landed.outcome.at - landed.request.at)


def _point(landed: Submission) -> dict[str, Any]:
    return {"id": landed.id, "finished_at": landed.outcome.at, "waited_s": round(_waited_s(landed), 3)}
