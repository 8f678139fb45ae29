"""`sluicectl accept`: go on from a rewind, or from the loss of the records."""

import time

import click

from sluiced.client.session import Session
from sluiced.ctl import steer
from sluiced.ctl.options import shared_options


@click.command("accept", epilog="Example: sluicectl accept --to main")
@steer.branch_option
@shared_options
@click.pass_obj
def command(session: Session, branch: str | None) -> None:
    """Take the branch as it is, and lift a `rewound` or `records_lost` hold.

    After a rewind, what the branch no longer holds becomes `undone`. After a loss, the queue goes on without
    what was lost; `restore` brings that back instead.
    """
    from sluice_core.commands import Accept

    name = steer.target(session, branch)
    steer.show(session, steer.steer(session, name, Accept(at=time.time())), f"{name} is taken as it is")
