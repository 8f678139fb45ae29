"""`sluicectl hosts`: the peers, what each can run, and what each is running."""

from typing import cast

import click

from sluice_core.model.reports import HostReport, HostsReport
from sluiced.client.session import Session
from sluiced.ctl.options import with_session
from sluiced.terminal import output, render

_STYLES = {"running": "green", "silent": "red", "stopped": "dim"}
_HEADINGS = ("HOST", "STATE", "UP", "SLOTS", "VERSION", "CAN RUN", "NOW")


def _row(host: HostReport) -> output.Line:
    places = [place for place, can in (("containers", host["containers"]), ("host checks", host["host_checks"])) if can]
    secrets = [f"secrets for {' '.join(host['secret_branches']) or 'no branch'}"] if host["secrets"] else []
    runs = [f"{run['check']} for {run['branch']} ({render.age(run['elapsed_s'])})" for run in host["runs"]]
    return [
        (host["name"], "bold"),
        (host["state"], _STYLES[host["state"]]),
        "-" if host["up_s"] is None else render.age(host["up_s"]),
        f"{len(runs)}/{host['slots']}",
        host["version"],
        ", ".join(places + host["labels"] + secrets) or "nothing",
        (f"claims nothing: {host['trouble']}", "red") if host["trouble"] else ", ".join(runs) or "-",
    ]


def _text(report: HostsReport) -> list[output.Line]:
    if not report["hosts"]:
        return [["no peer is known"], output.hint_line("start sluiced --repo URL on any host")]
    table = render.table([[(heading, "dim") for heading in _HEADINGS], *map(_row, report["hosts"])], indent="")
    if any(host["secrets"] for host in report["hosts"]):
        return [*table, output.hint_line("to give a host's secrets to another branch, add it to its secret_branches")]
    return table


@click.command("hosts", epilog="Example: sluicectl hosts --json")
@click.option("--forget", "gone", metavar="NAME", help="Remove the card and logs of a host that is gone for good.")
@with_session
def command(session: Session, gone: str | None) -> None:
    """List the peers that serve this repository, what each can run, and what each is running."""
    if gone is None:
        output.show(cast(HostsReport, session.ask("hosts")), _text, as_json=session.json)
    else:
        session.client.forget(name := gone.strip())
        output.show({"forgotten": name}, lambda _: [["forgot ", name]], as_json=session.json)
