"""`sluicectl logs`: the output of the checks that failed a submission, whichever host ran them."""

from collections.abc import Iterator
from typing import cast

import click

from sluice_core.model.reports import FailuresReport, Report
from sluiced.client.session import Session
from sluiced.ctl.options import shared_options
from sluiced.terminal import output, render


def logs(session: Session, id: str) -> Report:
    """A log that its host no longer keeps is stood in for by its end, which the records do keep."""
    found = cast(FailuresReport, session.ask("failures", id=id))
    entries = []
    for failure in found["failures"]:
        log = session.client.read_log(failure["host"], failure["run"])
        text = failure["log_tail"] if log is None else log.decode(errors="replace")
        entries.append({**failure, "log": text, "complete": log is not None})
    about = {key: value for key, value in found["submission"].items() if key in ("id", "branch", "state", "reason")}
    return {**about, "logs": entries}


def _text(report: Report) -> Iterator[output.Line]:
    for entry in report["logs"]:
        if len(report["logs"]) > 1:
            yield [(f"==> {entry['check']} <==", "bold")]
        yield [entry["log"].removesuffix("\n")]


@click.command("logs", epilog="Example: sluicectl logs k3x9 | tail -50")
@click.argument("id", required=False)
@shared_options
@click.pass_obj
def command(session: Session, id: str | None) -> None:
    """Print the output of the checks that failed a submission, by default this worktree's latest."""
    report = logs(session, session.id_or_latest(id))
    if not report["logs"]:
        output.say(f"{report['id']} has no failed run: its state is {report['state']}")
    ended = "gave no result" if report["state"] == "refused" else "failed"
    for entry in report["logs"]:
        tested = render.combination(report["branch"], entry["base"], entry["submissions"])
        output.say((f"{entry['check']} {ended} {render.place(entry)}, testing {tested}", "dim"))
        if not entry["log"]:
            output.say((f"no output is on record: {report['reason']}", "dim"))
        elif not entry["complete"]:
            output.warn("only the end of this log is kept")
    output.show(report, _text, as_json=session.json)
