"""Answering a reader's question from a snapshot. Every command, route and tool reads the queue through `answer`.

| `about`      | other keys                     | answer                                                 |
|--------------|--------------------------------|--------------------------------------------------------|
| `status`     | `branch`, `all`, both optional | `StatusReport`                                         |
| `submission` | `id`, a prefix of one, or `#12` | `SubmissionReport`                                     |
| `target`     | `branch`, optional             | `TargetReport` of that branch or the default           |
| `failures`   | `id`                           | `FailuresReport`                                       |
| `preview`    | `branch`, `arrival`            | `SubmissionReport`, as it will be once it is admitted  |
| `inbox`      | `submitter`                    | `InboxReport`                                          |
| `stats`      | `branch`, optional             | `{"branches": [...]}`                                  |
| `flakes`     | `branch`, optional             | `{"flakes": [...]}`                                    |
| `hosts`      |                                | `HostsReport`                                          |
"""

import difflib
import re
from collections.abc import Collection, Mapping
from itertools import islice
from shlex import quote
from typing import Any

import msgspec
from msgspec.structs import replace

from sluice_core.base.limits import MAX_NAME_CHARS, MAX_RECENT_SHOWN
from sluice_core.base.refusal import Refusal
from sluice_core.base.text import one_line
from sluice_core.model.envelope import Arrival
from sluice_core.model.records import Submission, empty
from sluice_core.model.reports import FailuresReport, HostsReport, InboxReport, Report, SubmissionReport, TargetReport
from sluice_core.queue import ids, inbox, lookup
from sluice_core.queue.admit import admit
from sluice_core.report import tests
from sluice_core.report.stats import stats
from sluice_core.report.status import BranchSnapshot, Reporter, Snapshot, failed_runs, host_reports
from sluice_core.undo import undoing

MAX_INBOX_SHOWN = 1_000

_PULL_REQUEST = re.compile(r"[#!]([0-9]{1,18})")


class NoAnswer(Exception):
    """The question names a branch or an id that is not known, or cannot be answered."""

    def __init__(self, code: str, message: str, hint: str) -> None:
        self.refusal = Refusal(code, message, hint)


def answer(snapshot: Snapshot, question: Report, remote: str) -> Mapping[str, Any]:
    """`remote` is the reader's name for the remote, for use in hints."""
    match question:
        case {"about": "status"}:
            everything = bool(question.get("all"))
            queues = _listed(snapshot, question.get("branch"), remote, everything)
            reporters = (Reporter(snapshot, queue, remote) for queue in queues)
            return {"branches": [reporter.branch(with_finished=everything) for reporter in reporters]}
        case {"about": "target"}:
            return _target(snapshot, question.get("branch"), remote)
        case {"about": "submission", "id": str(id)}:
            queue, submission = find(snapshot, id)
            return Reporter(snapshot, queue, remote).submission(submission)
        case {"about": "failures", "id": str(id)}:
            queue, submission = find(snapshot, id)
            report = Reporter(snapshot, queue, remote).submission(submission)
            return FailuresReport(submission=report, failures=failed_runs(queue.records, submission))
        case {"about": "preview", "branch": str(branch), "arrival": dict(sent)}:
            return _preview(snapshot, branch, _arrival(sent), remote)
        case {"about": "inbox", "submitter": str(submitter)}:
            return _inbox(snapshot, submitter, remote)
        case {"about": "stats"}:
            queues = _listed(snapshot, question.get("branch"), remote, everything=False)
            return {"branches": [stats(queue.records) | {"problem": queue.problem or None} for queue in queues]}
        case {"about": "flakes"}:
            queues = _listed(snapshot, question.get("branch"), remote, everything=False)
            return {"flakes": [flake for queue in queues for flake in tests.flakes(queue.records)]}
        case {"about": "hosts"}:
            return HostsReport(hosts=host_reports(snapshot))
    raise NoAnswer("unknown_question", "the question is not one that this version answers", "upgrade sluice")


def _target(snapshot: Snapshot, branch: str | None, remote: str) -> TargetReport:
    queue = queue_of(snapshot, _branch(branch or _default(snapshot), snapshot.tips.keys(), remote))
    return {
        **Reporter(snapshot, queue, remote).branch(),
        "undone": undoing.to_bring_back(queue.records),
        "approvers": list(queue.policy.approvers) if queue.policy else [],
        "id_chars": ids.agreed_chars(snapshot.cards),
    }


def spellings(branch: str, remote: str) -> list[str]:
    """The branches that a name may mean, most literal first."""
    prefixes = ("", "refs/heads/", f"refs/remotes/{remote}/", f"{remote}/", "origin/", "heads/")
    return [branch.strip().removeprefix(prefix) for prefix in prefixes]


def unreadable(queue: BranchSnapshot) -> NoAnswer:
    return NoAnswer(
        "unreadable_records",
        f"the records of {queue.records.branch} cannot be read: {queue.problem}",
        "upgrade sluice if they are newer than it; otherwise delete their ref, or their folder under the files "
        f"profile, and sluicectl restore --to {quote(queue.records.branch)} on a peer's host",
    )


def _inbox(snapshot: Snapshot, submitter: str, remote: str) -> InboxReport:
    queues = [queue for _, queue in sorted(snapshot.queues.items())]
    outcomes: list[SubmissionReport] = []
    unread = 0
    for queue in queues:
        found, reporter = inbox.unread(queue.records, submitter), Reporter(snapshot, queue, remote)
        outcomes += map(reporter.submission, found[: MAX_INBOX_SHOWN - len(outcomes)])
        unread += len(found)
    return {
        "submitter": submitter,
        "outcomes": outcomes,
        "more": unread - len(outcomes),
        "waiting": sum(
            submission.submitter == submitter for queue in queues for submission in lookup.waiting(queue.records)
        ),
        "warnings": [unreadable(queue).refusal.message for queue in queues if queue.problem],
    }


def _arrival(sent: Report) -> Arrival:
    try:
        return msgspec.convert(sent, Arrival)
    except msgspec.ValidationError as error:
        raise NoAnswer("usage", f"that is not a submission: {error}", "upgrade sluice") from None


def _preview(snapshot: Snapshot, branch: str, arrival: Arrival, remote: str) -> SubmissionReport:
    queue = queue_of(snapshot, branch)
    queue = replace(queue, records=admit(queue.records, [arrival], snapshot.now))
    submission = lookup.find(queue.records, arrival.envelope.id)
    assert submission
    if submission.head != arrival.head:
        raise NoAnswer("id_taken", f"the id {submission.id} is that of another head", "submit it again")
    return Reporter(snapshot, queue, remote).submission(submission)


def _listed(snapshot: Snapshot, branch: object, remote: str, everything: bool) -> list[BranchSnapshot]:
    if branch:
        return [queue_of(snapshot, _branch(str(branch), {*snapshot.tips, *snapshot.queues}, remote))]
    default = snapshot.default_branch
    # A branch that is gone is history, unless something still waits for it.
    names = {
        name
        for name, queue in snapshot.queues.items()
        if everything or queue.tip or queue.problem or any(s.waiting for s in queue.records.submissions.values())
    }
    if default:
        names.add(default)
    return [queue_of(snapshot, name) for name in sorted(names, key=lambda name: (name != default, name))]


def queue_of(snapshot: Snapshot, branch: str) -> BranchSnapshot:
    return snapshot.queues.get(branch) or BranchSnapshot(records=empty(branch), tip=snapshot.tips.get(branch))


def _default(snapshot: Snapshot) -> str:
    if snapshot.default_branch:
        return snapshot.default_branch
    if not snapshot.tips:
        raise NoAnswer("unknown_branch", "the remote has no branches", "push one that has a .sluice.toml")
    raise NoAnswer("unknown_branch", "the remote names no default branch", "say which with --to BRANCH")


def _branch(given: str, branches: Collection[str], remote: str) -> str:
    meant = spellings(given, remote)
    for name in meant:
        if name in branches:
            return name
    plain = one_line(min(meant, key=len), MAX_NAME_CHARS)
    message = f"the remote has no branch {plain}"
    if nearest := difflib.get_close_matches(plain.lower(), sorted(branches), n=1, cutoff=0.5):
        raise NoAnswer("unknown_branch", f"{message}; the nearest is {nearest[0]}", f"use --to {quote(nearest[0])}")
    raise NoAnswer("unknown_branch", message, f"git ls-remote --heads {quote(remote)} lists its branches")


def find(snapshot: Snapshot, given: str) -> tuple[BranchSnapshot, Submission]:
    prefix = given.strip().lower()
    if number := _PULL_REQUEST.fullmatch(prefix):
        return _of_pull_request(snapshot, int(number[1]))
    queues = snapshot.queues.values() if prefix else ()
    # A whole id is usually live, and then no archive need be opened.
    matches = [(queue, prefix) for queue in queues if prefix in queue.records.submissions]
    matches = matches or [(queue, id) for queue in queues for id in lookup.matching(queue.records, prefix)]
    matches = [match for match in matches if match[1] == prefix] or matches
    if len(matches) > 1:
        some = ", ".join(sorted(id for _, id in matches)[:MAX_RECENT_SHOWN])
        raise NoAnswer("ambiguous_id", f"{prefix} begins {len(matches)} ids: {some}", "give more of the id")
    for queue, id in matches:
        if (submission := lookup.find(queue.records, id)) and submission.head:
            return queue, submission
        raise NoAnswer(
            "forgotten_id",
            f"the outcome of {id} was {lookup.state_of(queue.records, id)}, so long ago that no more is kept",
            f"git log --grep 'Sluice-Submission: {id}' finds it if it landed",
        )
    for queue in queues:
        if queue.problem:
            raise unreadable(queue)
    message = f"there is no submission {one_line(given, MAX_NAME_CHARS)!r}"
    raise NoAnswer("unknown_id", message, "sluicectl status --all lists them")


def _of_pull_request(snapshot: Snapshot, number: int) -> tuple[BranchSnapshot, Submission]:
    """Its latest submission. An archive is opened only if no live one has that number."""

    def has_it(submission: Submission) -> bool:
        return submission.pull_request is not None and submission.pull_request.number == number

    queues = snapshot.queues.values()
    found = [(queue, one) for queue in queues for one in queue.records.submissions.values() if has_it(one)]
    archived = ((queue, one) for queue in queues for one in lookup.finished(queue.records) if has_it(one))
    if found := found or list(islice(archived, 1)):
        return max(found, key=lambda pair: (pair[1].waiting, pair[1].submitted_at, pair[1].number))
    hint = "add the queue's label to it; a peer that has a token sees that at its next poll"
    raise NoAnswer("unknown_id", f"no submission has the pull request #{number}", hint)
