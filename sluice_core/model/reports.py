"""The reports that commands, routes and tools give, as plain JSON values. `docs/json.md` describes each field.

Fields may be added, never renamed. A field whose name ends in `_s` changes with the clock alone, so two reports that
differ only there show the same queue. Every command imports this, so it must stay quick to import.
"""

from collections.abc import Callable
from typing import Any, NotRequired, TypedDict

_LOST_NAMED = 3

Report = dict[str, Any]  # Any JSON object: a question, or a report on its way through a socket.


class HoldReport(TypedDict):
    kind: str
    reason: str
    hint: str
    by: NotRequired[str | None]  # With `until`, of a pause.
    until: NotRequired[float | None]
    allow: NotRequired[list[str]]  # The waiting submissions that a pause lets through.
    first_policy: NotRequired[bool]  # The repository's first policy may land through the queue.
    check: NotRequired[str]  # With the rest, of a red tip.
    host: NotRequired[str]
    run: NotRequired[str]
    log_tail: NotRequired[str]
    failed_tests: NotRequired[list["FailedTestReport"]]
    commits: NotRequired[list[Report]]
    culprit: NotRequired[str | None]
    outside_paths: NotRequired[list[str]]


class ShardReport(TypedDict):
    files: int
    of: int


class FailedTestReport(TypedDict):
    name: str
    file: str | None
    message: str


class LostTestReport(TypedDict):
    name: str
    file: str | None
    how: str


def lost_line(tests: list[LostTestReport], count: int, renamed: int, quote: Callable[[str], str] = str) -> str:
    """In words that follow "it". The last `renamed` of the tests were only moved or renamed."""
    if not (lost := count - renamed):
        named = _first([quote(test["name"]) for test in tests], count)
        return f"has moved or renamed {count} test{'s' * (count != 1)}: {named}"
    named = _first([f"{quote(test['name'])} ({test['how']})" for test in tests[:lost]], lost)
    besides = f"; it has moved or renamed {renamed} more" * bool(renamed)
    return f"loses {lost} test{'s' * (lost != 1)} that passed without it: {named}{besides}"


def _first(names: list[str], count: int) -> str:
    more = count - len(names[:_LOST_NAMED])
    return ", ".join(names[:_LOST_NAMED]) + f" and {more} more" * (more > 0)


class RepairReport(TypedDict):
    name: str
    on: str
    paths: list[str]
    commit: str
    host: str
    run: str


class FailedRepairReport(TypedDict):
    name: str
    reason: str
    host: str
    run: str


class RunReport(TypedDict):
    id: str
    check: str
    host: str
    base: str
    submissions: list[str]
    started_at: float
    elapsed_s: float
    ci_branch: str | None  # Where the CI runs it, if it does. `host` then only watches.
    shard: ShardReport | None  # If it has only some of its check's files.
    explains: bool  # Nothing waits for it.
    purpose: str
    branch: NotRequired[str]  # Among a host's runs.


class FailureReport(TypedDict):
    check: str
    base: str
    host: str
    run: str
    log_tail: str
    url: str | None  # Of the job, if the CI ran it.


class FailedRun(FailureReport):
    submissions: list[str]


class OtherSubmission(TypedDict):
    """One that a report mentions, such as the other side of a conflict."""

    id: str
    subject: str
    submitter: str
    state: str
    paths: NotRequired[list[str]]
    commit: NotRequired[str]


class Combination(TypedDict):
    base: str
    submissions: list[str]


class PullRequestReport(TypedDict):
    number: int
    url: str


class SubmissionReport(TypedDict):
    id: str
    branch: str
    head: str
    subject: str
    submitter: str
    state: str
    reason: str
    commit: str | None
    failed_checks: list[str]
    failed_tests: list[FailedTestReport]
    flaky_tests: list[FailedTestReport]
    lost_tests: list[LostTestReport]
    lost_test_count: int
    renamed_test_count: int
    drops_tests: str | None
    repairs: list[RepairReport]
    failed_repairs: list[FailedRepairReport]
    no_repair: bool
    log_tail: str
    conflict_paths: list[str]
    conflicts_with: list[str]
    conflicts: list[OtherSubmission]
    estimate_s: float | None
    position: int | None
    held: HoldReport | None
    replaced_by: str | None
    undoes: list[str]
    undone_by: str | None
    restores: list[str]
    including: list[str]
    message: str | None
    needs_approval: str | None
    pull_request: PullRequestReport | None
    gate: str | None
    waiting: bool
    withdrawal_pending: bool
    head_dropped: bool
    priority: int
    after: list[str]
    waits_for: list[str]
    source: str
    submitted_at: float
    finished_at: float | None
    waited_s: float
    runs: list[RunReport]
    failures: list[FailureReport]
    combination: Combination | None
    reproduce: str | None
    rerun: str | None
    clash: Report | None
    source_branch: str | None
    overdue: bool
    timeline: NotRequired[list[Report]]
    peers: int
    hint: str | None


class Submitted(SubmissionReport):
    """What `submit` and `retry` say."""

    replaces: list[str]
    already_waiting: bool
    warnings: list[str]
    retry_of: NotRequired[str]


class FinishingReport(TypedDict):
    """What a submission keeps of the rejected ones that it replaces."""

    after: list[str]
    message: str
    taken: list[str]  # Those that were taken over or given up already.


class Withdrawal(SubmissionReport):
    """What `withdraw` says."""

    dropped: list[str]  # The submissions whose heads the remote keeps no longer.


class FailuresReport(TypedDict):
    submission: SubmissionReport
    failures: list[FailedRun]


class LandingReport(TypedDict):
    commit: str
    submissions: list[str]


class BranchReport(TypedDict):
    name: str
    tip: str | None
    held: HoldReport | None
    submissions: list[SubmissionReport]
    runs: list[RunReport]
    trials: list[Report]  # Only the page reads them.
    landing: LandingReport | None
    recent: list[SubmissionReport]
    waiting: int
    oldest_wait_s: float | None
    landed: int
    peers: int
    slots: int
    problem: str | None
    forge_problem: str | None
    repo: NotRequired[str]  # Outside a clone, where `status` shows every repository of the host.


class TargetReport(BranchReport):
    """A branch, with what a submitter needs to know besides."""

    undone: list[dict[str, str]]
    landed_heads: NotRequired[list[str]]  # The latest.
    last_undo: str | None  # The commit that it landed as.
    approvers: list[str]
    failed_audits: NotRequired[list[str]]  # The checks that a candidate must also pass plainly.


class RepositoryReport(TypedDict):
    name: str
    url: str
    problem: str | None


class StatusReport(TypedDict):
    branches: list[BranchReport]
    repositories: NotRequired[list[RepositoryReport]]


class HostReport(TypedDict):
    name: str
    state: str
    version: str
    slots: int
    containers: bool
    host_checks: bool
    labels: list[str]
    secrets: list[str]
    secret_branches: list[str]
    signer: str | None
    forge: bool
    forge_problem: str | None
    started_at: float
    up_s: float | None
    runs: list[RunReport]
    trouble: str | None


class HostsReport(TypedDict):
    hosts: list[HostReport]


class InboxReport(TypedDict):
    submitter: str
    outcomes: list[SubmissionReport]
    more: int
    waiting: int
    warnings: list[str]


def held_line(held: HoldReport, setting: Callable[[str], str] = str) -> str:
    """A pause that was given no reason has its kind for one."""
    reason = " ".join(held["reason"].split())
    return f"held ({held['kind']})" + ("" if reason == held["kind"] else f": {setting(reason)}")
