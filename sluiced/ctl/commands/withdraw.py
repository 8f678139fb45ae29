"""`sluicectl withdraw`: take a submission out of the queue."""

import time

import click

from sluice_core.model.reports import Withdrawal
from sluiced.client.session import Session
from sluiced.ctl.commands.submit import submitter_of
from sluiced.ctl.options import with_session
from sluiced.terminal import output, render


def withdraw(session: Session, id: str, *, is_named: bool = True) -> Withdrawal:
    """One that the user did not name must still be waiting, so that no rejected head is dropped by surprise."""
    from sluice_core.commands import Withdraw

    found = session.submission(id, fresh=True)
    by = submitter_of(session, None, "") if found["pull_request"] else ""
    session.client.do(found["branch"], Withdraw(id=found["id"], at=time.time(), only_if_waiting=not is_named, by=by))
    return {**session.submission(found["id"]), "dropped": session.ask("dropped", id=found["id"])["ids"]}


@click.command("withdraw", epilog="Example: sluicectl withdraw k3x9")
@click.argument("id", required=False)
@with_session
def command(session: Session, id: str | None) -> None:
    """Take a submission, by default this worktree's latest, out of the queue.

    Given the id of a `failed`, `conflict` or `refused` one, drop its head from the remote, which would keep it for
    14 days. Exits 6 if it is already landing, or has another outcome.
    """
    report = withdraw(session, session.id_or_latest(id), is_named=id is not None)
    for dropped in report["dropped"]:
        output.say(("dropped:", "green"), f" sluice no longer keeps the head of {dropped} on the remote")
    output.show(report, render.submission, as_json=session.json)
