"""Naming other submissions in a message, so that its reader knows whose work to read and whom to ask."""

from collections.abc import Sequence

from sluice_core.base.names import WORKTREE_SOURCE
from sluice_core.base.text import one_line
from sluice_core.model.records import Records
from sluice_core.model.reports import OtherSubmission
from sluice_core.model.submissions import Submission
from sluice_core.queue import lookup

_NAMED, _SUBJECT_CHARS = 3, 60


def other_side(records: Records, id: str) -> OtherSubmission:
    """The records may not know one that was read from the branch's history."""
    found = lookup.find(records, id)
    subject, submitter, state = (found.subject, found.submitter, found.state) if found else ("", "", "landed")
    return {"id": id, "subject": subject, "submitter": submitter, "state": state}


def name_others(records: Records, ids: Sequence[str]) -> str:
    """Such as `7hd42nfe (Add tax rules, agent-4)`."""
    names = []
    for id in ids[:_NAMED]:
        other = other_side(records, id)
        about = ", ".join(filter(None, (one_line(other["subject"], _SUBJECT_CHARS), other["submitter"])))
        names.append(f"{id} ({about})" if about else id)
    return ", ".join(names) + (f" and {len(ids) - _NAMED} more" if len(ids) > _NAMED else "")


def source_branch(submission: Submission) -> str | None:
    """The branch that it came from: in a pull request, on the remote, or in its submitter's clone."""
    link, source = submission.pull_request, submission.request.source
    pushed = source.removeprefix("refs/heads/") if source.startswith("refs/heads/") else ""
    named = source.partition("/for/")[2].partition("/")[2] if source == submission.request.ref else ""
    is_branch = source and not source.startswith(WORKTREE_SOURCE)
    local = submission.request.source_branch if is_branch and " " not in submission.request.source_branch else ""
    return (link.branch if link else "") or pushed or local or named or None
