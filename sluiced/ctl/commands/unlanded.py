"""`sluicectl unlanded`: rejected work that nobody came back for."""

from collections.abc import Iterator

import click

from sluice_core.model.reports import Report
from sluiced.client.session import Session
from sluiced.ctl import views
from sluiced.ctl.options import with_session
from sluiced.terminal import output


def _text(report: Report) -> Iterator[output.Line]:
    if not report["submissions"]:
        yield ["No rejected work is left."]
    for branch in dict.fromkeys(one["branch"] for one in report["submissions"]):
        yield [(branch, "bold")]
        yield from views.finished([one for one in report["submissions"] if one["branch"] == branch])


@click.command("unlanded", epilog="Example: sluicectl unlanded --to main")
@click.option("--to", "branch", metavar="BRANCH", help="Show only this branch.")
@with_session
def command(session: Session, branch: str | None) -> None:
    """List the rejected submissions that nothing has taken the place of, newest first, whoever sent them.

    To finish one: sluicectl checkout ID, mend it, commit, and sluicectl submit --replaces ID.
    To give one up: sluicectl withdraw ID.
    """
    report = session.ask("unlanded", branch=branch)
    output.show(report, _text, as_json=session.json)
    for warning in report["warnings"]:
        output.warn(warning)
    if report["more"]:
        output.say((f"and {report['more']} older ones", "dim"))
