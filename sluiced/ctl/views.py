"""How the queue reads: for each branch, what needs attention, runs, waits and has just finished."""

from collections.abc import Iterator, Sequence

from sluice_core.base.text import one_line, short
from sluice_core.model.reports import BranchReport, StatusReport, SubmissionReport
from sluiced.terminal import render
from sluiced.terminal.output import Line, Span

MAX_WAITING_SHOWN = 30

_SUBJECT_CHARS, _NAME_CHARS, _REASON_CHARS = 36, 20, 160


def board(status: StatusReport, *, everything: bool = False) -> Iterator[Line]:
    for repository in status.get("repositories", ()):
        if problem := repository["problem"]:
            yield [(repository["name"], "bold"), ": ", (" ".join(problem.split()), "red")]
    if not status["branches"]:
        yield ["No branch has a queue yet. Choose one with sluicectl submit --to BRANCH."]
    for index, branch in enumerate(status["branches"]):
        if index:
            yield []
        yield _headline(branch)
        yield from _attention(branch)
        waiting = [submission for submission in branch["submissions"] if submission["waiting"]]
        ended = branch["submissions"][len(waiting) :] if everything else branch["recent"]
        yield from _section("Running", render.runs(branch["name"], branch["runs"]))
        yield from _section("Queue", _queue(waiting, len(waiting) if everything else MAX_WAITING_SHOWN))
        yield from _section("Finished" if everything else "Recently finished", finished(ended))


def _headline(branch: BranchReport) -> Line:
    facts = ["nothing waiting"]
    if branch["waiting"]:
        facts = [f"{branch['waiting']} waiting (oldest {render.age(branch['oldest_wait_s'] or 0)})"]
    if branch["landed"]:
        facts.append(f"{branch['landed']} landed")
    if branch["peers"]:
        on_ci = sum(bool(run["ci_branch"]) for run in branch["runs"])
        busy = f"{len(branch['runs']) - on_ci} of {render.count(branch['slots'], 'slot')} in use"
        busy += f", {render.count(on_ci, 'run')} on the CI" if on_ci else ""
        facts.append(f"{render.count(branch['peers'], 'peer')}, {busy}")
    tip = f" at {short(branch['tip'])}" if branch["tip"] else " (no such branch)"
    name = f"{branch['repo']} {branch['name']}" if "repo" in branch else branch["name"]
    return [(name, "bold"), (tip, "dim"), *([] if branch["problem"] else [": ", ", ".join(facts)])]


def _attention(branch: BranchReport) -> Iterator[Line]:
    if branch["problem"]:
        yield ["  ", ("its records cannot be read: ", "red"), branch["problem"]]
    if held := branch["held"]:
        yield render.hold(held)
        yield from render.breakage(held)
        yield ["  ", ("way out: ", "cyan"), held["hint"]]
    if not branch["peers"]:
        yield ["  ", ("no peer is known", "yellow"), ", so nothing is tested: start sluiced --repo URL"]
    if problem := branch["forge_problem"]:
        yield ["  ", ("the forge cannot be asked: ", "red"), problem]
    if landing := branch["landing"]:
        members = ", ".join(landing["submissions"])
        yield ["  ", ("landing ", "cyan"), f"{members} as {short(landing['commit'])}"]


def _section(title: str, lines: Sequence[Line]) -> list[Line]:
    return [[], [(title, "bold")], *lines] if lines else []


def _who_and_what(report: SubmissionReport) -> list[Span]:
    return [
        (report["id"], "bold"),
        render.state(report["state"]),
        f"#{pull['number']}" if (pull := report["pull_request"]) else "",
        render.clipped(report["subject"], _SUBJECT_CHARS),
        (render.clipped(report["source_branch"] or "", _NAME_CHARS), "cyan"),
        (render.clipped(report["submitter"], _NAME_CHARS), "dim"),
    ]


def _waiting_row(report: SubmissionReport) -> Line:
    return [
        str(report["position"]),
        *_who_and_what(report),
        f"priority {report['priority']}" if report["priority"] else "",
        render.age(report["waited_s"]),
        (render.estimate(report), "dim"),
        report["reason"] + render.repaired_by(report),
    ]


def _queue(waiting: Sequence[SubmissionReport], shown: int) -> list[Line]:
    lines = render.table(map(_waiting_row, waiting[:shown]))
    if len(waiting) > shown:
        lines.append([(f"  and {len(waiting) - shown} more: sluicectl status --all", "dim")])
    return lines


def finished(ended: Sequence[SubmissionReport]) -> list[Line]:
    rows = render.table([*_who_and_what(one), one_line(render.outcome(one), _REASON_CHARS)] for one in ended)
    lines: list[Line] = []
    for report, row in zip(ended, rows, strict=True):
        lines.append(row)
        if report["hint"] and report["state"] != "replaced":
            lines.append([" " * (len(report["id"]) + 4), ("next: ", "cyan"), report["hint"]])
    return lines
