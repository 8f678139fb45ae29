"""`sluicectl migrate`: move a live queue's records to another profile."""

import click

from sluice_core.model.reports import Report
from sluiced.client.session import Session
from sluiced.ctl.options import with_session
from sluiced.system import environment
from sluiced.system.errors import BadInput
from sluiced.terminal import output

_PROFILES = click.Choice(["refs", "files", "server"])
_NEXT = {
    "refs": "start sluiced --records refs on each host, and unset SLUICE_RECORDS and SLUICE_SERVER",
    "files": "start sluiced --records files on this host, and set SLUICE_RECORDS=files",
    "server": "set SLUICE_SERVER and SLUICE_TOKEN on each host, and start any runners with sluiced --records server",
}


def _render(report: Report) -> list[output.Line]:
    where = f"`{report['profile']}`" + (f", at {report['location']} on {report['host']}" if report["location"] else "")
    if report["moved"]:
        lines = [f"the records are now in {where}", f"next: {_NEXT[report['profile']]}"]
    else:
        lines = [f"the records are in {where} already", *(f"{branch} goes on there" for branch in report["branches"])]
    return [[line] for line in lines]


@click.command("migrate", epilog="Example: sluicectl migrate server --server https://sluice.example.com")
@click.argument("profile", type=_PROFILES, required=False, metavar="PROFILE")
@click.option("--to", type=_PROFILES, help="Another way to give PROFILE.")
@click.option("--dir", "state_dir", metavar="DIR", help="For files: the state directory of the sluiced to keep them.")
@click.option("--server", envvar="SLUICE_SERVER", metavar="URL", help="The server that has the records, or is to.")
@with_session
def command(session: Session, profile: str | None, to: str | None, state_dir: str | None, server: str | None) -> None:
    """Move the records of every branch to PROFILE: refs, files or server.

    Submissions are taken throughout, and daemons on the old profile stop. If it is cut off, run it again;
    or name the profile that they are still in, to call the move off.
    """
    from sluiced.client.migrating import migrate

    if not (label := profile or to) or label != (to or label):
        raise BadInput("usage", "name one profile: refs, files or server", "sluicectl migrate files")
    if state_dir and label != "files":
        raise BadInput("usage", "--dir is for a move to files", "the records in hand are found by themselves")
    report = migrate(session.clone, label, environment.absolute(state_dir) if state_dir else None, server)
    output.show(report, _render, as_json=session.json)
