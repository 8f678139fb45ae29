"""`sluicectl doctor`: probe the set-up, and say how to mend what is wrong."""

from collections.abc import Iterator
from pathlib import Path

import click

from sluice_core.model.reports import Report
from sluiced.client.session import Session
from sluiced.ctl.options import with_session
from sluiced.system.errors import redact
from sluiced.terminal import output

_STYLES = {"ok": "green", "warn": "yellow", "fail": "red"}
_MARGIN = " " * 16


def _text(finding: Report) -> Iterator[output.Line]:
    first, *rest = finding["message"].split("\n")
    yield [(f"{finding['status']:<6}", _STYLES[finding["status"]]), (f"{finding['check']:<9} ", "bold"), first]
    yield from ([_MARGIN, line] for line in rest)
    if finding["hint"]:
        yield [_MARGIN, *output.hint_line(finding["hint"])]


@click.command("doctor", epilog="Example: sluicectl doctor --remote git@example.com:team/shop.git")
@click.option("--config", type=Path, metavar="FILE", help="A peer's config, for its forge and its cluster.")
@with_session
def command(session: Session, config: Path | None) -> int:
    """Probe git, the remote, the policy, the peers, the forge, Docker and the disk. Exits 1 if anything fails.

    It pushes to a scratch ref, which it then deletes, and runs a tiny check in each place.
    With --remote URL it needs no clone.
    """
    from sluiced.ctl.doctor.examination import examine

    found = []
    for seen in examine(session.directory, session.remote, config):
        finding = seen._asdict() | {"message": redact(seen.message), "hint": redact(seen.hint) or None}
        found.append(finding)
        if not session.json:
            output.write(_text(finding))
    failed, warned = (sum(finding["status"] == status for finding in found) for status in ("fail", "warn"))
    summary = f"{len(found) - failed - warned} ok, {warned} to note, {failed} to mend"
    output.show({"ok": not failed, "findings": found}, lambda _: [[], [summary]], as_json=session.json)
    return 1 if failed else 0
