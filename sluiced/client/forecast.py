"""A forecast or an undo's dry run, with its merges made in a private repository. Nothing is written to the remote."""

from collections.abc import Mapping

from sluice_core.model.cards import Card
from sluice_core.model.reports import Report
from sluice_core.model.snapshots import BranchSnapshot
from sluice_core.model.submissions import Request, Submission
from sluice_core.queue import lookup
from sluice_core.report import undo_preview
from sluice_core.report.forecast import forecast, with_repairs
from sluice_core.undo import undoing
from sluiced.client.answers import granted, unreadable
from sluiced.git.fact_cache import FactCache
from sluiced.git.protocol import Remote
from sluiced.system.errors import BadInput, redact


def foresee(
    remote: Remote, queue: BranchSnapshot, cards: Mapping[str, Card], head: str, sender: Report, remote_name: str
) -> Report:
    """`sender` has the fields of an envelope that say who submits, and from where."""
    tip, missing = _tip(queue), _missing(remote, queue)
    request = Request(source=sender["source"], source_branch=sender["source_branch"])
    new = Submission(id="", head=head, subject="", submitter=sender["submitter"], request=request)
    ask = FactCache(remote.answer)
    report = granted(forecast(queue.records, ask, tip, new, remote=redact(remote_name), missing=missing))
    return with_repairs(report, queue.records, ask, cards, queue.policy, new)


def foresee_undo(remote: Remote, queue: BranchSnapshot, command: undoing.Undo) -> Report:
    tip, missing = _tip(queue), _missing(remote, queue)
    return granted(undo_preview.preview(queue.records, FactCache(remote.answer), tip, command, missing))


def _missing(remote: Remote, queue: BranchSnapshot) -> set[str]:
    waiting = lookup.waiting(queue.records)
    return {one.id for one in waiting if not all(map(remote.has, filter(None, (one.head, one.mending.commit))))}


def _tip(queue: BranchSnapshot) -> str:
    if queue.problem:
        raise unreadable(queue)
    if queue.tip is None:
        raise BadInput("unknown_branch", f"the remote has no branch {queue.records.branch}", "give another with --to")
    return queue.tip
