"""Reports made small for agents, who pay for every byte. Whatever was shortened says `"cut": true`.

A report keeps all its keys. Only where submissions are listed does each become a row with a few of them.
"""

import json
from collections.abc import Mapping, Sequence
from typing import Any

from sluice_core.model.reports import Report

MAX_BRIEF_BYTES = 1_950
MAX_BRIEF_FAILURE_BYTES = 3_900

_LEVELS = ((1_500, 20), (1_000, 10), (600, 5), (300, 3), (120, 2), (60, 1))  # Characters of a text, items of a list.
_ROW = ("id", "state", "subject", "submitter", "reason")
_OUTCOME = (*_ROW, "branch", "commit", "failed_checks", "conflict_paths", "hint")
_LOGS = ("log", "log_tail")
_PROSE = ("subject", "message", "reason")
_NEWEST_LAST = ("timeline", "events")


def submission(report: Mapping[str, Any]) -> Report:
    """The output of its first failure is given once, as its `log_tail`."""
    has_log = bool(report.get("log_tail"))
    failures = [{**failure, "log_tail": ""} if has_log else failure for failure in report.get("failures", ())]
    is_failure = bool(failures or report.get("held") or report.get("conflict_paths"))
    return fit({**report, "failures": failures} if failures else report, is_failure=is_failure)


def queue(report: Mapping[str, Any]) -> Report:
    branches = [
        {
            **branch,
            "submissions": _rows(branch["submissions"], (*_ROW, "position")),
            "recent": _rows(branch["recent"], _ROW[:-1]),
            "runs": _rows(branch["runs"], ("check", "host", "elapsed_s")),
            "trials": _rows(branch["trials"], ("state", "submissions")),
        }
        for branch in report["branches"]
    ]
    return fit({**report, "branches": branches}, is_failure=any(branch["held"] for branch in branches))


def outcomes(report: Mapping[str, Any], key: str) -> Report:
    """The first of those under `key` that fit. The rest count as `more`, so none is acknowledged unseen."""
    rows = _rows(report[key], _OUTCOME)
    shown = rows[: _LEVELS[0][1]]
    while len(shown) > 1 and _size({**report, key: shown}) > MAX_BRIEF_BYTES:
        shown.pop()
    return fit({**report, key: shown, "more": report["more"] + len(rows) - len(shown)}, is_failure=True)


def fit(report: Mapping[str, Any], *, is_failure: bool = False) -> Report:
    fitted = dict(report)
    for chars, items in _LEVELS:
        if _size(fitted) <= (MAX_BRIEF_FAILURE_BYTES if is_failure else MAX_BRIEF_BYTES):
            break
        fitted = {**_shortened("", report, chars, items), "cut": True}
    return fitted


def _shortened(key: str, value: Any, chars: int, items: int) -> Any:
    """Ids, hashes and hints stay whole, since they are to be used."""
    if isinstance(value, Mapping):
        return {name: _shortened(name, part, chars, items) for name, part in value.items()}
    if isinstance(value, list):
        if key != "branches":
            value = value[-items:] if key in _NEWEST_LAST else value[:items]
        return [_shortened(key, part, chars, items) for part in value]
    if isinstance(value, str) and len(value) > chars and key in (*_LOGS, *_PROSE):
        return value[-chars:] if key in _LOGS else value[: chars - 1] + "…"
    return value


def _rows(reports: Sequence[Mapping[str, Any]], keys: Sequence[str]) -> list[Report]:
    return [{key: report[key] for key in keys if key in report} for report in reports]


def _size(report: Mapping[str, Any]) -> int:
    return len(json.dumps(report))
