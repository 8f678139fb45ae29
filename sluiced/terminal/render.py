"""How a submission reads, and the pieces that every command's text is made of."""

import unicodedata
from collections.abc import Iterable, Iterator, Mapping, Sequence
from typing import Any

from sluice_core.base.text import one_line, short, some
from sluice_core.base.units import format_duration
from sluice_core.model.reports import (
    FailedTestReport,
    FailureReport,
    HoldReport,
    OtherSubmission,
    Report,
    RunReport,
    SubmissionReport,
    held_line,
    lost_line,
)
from sluiced.terminal.output import Line, Span, hint_line

_STYLES = {
    "queued": "blue",
    "testing": "yellow",
    "landing": "cyan",
    "landed": "green",
    "clean": "green",
    "failed": "red",
    "conflict": "magenta",
    "refused": "red",
    "passed": "green",
    "held": "red",
    "paused": "yellow",
    "direct_push": "yellow",
}
_NAMED_MEMBERS = 3
_HOLD_LOG_LINES = 12


def state(name: str) -> Span:
    return name, _STYLES.get(name, "dim")


def age(seconds: float) -> str:
    return format_duration(int(seconds))


def span(seconds: float) -> str:
    return f"{seconds:.1f}s" if seconds < 10 else age(seconds)


def count(number: int, noun: str) -> str:
    return f"{number} {noun}{'' if number == 1 else 's'}"


def combination(branch: str, base: str, members: Sequence[str]) -> str:
    """Such as `main@1a2b3c4 + k3x9m2qa`. A long one keeps its ends, which tell it from its neighbours."""
    if len(members) > _NAMED_MEMBERS:
        members = [members[0], f"{len(members) - 2} more", members[-1]]
    return " + ".join([f"{branch}@{short(base)}", *members])


def columns(text: str) -> int:
    """How wide a terminal shows it."""
    visible = (char for char in text if unicodedata.category(char) not in ("Mn", "Me", "Cf"))
    return sum(2 if unicodedata.east_asian_width(char) in ("W", "F") else 1 for char in visible)


def clipped(text: str, width: int) -> str:
    """On one line, and at most that many columns wide."""
    line = one_line(text, width)
    while columns(line) > width:
        line = line.removesuffix("…")[:-1] + "…"
    return line


def table(rows: Iterable[Line], indent: str = "  ") -> list[Line]:
    """Rows with their columns lined up. A column that is empty throughout is left out."""
    cells = [[(cell, "") if isinstance(cell, str) else cell for cell in row] for row in rows]
    widths = [max(columns(text) for text, _ in column) for column in zip(*cells, strict=True)]
    lines: list[Line] = []
    for row in cells:
        line: list[Span] = [indent]
        for (text, style), width in zip(row, widths, strict=True):
            if width:
                line += [(text, style), " " * (width - columns(text) + 2)]
        lines.append(line)
    return lines


def runs(branch: str, reports: Sequence[RunReport]) -> list[Line]:
    return table(
        [
            (run_name(run), "yellow"),
            f"{shard['files']} of {shard['of']} files" if (shard := run["shard"]) else "",
            f"on the CI, as {branch_name}" if (branch_name := run["ci_branch"]) else f"on {run['host']}",
            age(run["elapsed_s"]),
            (combination(branch, run["base"], run["submissions"]), "dim"),
        ]
        for run in reports
    )


def run_name(run: RunReport) -> str:
    return f"audit of {run['check']}" if run["purpose"] == "audit" else run["check"]


def outcome(report: SubmissionReport) -> str:
    """One sentence on where a submission stands."""
    if report["state"] == "landed" and report["commit"]:
        _, joint, remarks = report["reason"].partition("; ")
        return f"on {report['branch']} as {short(report['commit'])} after {age(report['waited_s'])}{joint}{remarks}"
    return "" if report["reason"] == report["state"] else report["reason"]


def repaired_by(report: Mapping[str, Any]) -> str:
    names = dict.fromkeys(one["name"] for one in report.get("repairs", ()))
    return f", repaired by {', '.join(names)}" if names else ""


def _repairs(report: SubmissionReport) -> Iterator[Line]:
    """A rejection's reason has told of those that did not help."""
    for one in report.get("repairs", ()):
        about = f"  (on {one['on']}, {short(one['commit'])})"
        yield ["  ", ("repaired by ", "green"), (one["name"], "bold"), f": {some(one['paths'])}", (about, "dim")]
    for failed in report.get("failed_repairs", ()):
        if failed["reason"] not in report["reason"]:
            yield ["  ", (f"the repair {failed['name']} did not help: ", "yellow"), failed["reason"]]
    if report.get("no_repair"):
        yield [("  it was sent with --no-repair", "dim")]


def estimate(report: SubmissionReport, lead: str = "") -> str:
    seconds = report["estimate_s"]
    if report["overdue"]:
        return f"{lead}overdue"
    return "" if seconds is None else f"{lead}about {age(max(1, seconds))} to go"


def conflict(others: Sequence[OtherSubmission], paths: Sequence[str]) -> Iterator[Line]:
    for other in others:
        about = ", ".join(filter(None, (other["submitter"], other["state"])))
        yield ["  conflicts with: ", (other["id"], "bold"), " ", other["subject"], (f"  ({about})", "dim")]
    for path in paths:
        yield ["  conflict in: ", one_line(path, len(path))]


def hold(held: HoldReport) -> Line:
    kind, colon, reason = held_line(held).partition(": ")
    return ["  ", (kind + colon, "red"), reason, _pause_terms(held)]


def _pause_terms(held: HoldReport) -> str:
    terms = [f"by {by}"] if (by := held.get("by")) else []
    if until := held.get("until"):
        from sluiced.system.clock import local

        terms.append(f"until {local(until)}")
    if allowed := held.get("allow"):
        terms.append(f"allowing {' '.join(allowed)}")
    return f" ({', '.join(terms)})" if terms else ""


def breakage(held: HoldReport) -> Iterator[Line]:
    """What is known of a red tip."""
    yield from _tests("failed", "red", held.get("failed_tests", ()))
    for line in held.get("log_tail", "").splitlines()[-_HOLD_LOG_LINES:]:
        yield [("  | ", "dim"), line]
    for one in held.get("commits", ()):
        how = "landed with no plain run: " if one["id"] else "pushed past the queue: "
        what = ("broke it: ", "red") if one["commit"] == held.get("culprit") else (how, "dim")
        yield ["  ", what, (short(one["commit"]), "bold"), " ", one["subject"], (f"  ({one['by']})", "dim")]


def timeline(entries: Sequence[Report]) -> list[Line]:
    from sluiced.system.clock import local

    def what(entry: Report) -> Line:
        if entry["kind"] == "wait":
            return ["", entry["cause"]]
        words = f"{entry['check']} on {entry['host']}"
        words += f", {count(entry['files'], 'file')}" if entry["files"] else ""
        words += f", with {count(entry['members'] - 1, 'other')}" if entry["members"] > 1 else ""
        words += f", on its own base, {short(base)}" if (base := entry["own_base"]) else ""
        return [state("flaked" if entry["flaky"] else entry["verdict"]), words]

    return table([[(local(one["at"], "%H:%M:%S"), "dim"), span(one["duration_s"]), *what(one)] for one in entries])


def submission(report: SubmissionReport) -> Iterator[Line]:
    """All that its submitter needs to know of one submission."""
    source = f"{name} at " if (name := report["source_branch"]) else ""
    about = f"  ({report['submitter']}, {source}{short(report['head'])} to {report['branch']})"
    yield [(report["id"], "bold"), " ", state(report["state"]), "  ", report["subject"], (about, "dim")]
    if sentence := outcome(report):
        yield ["  ", sentence]
    yield from _tests("failed", "red", report["failed_tests"])
    if rerun := report["rerun"]:
        yield ["  to run just those: ", (rerun, "cyan")]
    yield from _tests("brings a flaky test", "yellow", report["flaky_tests"])
    if report["lost_test_count"]:
        line = lost_line(report["lost_tests"], report["lost_test_count"], report["renamed_test_count"])
        yield ["  ", (f"it {line}", "yellow")]
    if report["drops_tests"]:
        yield ["  drops tests: ", report["drops_tests"]]
    yield from _repairs(report)
    if pull := report["pull_request"]:
        yield [f"  pull request #{pull['number']}: ", (pull["url"], "dim")]
    if report["waiting"]:
        yield [f"  place {report['position']} in the queue, waiting {age(report['waited_s'])}", estimate(report, ", ")]
        yield from runs(report["branch"], report["runs"])
    if report["held"]:
        yield hold(report["held"])
        yield from breakage(report["held"])
    yield from conflict(report["conflicts"], report["conflict_paths"])
    for failure in report["failures"]:
        yield from _failure(report, failure)
    yield from timeline(report.get("timeline", ()))
    if report["hint"]:
        yield hint_line(report["hint"])


def _tests(what: str, style: str, tests: Sequence[FailedTestReport]) -> Iterator[Line]:
    for test in tests:
        yield ["  ", (f"{what}: ", style), (test["name"], "bold"), (f"  {test['file'] or ''}", "dim")]
        if test["message"]:
            yield ["    ", test["message"]]


def place(failure: FailureReport) -> str:
    return f"at {url}" if (url := failure.get("url")) else f"on host {failure['host']}"


def _failure(report: SubmissionReport, failure: FailureReport) -> Iterator[Line]:
    rejected = report["state"] not in ("landed", "undone")
    tested = combination(report["branch"], failure["base"], [report["id"]] if rejected else [])
    failed = "failed" if rejected else "(not required) failed"
    ended = "gave no result" if report["state"] == "refused" else failed
    yield []
    yield ["  ", (failure["check"], "red"), f" {ended} {place(failure)}, testing {tested}"]
    for line in failure["log_tail"].splitlines():
        yield [("  | ", "dim"), line]
    yield []
