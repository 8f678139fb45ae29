"""`sluicectl pause`: hold a branch, but for the submissions that are let through."""

from collections.abc import Sequence

import click

from sluice_core.model.reports import StatusReport
from sluiced.client.session import Session
from sluiced.ctl import steer
from sluiced.ctl.options import shared_options


def pause(session: Session, branch: str | None, reason: str = "", allow: Sequence[str] = ()) -> StatusReport:
    from sluice_core.commands import PauseBranch

    if branch is None and allow:
        branch = session.submission(allow[0])["branch"]
    name = steer.target(session, branch)
    return steer.steer(session, name, PauseBranch(reason=reason, allow=session.ids_on(name, allow, "--allow")))


@click.command("pause", epilog="Example: sluicectl pause --reason 'release at noon' --allow k3x9")
@steer.branch_option
@click.option("--reason", default="", metavar="TEXT", help="Shown to everyone who waits.")
@click.option("--allow", multiple=True, metavar="ID", help="Still test and land this one. May be repeated.")
@shared_options
@click.pass_obj
def command(session: Session, branch: str | None, reason: str, allow: tuple[str, ...]) -> None:
    """Stop a branch from landing until `resume`. Submissions are still taken, and wait.

    Pausing again adds to those allowed. A landing that is already decided goes through.
    """
    status = pause(session, branch, reason, allow)
    steer.show(session, status, f"{status['branches'][0]['name']} is paused")
