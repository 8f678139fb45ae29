"""`sluicectl logs`: the output of a submission's checks, whichever host ran them."""

from collections.abc import Iterator
from typing import cast

import click

from sluice_core.model.reports import FailuresReport, Report, SubmissionReport
from sluiced.client.session import Session
from sluiced.ctl.options import with_session
from sluiced.terminal import output, render

MAX_LOGS_SHOWN = 32
_REPAIR = "repair "  # As in the policy's model, which is slow to import.


def logs(session: Session, id: str) -> Report:
    """Its failures. With none, its flakes and passes. Then its repairs.

    A failure's log that its host no longer keeps is stood in for by its end, which the records do keep.
    """
    found = cast(FailuresReport, session.ask("failures", id=id))
    report, entries = found["submission"], []
    for failure in found["failures"]:
        log = session.client.read_log(failure["host"], failure["run"])
        text = failure["log_tail"] if log is None else log.decode(errors="replace")
        verdict = "unjudged" if report["state"] == "refused" else "failed"
        entries.append({**failure, "verdict": verdict, "log": text, "complete": log is not None})
    about = {key: value for key, value in report.items() if key in ("id", "branch", "state", "reason")}
    repairs = list(_repairs(session, report))
    if not entries:
        shown = {entry["run"] for entry in repairs}
        entries = [entry for entry in _flakes_and_passes(session, report["id"]) if entry["run"] not in shown]
    return {**about, "logs": entries + repairs}


def _repairs(session: Session, report: SubmissionReport) -> Iterator[Report]:
    """The log of one whose work was taken ends in its diff."""
    ran = [("failed", one) for one in report["failed_repairs"]] + [("passed", one) for one in report["repairs"]]
    for verdict, one in ran[-MAX_LOGS_SHOWN:]:
        if one["run"] and (log := session.client.read_log(one["host"], one["run"])) is not None:
            about = {"check": _REPAIR + one["name"], "host": one["host"], "run": one["run"], "verdict": verdict}
            yield {**about, "log": log.decode(errors="replace"), "complete": True}


def _flakes_and_passes(session: Session, id: str) -> Iterator[Report]:
    timeline = session.ask("submission", id=id, timeline=True).get("timeline", ())
    runs = [run for run in timeline if run.get("flaky") or run.get("verdict") == "passed"]
    for run in runs[-MAX_LOGS_SHOWN:]:
        if (log := session.client.read_log(run["host"], run["run"])) is not None:
            about = {key: run[key] for key in ("check", "host", "run")}
            verdict = "flaked" if run["flaky"] else "passed"
            yield {**about, "verdict": verdict, "log": log.decode(errors="replace"), "complete": True}


def _text(report: Report) -> Iterator[output.Line]:
    for entry in report["logs"]:
        if len(report["logs"]) > 1:
            yield [(f"==> {entry['check']}{' (flaked)' if entry['verdict'] == 'flaked' else ''} <==", "bold")]
        yield [entry["log"].removesuffix("\n")]


def _ending(entry: Report) -> str:
    """A repair that did its own part well has not helped, either, if the author's bug is still there."""
    if entry["verdict"] == "failed" and entry["check"].startswith(_REPAIR):
        return "did not help"
    return "gave no result" if entry["verdict"] == "unjudged" else str(entry["verdict"])


def _show(session: Session, id: str) -> None:
    report = logs(session, id)
    if not report["logs"]:
        output.say(f"{report['id']} has no failed run: its state is {report['state']}")
    if report["state"] in ("queued", "testing"):
        output.say(*output.hint_line(f"sluicectl logs {report['id']} --follow shows its checks as they run"))
    has_output = any(entry["log"] for entry in report["logs"])
    for entry in report["logs"]:
        said = f"{entry['check']} {_ending(entry)} {render.place(entry)}"
        if "base" in entry:
            said += f", testing {render.combination(report['branch'], entry['base'], entry['submissions'])}"
        output.say((said + ", with no output on record" * (has_output and not entry["log"]), "dim"))
        if entry["log"] and not entry["complete"]:
            output.warn("only the end of this log is kept")
    if report["logs"] and not has_output:
        output.say((f"no output is on record: {report['reason']}", "dim"))
    output.show(report, _text, as_json=session.json)


def _follow(session: Session, id: str) -> None:
    from sluiced.ctl.live_logs import LiveLogs

    live, last_run = LiveLogs(session, id, output.warn), None
    for piece in live.follow():
        if session.json:
            output.show(piece, _text, as_json=True)
            continue
        if piece["run"] != last_run:
            output.say((f"==> {piece['check']} on {piece['host']} <==", "bold"))
        last_run = piece["run"]
        output.stream(piece["log"])
    if live.has_shown:
        output.say((f"{live.report['id']} ", "bold"), render.state(live.report["state"]))
    else:  # It had ended, or ran where its output cannot be followed.
        _show(session, live.report["id"])


@click.command("logs", epilog="Example: sluicectl logs k3x9 | tail -50")
@click.argument("id", required=False)
@click.option("--follow", "-f", is_flag=True, help="Print its checks' output as it comes, until it has an outcome.")
@with_session
def command(session: Session, id: str | None, follow: bool) -> None:
    """Print the output of the checks that failed a submission, by default this worktree's latest.

    If none did, print that of its flakes and passes. That of its repairs follows, each with its diff.
    """
    (_follow if follow else _show)(session, session.id_or_latest(id))
