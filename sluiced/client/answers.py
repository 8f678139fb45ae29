"""The core's answers and refusals, as a command's results and errors."""

from typing import TypeVar

from sluice_core.base.refusal import Refusal
from sluice_core.model.reports import Report
from sluice_core.model.snapshots import BranchSnapshot, Snapshot
from sluice_core.model.submissions import Submission
from sluice_core.report import queries
from sluiced.system.errors import BadInput, Denied, redact

T = TypeVar("T")

_BAD_INPUT = ("usage", "unknown_id", "ambiguous_id", "forgotten_id", "unknown_branch", "unknown_question")


def answer(snapshot: Snapshot, question: Report) -> Report:
    try:
        remote = redact(str(question.get("remote", "origin")))  # It may be a URL, and hints quote it.
        return dict(queries.answer(snapshot, question, remote))
    except queries.NoAnswer as error:
        raise refused(error.refusal) from None


def find(snapshot: Snapshot, id: str) -> tuple[BranchSnapshot, Submission]:
    try:
        return queries.find(snapshot, id)
    except queries.NoAnswer as error:
        raise refused(error.refusal) from None


def unreadable(queue: BranchSnapshot) -> BadInput | Denied:
    return refused(queries.unreadable(queue).refusal)


def granted(result: T | Refusal) -> T:
    if isinstance(result, Refusal):
        raise refused(result)
    return result


def refused(refusal: Refusal) -> BadInput | Denied:
    kind = BadInput if refusal.code in _BAD_INPUT else Denied
    return kind(refusal.code, refusal.message, refusal.hint)
