"""The hidden last line of the comment that sluice edits. It tells any queue, in any repository, what that says."""

import re
from collections.abc import Sequence

from sluice_core.model.forge import Event
from sluice_core.model.submissions import Submission
from sluice_core.pulls import links

LANDED, BEING_UNDONE, UNDONE, NOT_LANDED, NOT_QUEUED = "landed", "being undone", "undone", "not landed", "not queued"
OF_WORK = (LANDED, BEING_UNDONE, UNDONE)

_LINE = re.compile(r"<!-- sluice: ([a-z0-9 ]+) -->")
_QUEUED = "queued as "


def of(submission: Submission) -> str:
    link = links.link_of(submission)
    if submission.waiting:
        return queued(submission.id)
    if submission.state == "landed":
        return BEING_UNDONE if link.undo and link.undo[1] == "queued" else LANDED
    if submission.state == "undone":
        return LANDED if link.aftermath.restored_by else UNDONE
    return NOT_LANDED


def queued(id: str) -> str:
    return _QUEUED + id


def is_an_outcome(mark: str) -> bool:
    """That stays true wherever the pull request goes. So may a comment that has no mark."""
    return mark != NOT_QUEUED and not mark.startswith(_QUEUED)


def marked(text: str, mark: str) -> str:
    return f"{text}\n<!-- sluice: {mark} -->"


def read(comments: Sequence[Event]) -> str:
    """That of the first, which is the one that is kept. Empty if it has none."""
    found = _LINE.fullmatch(comments[0].text.rstrip().rpartition("\n")[2]) if comments else None
    return found[1] if found else ""
