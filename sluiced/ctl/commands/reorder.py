"""`sluicectl reorder`: change a waiting submission's priority, or what it lands after."""

from collections.abc import Sequence

import click

from sluice_core.model.reports import SubmissionReport
from sluiced.client.session import Session
from sluiced.ctl.options import priority_option, with_session
from sluiced.system.errors import BadInput
from sluiced.terminal import output, render


def reorder(
    session: Session, id: str, priority: int | None = None, after: Sequence[str] | None = None
) -> SubmissionReport:
    """What is None stays as it is."""
    from sluice_core.commands import Reorder

    found = session.submission(id, fresh=True)
    ahead = None if after is None else session.ids_on(found["branch"], after, "--after")
    session.client.do(found["branch"], Reorder(id=found["id"], priority=priority, after=ahead))
    return session.submission(found["id"])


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
    if after and no_after:
        raise BadInput("usage", "--after and --no-after contradict each other", "give one of them")
    if priority is None and not after and not no_after:
        raise BadInput("usage", "nothing to change was given", "add --priority N, --after ID or --no-after")
    report = reorder(session, session.id_or_latest(id), priority, after if after or no_after else None)
    output.show(report, render.submission, as_json=session.json)
