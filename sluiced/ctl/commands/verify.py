"""`sluicectl verify`: audit a branch from this clone alone."""

from collections.abc import Iterator

import click

from sluice_core.base.text import short
from sluice_core.model.reports import Report
from sluiced.client.session import Session
from sluiced.ctl.options import with_session
from sluiced.terminal import output, render

_SUBJECT_CHARS = 50


def _row(commit: Report) -> output.Line:
    return [
        ("ok", "green") if commit["ok"] else ("FAIL", "red"),
        (short(commit["commit"]), "bold"),
        render.clipped(commit["subject"], _SUBJECT_CHARS),
        (commit["reason"], "dim" if commit["ok"] else ""),
    ]


def _text(report: Report) -> Iterator[output.Line]:
    commits = report["commits"]
    yield from render.table(map(_row, commits), indent="")
    bad = sum(not commit["ok"] for commit in commits)
    if not commits:
        yield [f"{report['range']} has no landing by sluice, so there is nothing to audit"]
    else:
        verdict = (f"{bad} not tested as landed", "red") if bad else ("all tested as they landed", "green")
        yield [f"{render.count(len(commits), 'commit')}: ", verdict]


@click.command("verify", epilog="Example: sluicectl verify v2.1..origin/main")
@click.argument("revisions", required=False, metavar="[RANGE]")
@with_session
def command(session: Session, revisions: str | None) -> int:
    """Audit a branch, by default the remote's default branch as last fetched. It needs no records or network.

    Each first-parent commit since sluice's first landing must be part of a landing that carries
    the passes and signatures which the policy of its day asked for. Exits 1 if any does not.
    """
    from sluiced.client import verifying

    report = verifying.verify(session.clone, revisions)
    output.show(report, _text, as_json=session.json)
    return 0 if report["ok"] else 1
