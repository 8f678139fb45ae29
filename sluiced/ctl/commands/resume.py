"""`sluicectl resume`: lift a pause."""

import click

from sluiced.client.session import Session
from sluiced.ctl import steer
from sluiced.ctl.options import shared_options


@click.command("resume", epilog="Example: sluicectl resume --to main")
@steer.branch_option
@shared_options
@click.pass_obj
def command(session: Session, branch: str | None) -> None:
    """Let a paused branch land again. Repeating it is harmless, and it lifts no other hold."""
    from sluice_core.commands import Resume

    name = steer.target(session, branch)
    steer.show(session, steer.steer(session, name, Resume()), f"{name} is not paused")
