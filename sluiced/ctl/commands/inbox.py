"""`sluicectl inbox`: a submitter's outcomes, repeated until they are acknowledged."""

from collections.abc import Iterator
from contextlib import suppress
from shlex import quote
from typing import cast

import click

from sluice_core.model.reports import InboxReport
from sluiced.client.session import Session
from sluiced.ctl.commands.submit import submitter_of
from sluiced.ctl.options import name_option, with_session
from sluiced.git.heads import resolve_head
from sluiced.system.errors import BadInput, Denied
from sluiced.terminal import output, render


def inbox(session: Session, name: str | None = None) -> InboxReport:
    committer = ""
    with suppress(BadInput):  # A clone with no commit has an inbox too.
        committer = resolve_head(session.clone, "HEAD").committer
    return cast(InboxReport, session.ask("inbox", submitter=submitter_of(session, name, committer)))


def acknowledge(session: Session, shown: InboxReport) -> list[str]:
    """Only what `shown` holds, so an outcome that has come since is kept for the next reading.

    It gives a warning for each branch whose records may not be written while an older peer runs.
    """
    from sluice_core.commands import Acknowledge

    warnings = []
    for branch in dict.fromkeys(outcome["branch"] for outcome in shown["outcomes"]):
        seen = tuple((outcome["id"], outcome["state"]) for outcome in shown["outcomes"] if outcome["branch"] == branch)
        try:
            session.client.do(branch, Acknowledge(submitter=shown["submitter"], shown=seen))
        except Denied as error:
            if error.code != "older_peers":
                raise
            warnings.append(f"the outcomes on {branch} are not marked as read: {error.message}; {error.hint}")
    return warnings


def _text(report: InboxReport) -> Iterator[output.Line]:
    for index, outcome in enumerate(report["outcomes"]):
        if index:
            yield []
        yield from render.submission(outcome)


@click.command("inbox", epilog="Example: sluicectl inbox --as agent-7 --ack")
@name_option("Whose inbox.")
@click.option("--ack", is_flag=True, help="Do not show these outcomes again, on any host.")
@with_session
def command(session: Session, name: str | None, ack: bool) -> None:
    """Show what became of your submissions to any branch, oldest first, until you acknowledge it."""
    report = inbox(session, name)
    output.show(report, _text, as_json=session.json)
    # After the printing, so that a crash repeats an outcome and loses none.
    unmarked = acknowledge(session, report) if ack else []
    for warning in (*report["warnings"], *unmarked):
        output.warn(warning)
    said = f"{render.count(len(report['outcomes']), 'outcome')} for {report['submitter']}"
    said += " acknowledged" if ack and report["outcomes"] and not unmarked else ""
    said += f", {report['more']} more behind them" if report["more"] else ""
    output.say((f"{said}; {report['waiting']} still waiting", "dim"))
    if report["outcomes"] and not ack:
        output.say(*output.hint_line(f"sluicectl inbox{f' --as {quote(name)}' if name else ''} --ack clears them"))
