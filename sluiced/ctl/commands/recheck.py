"""`sluicectl recheck`: run the checks on the tip again."""

import click

from sluiced.client.session import Session
from sluiced.ctl import steer
from sluiced.ctl.options import shared_options


@click.command("recheck", epilog="Example: sluicectl recheck --to main")
@steer.branch_option
@shared_options
@click.pass_obj
def command(session: Session, branch: str | None) -> None:
    """Test the tip again now, as when a red branch was mended by something outside it.

    Hosts that stopped claiming because others contradicted them get another chance too.
    """
    from sluice_core.commands import Recheck

    name = steer.target(session, branch)
    steer.show(session, steer.steer(session, name, Recheck()), f"the tip of {name} will be tested again")
