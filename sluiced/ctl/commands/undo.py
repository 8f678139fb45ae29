"""`sluicectl undo`: take a landed submission back. `sluice_core.undo.undoing` decides; this asks and shows."""

import os
import time
from collections.abc import Iterator, Sequence
from typing import TYPE_CHECKING, Any, cast

import click

from sluice_core.base.limits import MAX_UNDONE_AT_ONCE
from sluice_core.base.names import make_id
from sluice_core.base.text import short
from sluice_core.model.reports import Report, SubmissionReport
from sluiced.client.session import Session, listed_ids
from sluiced.ctl.commands.submit import show_id_or_wait, submitter_of
from sluiced.ctl.options import branch_option, name_option, timeout_option, with_session
from sluiced.system.errors import BadInput
from sluiced.terminal import output, render

if TYPE_CHECKING:
    from sluice_core.model.history import BranchChange


def undo(
    session: Session,
    ids: Sequence[str] = (),
    *,
    last: int | None = None,
    branch: str | None = None,
    name: str | None = None,
    cascade: bool = False,
    dry_run: bool = False,
    reason: str = "",
) -> Report:
    """The undo, which is a submission; or with `dry_run`, what it would do."""
    from sluice_core.undo.undoing import Undo

    if last is None:
        ids = listed_ids(ids or [session.id_or_latest(None)])
        branch = branch or _branch_of(session, ids[0])
    target = session.target(branch)["name"]
    outside = _outside(session, ids[0], target) if last is None and len(ids) == 1 else None
    command = Undo(
        id=make_id(os.urandom(16).hex()),
        submitter=submitter_of(session, name, ""),
        at=time.time(),
        ids=() if outside else session.ids_on(target, ids, "undo", "; name the branch that you mean with --to"),
        last=last or 0,
        cascade=cascade,
        reason=reason,
        outside=outside,
    )
    if dry_run:
        return session.direct.preview_undo(target, command)
    session.client.do(target, command)
    session.note_latest(command.id)
    return dict(session.submission(command.id))


def _branch_of(session: Session, given: str) -> str | None:
    """An id or a pull request is of one branch. A commit or a source branch may be on several, so it tells none."""
    from sluice_core.report.finding import is_pull_request

    named = _named(session, given, "")
    return named["branch"] if named and (_is_its_id(named, given) or is_pull_request(given)) else None


def _outside(session: Session, given: str, branch: str) -> "BranchChange | None":
    """The commit from outside the queue that is meant, if no submission is.

    It may also be the head of one, or what one landed as on another branch.
    """
    named = _named(session, given, branch)
    if named and ((named["commit"] and named["branch"] == branch) or _is_its_id(named, given)):
        return None
    return session.direct.find_outside(branch, session.commit_named(given) or given.strip())


def _named(session: Session, given: str, on: str) -> SubmissionReport | None:
    try:
        return session.submission(given, on=on, fresh=True)
    except BadInput as error:
        if error.code != "unknown_id":
            raise
        return None


def _is_its_id(named: SubmissionReport, given: str) -> bool:
    return named["id"].startswith(given.strip().lower())


def _row(other: Report) -> output.Line:
    return [(other["id"], "bold"), short(other.get("commit", "")), other["subject"], (other["submitter"], "dim")]


def _dry_run(report: Report) -> Iterator[output.Line]:
    yield [f"would revert on {report['branch']}, newest first:"]
    yield from render.table(map(_row, report["reverts"]))
    if report["refuses"]:
        yield ["would refuse, since they wait on top of that:"]
        yield from render.table(map(_row, report["refuses"]))
    if report["conflict_paths"]:
        others = ", ".join(report["conflicts_with"])
        yield [("would conflict", "magenta"), f" with {others}" if others else "", ":"]
        yield from render.conflict(report.get("conflicts", ()), report["conflict_paths"])
        yield output.hint_line(f"undo {others} along with it" if others else "revert it by hand, and submit that")


@click.command("undo", epilog="Example: sluicectl undo k3x9 --wait")
@click.argument("ids", nargs=-1, metavar="[ID]...")
@click.option("--last", type=click.IntRange(1, MAX_UNDONE_AT_ONCE), metavar="N", help="The last N that landed, as one.")
@branch_option
@name_option("Who asks for it.")
@click.option("--reason", default="", metavar="TEXT", help="Why: for the commit, and for whoever submitted it.")
@click.option("--cascade", is_flag=True, help="Also take back what has landed on top of it.")
@click.option("--dry-run", is_flag=True, help="Show what would be reverted and refused, and any conflict.")
@click.option("--wait", is_flag=True, help="Follow the undo to its outcome, and exit as `wait` does.")
@timeout_option("With --wait, give up after this long.")
@with_session
def command(session: Session, dry_run: bool, wait: bool, timeout_s: float | None, **asked: Any) -> int:
    """Take a landed submission back, by default this worktree's latest, and print the undo's id.

    The revert is queued ahead of everything else, and must pass the checks. Undoing an
    undo lands the change again. A commit that was pushed past the queue is taken back by its hash.
    A hash or a source branch is looked for only on the default branch, or that of --to.
    """
    report = undo(session, dry_run=dry_run, **asked)
    if dry_run:
        output.show(report, _dry_run, as_json=session.json)
        return 0
    output.say(("submitted:", "green"), f" an undo of {', '.join(report['undoes'])} as {report['id']}")
    return show_id_or_wait(session, cast(SubmissionReport, report), wait, timeout_s)
