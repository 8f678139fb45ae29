"""Answering a reader's question from a snapshot. Every command, route and tool reads the queue through `answer`.

| `about`      | other keys                                 | answer                                                |
|--------------|--------------------------------------------|-------------------------------------------------------|
| `status`     | `branch`, `all`, both optional             | `StatusReport`                                        |
| `submission` | `id`; `on`, `timeline`, `lacking`          | `SubmissionReport`                                    |
| `target`     | `branch`, optional                         | `TargetReport` of that branch or the default          |
| `failures`   | `id`                                       | `FailuresReport`                                      |
| `dropped`    | `id`, whole                                | `{"ids": [...]}`, whose heads its withdrawal dropped  |
| `preview`    | `branch`, `arrival`                        | `SubmissionReport`, as it will be once it is admitted |
| `finishing`  | `branch`, `ids`, `after`                   | `FinishingReport`, for `submit --replaces`            |
| `inbox`      | `submitter`                                | `InboxReport`                                         |
| `unlanded`   | `branch`, optional                         | `{"submissions": [...], "more": N, "warnings": []}`   |
| `history`    | `branch`, `since`, `name`, `state`, `last` | `{"events": [...], "more": BOOL}`                     |
| `stats`      | `branch`, `since`, both optional           | `{"branches": [...]}`                                 |
| `flakes`     | `branch`, optional                         | `{"flakes": [...]}`                                   |
| `lists`      | `branch`, `check`, `keys`                  | `{"key", "lists", "unsteady_names", "dormant"}`         |
| `capacity`   | `branch`, `check`                          | `sharding.Capacity`                                   |
| `hosts`      |                                            | `HostsReport`                                         |
"""

import difflib
from collections.abc import Collection, Mapping
from itertools import islice
from shlex import quote
from typing import Annotated, Any

import msgspec
from msgspec import Meta, Struct
from msgspec.structs import replace

from sluice_core.base.limits import MAX_NAME_CHARS
from sluice_core.base.refusal import Refusal
from sluice_core.base.text import one_line
from sluice_core.intake.finishing import finishing
from sluice_core.model.envelope import Arrival
from sluice_core.model.records import empty
from sluice_core.model.reports import FailuresReport, HostsReport, InboxReport, Report, SubmissionReport, TargetReport
from sluice_core.model.snapshots import BranchSnapshot, Snapshot
from sluice_core.model.submissions import Submission
from sluice_core.queue import inbox, lookup, same_work
from sluice_core.queue.admit import admit
from sluice_core.queue.kept_heads import dropped_with
from sluice_core.report import advice, finding, history, tests
from sluice_core.report.stats import stats
from sluice_core.report.status import Reporter, failed_runs, host_reports
from sluice_core.report.timeline import timeline
from sluice_core.undo import undoing

MAX_INBOX_SHOWN = 1_000
MAX_UNLANDED_SHOWN = 1_000

_OUTCOMES_WITH_HEADS = 200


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
            return _submission(snapshot, id, remote, question)
        case {"about": "failures", "id": str(id)}:
            queue, submission = find(snapshot, id)
            report = Reporter(snapshot, queue, remote).submission(submission)
            return FailuresReport(submission=report, failures=failed_runs(queue.records, submission))
        case {"about": "preview", "branch": str(branch), "arrival": dict(sent)}:
            return _preview(snapshot, branch, _arrival(sent), remote)
        case {"about": "finishing", "branch": str(branch), "ids": list(ids), "after": list(after)}:
            return _finishing(snapshot, branch, ids, after)
        case {"about": "inbox", "submitter": str(submitter)}:
            return _inbox(snapshot, submitter, remote, _lacking(question))
        case {"about": "dropped", "id": str(id)}:
            return {"ids": [one for queue in snapshot.queues.values() for one in dropped_with(queue.records, id)]}
        case {"about": "history" | "stats" | "flakes" | "unlanded"}:
            return _about_the_past(snapshot, question, remote)
        case {"about": "hosts"}:
            return HostsReport(hosts=host_reports(snapshot))
    return _about_a_check(snapshot, question)


def _about_a_check(snapshot: Snapshot, question: Report) -> Report:
    """What `sluicectl check` needs of the queue to judge as it would."""
    match question:
        case {"about": "lists", "branch": str(branch), "check": str(check), "keys": list(keys)}:
            return tests.lists_of(queue_of(snapshot, branch).records, check, map(str, keys))
        case {"about": "capacity", "branch": str(branch), "check": str(check)}:
            return tests.capacity_for(queue_of(snapshot, branch), snapshot.cards, check)
    raise NoAnswer("unknown_question", "the question is not one that this version answers", "upgrade sluice")


def _submission(snapshot: Snapshot, id: str, remote: str, question: Report) -> SubmissionReport:
    queue, submission = find(snapshot, id, str(question.get("on", "")))
    report = Reporter(snapshot, queue, remote, _lacking(question)).submission(submission)
    if question.get("timeline"):
        report["timeline"] = timeline(queue.records, submission, report["reason"], snapshot.now)
    return report


def _lacking(question: Report) -> set[str]:
    return set(str(question.get("lacking", "")).split())


def _finishing(snapshot: Snapshot, branch: str, ids: list[object], after: list[object]) -> Mapping[str, Any]:
    olds = [find(snapshot, str(id))[1] for id in ids]
    found = finishing(queue_of(snapshot, branch).records, olds, list(map(str, after)))
    if isinstance(found, Refusal):
        raise NoAnswer(found.code, found.message, found.hint)
    return found


class _Past(Struct):
    about: str
    branch: str | None = None
    since: float | None = None
    name: str | None = None
    state: str | None = None
    last: Annotated[int, Meta(ge=1)] | None = None


def _about_the_past(snapshot: Snapshot, question: Report, remote: str) -> Report:
    try:
        asked = msgspec.convert(question, _Past)
    except msgspec.ValidationError as error:
        raise NoAnswer("usage", f"the question is malformed: {error}", "sluicectl history --help") from None
    queues, since = _listed(snapshot, asked.branch, remote, everything=asked.about == "history"), asked.since or 0.0
    if asked.about == "stats":
        return {"branches": [stats(queue.records, since) | {"problem": queue.problem or None} for queue in queues]}
    if asked.about == "unlanded":
        return _unlanded(snapshot, queues, remote)
    if asked.about == "flakes":
        return {"flakes": [flake for queue in queues for flake in tests.flakes(queue.records)]}
    return history.report(queues, since, asked.name or "", asked.state or "", asked.last or history.MAX_HISTORY_SHOWN)


def _target(snapshot: Snapshot, branch: str | None, remote: str) -> TargetReport:
    queue = queue_of(snapshot, _branch(branch or _default(snapshot), snapshot.tips.keys(), remote))
    undone = undoing.undone_lately(queue.records)
    latest = islice(lookup.finished(queue.records), _OUTCOMES_WITH_HEADS)
    return {
        **Reporter(snapshot, queue, remote).branch(),
        "undone": [{"id": one.id, "head": one.head, "commit": one.work.commit} for one in undone if one.work],
        "landed_heads": [one.head for one in latest if one.state == "landed" and not one.undoes],
        "last_undo": undoing.last_undo(queue.records, undone),
        "approvers": list(signing.approvers) if (signing := queue.policy or queue.first_policy) else [],
        "failed_audits": queue.records.checks.failed_audits,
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


def _inbox(snapshot: Snapshot, submitter: str, remote: str, lacking: set[str]) -> InboxReport:
    queues = [queue for _, queue in sorted(snapshot.queues.items())]
    outcomes: list[SubmissionReport] = []
    unread = 0
    for queue in queues:
        found, reporter = inbox.unread(queue.records, submitter), Reporter(snapshot, queue, remote, lacking)
        outcomes += map(reporter.submission, found[: MAX_INBOX_SHOWN - len(outcomes)])
        unread += len(found)
    return {
        "submitter": submitter,
        "outcomes": outcomes,
        "more": unread - len(outcomes),
        "waiting": sum(one.submitter == submitter for queue in queues for one in lookup.waiting(queue.records)),
        "warnings": [unreadable(queue).refusal.message for queue in queues if queue.problem],
    }


def _unlanded(snapshot: Snapshot, queues: list[BranchSnapshot], remote: str) -> Report:
    shown: list[SubmissionReport] = []
    count = 0
    for queue in queues:
        found, reporter = same_work.unlanded(queue.records), Reporter(snapshot, queue, remote)
        for submission in found[: MAX_UNLANDED_SHOWN - len(shown)]:
            shown.append({**reporter.submission(submission), "hint": advice.to_take_over(submission.id)})
        count += len(found)
    warnings = [unreadable(queue).refusal.message for queue in queues if queue.problem]
    return {"submissions": shown, "more": count - len(shown), "warnings": warnings}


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
        if everything or queue.tip or queue.problem or lookup.waiting(queue.records)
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


def find(snapshot: Snapshot, given: str, on: str = "") -> tuple[BranchSnapshot, Submission]:
    if not isinstance(found := finding.find(snapshot, given, on), Refusal):
        return found
    if found.code == "unknown_id" and (unread := [queue for queue in snapshot.queues.values() if queue.problem]):
        raise unreadable(unread[0])
    raise NoAnswer(found.code, found.message, found.hint)
