"""A forecast or an undo's dry run, with its merges made in a private repository. Nothing is written to the remote."""

from sluice_core import lookup, undo
from sluice_core.forecast import forecast
from sluice_core.records import Submission
from sluice_core.refusal import Refusal
from sluice_core.report import Queue
from sluiced.desk.answers import refused, unreadable
from sluiced.desk.seam import Report
from sluiced.errors import BadInput, redact
from sluiced.git.known import Known
from sluiced.git.seam import Remote


def foresee(remote: Remote, queue: Queue, head: str, sender: Report, remote_name: str) -> Report:
    """`sender` has the fields of an envelope that say who submits, and from where."""
    tip, missing = _tip(queue), _missing(remote, queue)
    new = Submission(id="", head=head, subject="", number=0, **sender)
    found = Known(remote.answer).work_out(
        lambda ask: forecast(queue.records, ask, tip, new, remote=redact(remote_name), missing=missing)
    )
    if isinstance(found, Refusal):
        raise refused(found)
    return found


def foresee_undo(remote: Remote, queue: Queue, command: undo.Undo) -> Report:
    tip, missing = _tip(queue), _missing(remote, queue)
    found = Known(remote.answer).work_out(lambda ask: undo.preview(queue.records, ask, tip, command, missing))
    if isinstance(found, Refusal):
        raise refused(found)
    return found


def _missing(remote: Remote, queue: Queue) -> set[str]:
    return {each.id for each in lookup.waiting(queue.records) if not remote.has(each.head)}


def _tip(queue: Queue) -> str:
    if queue.problem:
        raise unreadable(queue)
    if queue.tip is None:
        raise BadInput("unknown_branch", f"the remote has no branch {queue.records.branch}", "give another with --to")
    return queue.tip
