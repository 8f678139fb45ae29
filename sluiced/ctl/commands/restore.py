"""`sluicectl restore`: bring lost records back from the copy that this host's peer keeps."""

import click

from sluiced.client.session import Session
from sluiced.ctl import steer
from sluiced.ctl.options import shared_options
from sluiced.ctl.views import board
from sluiced.terminal import output, render


@click.command("restore", epilog="Example: sluicectl restore --to main")
@steer.branch_option
@shared_options
@click.pass_obj
def command(session: Session, branch: str | None) -> None:
    """Lift a `records_lost` hold, with the last copy that the peer on this host saw.

    It lists the waiting submissions and leaves the branch paused, since the copy cannot know what was withdrawn later.
    Withdraw what should not land, and then resume.
    """
    from sluice_core.report.advice import way_out

    name = steer.target(session, branch)
    session.client.restore(name)
    report = session.status(name)
    waiting = [submission["id"] for submission in report["branches"][0]["submissions"]]
    warning = f"later withdrawals are unknown to the copy, so {name} is paused: withdrawn work may be waiting again"
    output.say(
        (f"the records of {name} are restored, with {render.count(len(waiting), 'submission')} waiting", "green")
    )
    shown = {**report, "restored": waiting, "warnings": [warning]}
    output.show(shown, lambda _: board(report, everything=True), as_json=session.json)
    output.warn(warning)
    output.say(*output.hint_line(f"sluicectl withdraw ID for each that must not land, then {way_out('paused', name)}"))
