"""`sluicectl reorder`: change a waiting submission's priority, or what it lands after."""

import click

from sluiced.client.session import Session
from sluiced.ctl.options import priority_option, with_session
from sluiced.system.errors import BadInput
from sluiced.terminal import output, render


@click.command("reorder", epilog="Example: sluicectl reorder k3x9 --priority 10")
@click.argument("id", required=False)
@priority_option(None)
@click.option("--after", multiple=True, metavar="ID", help="Land after these, and no longer after any named before.")
@click.option("--no-after", is_flag=True, help="No longer land after those named before.")
@with_session
def command(session: Session, id: str | None, priority: int | None, after: tuple[str, ...], no_after: bool) -> None:
    """Move a waiting submission, by default this worktree's latest. It keeps its id.

    Exits 6 if it is landing or has an outcome, or if it would have to land after itself.
    """
    from sluice_core.commands import Reorder

    if after and no_after:
        raise BadInput("usage", "--after and --no-after contradict each other", "give one of them")
    if priority is None and not after and not no_after:
        raise BadInput("usage", "nothing to change was given", "add --priority N, --after ID or --no-after")
    found = session.submission(session.id_or_latest(id), fresh=True)
    ahead = session.ids_on(found["branch"], after, "--after") if after or no_after else None  # None keeps the order.
    session.client.do(found["branch"], Reorder(id=found["id"], priority=priority, after=ahead))
    output.show(session.submission(found["id"]), render.submission, as_json=session.json)
