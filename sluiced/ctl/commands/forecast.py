"""`sluicectl forecast`: what a commit would conflict with if it were submitted now."""

from collections.abc import Iterator

import click

from sluice_core.base.text import short
from sluice_core.model.reports import Report
from sluiced.client.session import Session
from sluiced.ctl.commands.submit import sender_of, submitter_of
from sluiced.ctl.nothing_new import nothing_new
from sluiced.ctl.options import branch_option, name_option, with_session
from sluiced.git.heads import has_uncommitted_changes, resolve_head
from sluiced.terminal import output, render

_EXIT_CODES = {"clean": 0, "empty": 0, "conflict": 3, "refused": 6}


def forecast(session: Session, rev: str = "HEAD", branch: str | None = None, *, name: str | None = None) -> Report:
    clone = session.clone
    head = resolve_head(clone, rev)
    target = session.target(branch)
    sender, _ = sender_of(clone, submitter_of(session, name, head.committer), head, target)
    unsaved = head.checked_out and has_uncommitted_changes(clone)
    warnings = ["uncommitted changes are not part of this forecast"] if unsaved else []
    if head.checked_out and (idle := nothing_new(clone, target["name"], target["tip"])) and idle.elsewhere:
        warnings.append(str(idle))
    return session.direct.forecast(target["name"], head.oid, sender) | {"warnings": warnings}


def _text(report: Report) -> Iterator[output.Line]:
    yield [(short(report["head"]), "bold"), " ", render.state(report["state"]), "  ", report["reason"]]
    yield from render.conflict(report["conflicts"], report["conflict_paths"])
    for one in report["repairs"]:
        yield ["  the repair ", (one["name"], "bold"), f" would be tried on its {one['on']}"]
    if report["hint"]:
        yield output.hint_line(report["hint"])


@click.command("forecast", epilog="Example: sluicectl forecast --to main")
@click.argument("rev", default="HEAD")
@branch_option
@name_option("Who would submit it.")
@with_session
def command(session: Session, rev: str, branch: str | None, name: str | None) -> int:
    """Merge a commit, by default HEAD, with the tip and with each waiting submission, and name any conflict.

    Exits 3 if there is one. It runs no check, and changes neither the remote nor your worktree.
    """
    report = forecast(session, rev, branch, name=name)
    for warning in report["warnings"]:
        output.warn(warning)
    output.show(report, _text, as_json=session.json)
    return _EXIT_CODES[report["state"]]
