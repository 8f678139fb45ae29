"""`sluicectl withdraw`: take a submission out of the queue."""

import time

import click

from sluice_core.model.reports import SubmissionReport
from sluiced.client.session import Session
from sluiced.ctl.options import with_session
from sluiced.terminal import output, render


def withdraw(session: Session, id: str) -> SubmissionReport:
    from sluice_core.commands import Withdraw

    found = session.submission(id, fresh=True)
    session.client.do(found["branch"], Withdraw(id=found["id"], at=time.time()))
    return session.submission(found["id"])


@click.command("withdraw", epilog="Example: sluicectl withdraw k3x9")
@click.argument("id", required=False)
@with_session
def command(session: Session, id: str | None) -> None:
    """Take a submission, by default this worktree's latest, out of the queue.

    After `failed`, `conflict` or `refused`, drop its head from the remote, which would keep it for 14 days.
    Exits 6 if it is already landing, or has another outcome.
    """
    report = withdraw(session, session.id_or_latest(id))
    if not report["waiting"] and report["state"] != "withdrawn":
        output.say(("dropped:", "green"), f" sluice no longer keeps the head of {report['id']} on the remote")
    output.show(report, render.submission, as_json=session.json)
