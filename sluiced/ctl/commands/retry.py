"""`sluicectl retry`: queue a finished submission's head again, with its failures forgotten."""

import click

from sluice_core.model.reports import Submitted
from sluiced.client.session import Session
from sluiced.ctl.commands.submit import show_submitted
from sluiced.ctl.options import timeout_option, with_session


def retry(session: Session, id: str) -> Submitted:
    report = session.client.retry(session.submission(id)["id"])
    session.note_latest(report["id"])
    return report


@click.command("retry", epilog="Example: sluicectl retry k3x9 --wait")
@click.argument("id", required=False)
@click.option("--wait", is_flag=True, help="Follow it to its outcome, and exit as `wait` does.")
@timeout_option("With --wait, give up after this long.")
@with_session
def command(session: Session, id: str | None, wait: bool, timeout_s: float | None) -> int:
    """Queue the same head again, by default of this worktree's latest, and print its new id.

    The checks that failed are run afresh. It keeps its submitter and priority, and works from any clone.
    """
    return show_submitted(session, retry(session, session.id_or_latest(id)), wait, timeout_s)
