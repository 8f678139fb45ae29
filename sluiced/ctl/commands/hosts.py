"""`sluicectl hosts`: the peers, what each can run, and what each is running."""

from typing import cast

import click

from sluice_core.model.reports import HostReport, HostsReport
from sluiced.client.session import Session
from sluiced.ctl.options import with_session
from sluiced.terminal import output, render

_STYLES = {"running": "green", "silent": "red", "stopped": "dim"}
_HEADINGS = ("HOST", "STATE", "UP", "SLOTS", "VERSION", "CAN RUN", "NOW")
_AS_LAST_WRITTEN = "This is what each last wrote. A peer that can no longer push says so only on its own host."


def _row(host: HostReport) -> output.Line:
    places = [place for place, can in (("containers", host["containers"]), ("host checks", host["host_checks"])) if can]
    places += ["checks on the CI"] if host["forge"] and not host["forge_problem"] else []
    secrets = [f"secrets for {' '.join(host['secret_branches']) or 'no branch'}"] if host["secrets"] else []
    return [
        (host["name"], "bold"),
        (host["state"], _STYLES[host["state"]]),
        "-" if host["up_s"] is None else render.age(host["up_s"]),
        f"{sum(not run['ci_branch'] for run in host['runs'])}/{host['slots']}",
        host["version"],
        ", ".join(places + host["labels"] + secrets) or "nothing",
        _now(host),
    ]


def _now(host: HostReport) -> output.Span:
    if host["trouble"]:
        return f"claims nothing: {host['trouble']}", "red"
    runs = ", ".join(
        f"{render.run_name(run)} for {run['branch']}{' on the CI' if run['ci_branch'] else ''} "
        f"({render.age(run['elapsed_s'])})"
        for run in host["runs"]
    )
    if problem := host["forge_problem"]:
        return "; ".join(filter(None, (runs, f"cannot ask the forge: {problem}"))), "red"
    return runs or "-"


def _hosts(session: Session) -> HostsReport:
    """What this host's daemon says of itself counts for more than the card that it last wrote."""
    report, cut_off = cast(HostsReport, session.ask("hosts")), session.cut_off
    for host in report["hosts"]:
        host.setdefault("forge_problem", None)  # A daemon of an earlier release leaves it out.
        if cut_off and host["name"] == cut_off.host:
            host.update({"state": "silent", "up_s": None, "trouble": cut_off.why})
    return report


def _text(report: HostsReport) -> list[output.Line]:
    if not report["hosts"]:
        return [["no peer is known"], output.hint_line("start sluiced --repo URL on any host")]
    table = render.table([[(heading, "dim") for heading in _HEADINGS], *map(_row, report["hosts"])], indent="")
    if any(host["state"] == "running" and host["forge"] for host in report["hosts"]):
        table.append([(_AS_LAST_WRITTEN, "dim")])
    if any(host["secrets"] for host in report["hosts"]):
        return [*table, output.hint_line("to give a host's secrets to another branch, add it to its secret_branches")]
    return table


@click.command("hosts", epilog="Example: sluicectl hosts --json")
@click.option("--forget", "gone", metavar="NAME", help="Remove the card and logs of a host that is gone for good.")
@with_session
def command(session: Session, gone: str | None) -> None:
    """List the peers that serve this repository, what each can run, and what each is running."""
    if gone is None:
        output.show(_hosts(session), _text, as_json=session.json)
    else:
        session.client.forget(name := gone.strip())
        output.show({"forgotten": name}, lambda _: [["forgot ", name]], as_json=session.json)
