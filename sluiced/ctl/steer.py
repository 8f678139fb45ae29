"""What the commands that act on a whole branch share."""

from typing import TYPE_CHECKING

import click

from sluice_core.model.reports import StatusReport
from sluiced.client.session import Session
from sluiced.ctl.views import board
from sluiced.terminal import output

if TYPE_CHECKING:
    from sluice_core.commands import Command

branch_option = click.option("--to", "branch", metavar="BRANCH", help="The branch.  [default: the remote's default]")


def target(session: Session, branch: str | None) -> str:
    return session.target(branch)["name"]


def steer(session: Session, branch: str, command: "Command") -> StatusReport:
    """Apply the command, and give the branch's status as it then is."""
    session.client.do(branch, command)
    return session.status(branch)


def show(session: Session, status: StatusReport, done: str) -> None:
    output.say((done, "green"))
    output.show(status, board, as_json=session.json)
