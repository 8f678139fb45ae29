"""Building the reports on a branch, a submission and the hosts, from one snapshot."""

from collections.abc import Mapping
from functools import cached_property
from itertools import islice

from msgspec import Struct

from sluice_core.base.limits import MAX_RECENT_SHOWN
from sluice_core.base.names import ci_branch
from sluice_core.checks import forge_gate, trust, verdict
from sluice_core.intake import callbacks
from sluice_core.merge.first_policy import FirstPolicy
from sluice_core.model.cards import Card
from sluice_core.model.history import Event
from sluice_core.model.records import Failure, Hold, Records, Run, Submission
from sluice_core.model.reports import (
    BranchReport,
    FailedRun,
    FailureReport,
    HoldReport,
    HostReport,
    RunReport,
    SubmissionReport,
)
from sluice_core.policy.model import Policy
from sluice_core.queue import holds, hosts, lookup, order, secret_scope
from sluice_core.queue.naming import other_side, source_branch
from sluice_core.report import causes, tests
from sluice_core.report.advice import next_step, no_admitter, why_waiting
from sluice_core.report.estimate import estimates, is_overdue
from sluice_core.report.trials import trial_reports

MAX_RECENT_SEARCHED = 32

_TO_MEND = ("failed", "conflict", "refused")


class BranchSnapshot(Struct, frozen=True, kw_only=True):
    """One branch as a reader finds it, with its arrivals admitted."""

    records: Records
    tip: str | None
    problem: str = ""  # Why its records cannot be read. `records` is then empty.
    policy: Policy | None = None
    bad_policy: str = ""  # What is wrong with the tip's policy, which no peer may have seen yet.
    first_policy: FirstPolicy | None = None  # If it has none, and may get one through the queue.
    unrecorded: tuple[Event, ...] = ()  # What has happened while the peers had no cause to write.
    untimed: Records | None = None  # The records before the reader's clock began or ended a pause, if it did.


class Snapshot(Struct, frozen=True, kw_only=True):
    queues: Mapping[str, BranchSnapshot]
    tips: Mapping[str, str]  # Of every branch, with a queue or not.
    cards: Mapping[str, Card]
    now: float
    default_branch: str | None = None


class Reporter:
    """The reports on one branch. `remote` is the reader's name for the remote, for use in hints."""

    def __init__(self, snapshot: Snapshot, queue: BranchSnapshot, remote: str = "origin") -> None:
        self._snapshot, self._queue, self._remote = snapshot, queue, remote
        self._records = queue.records
        self._waiting = order.in_order(queue.records)
        self._places = {waiting.id: place for place, waiting in enumerate(self._waiting, 1)}
        self._peers = hosts.present(queue.records, snapshot.cards)
        self._stopped_admitters = callbacks.stopped_admitters(snapshot.cards)
        self._barrier = forge_gate.Barrier(queue.records, snapshot.cards, queue.policy or Policy(checks=()))

    def branch(self, *, with_finished: bool = False) -> BranchReport:
        records, intent = self._records, self._records.intent
        waiting = [self.submission(submission) for submission in self._waiting]
        for report in waiting:  # The branch's own has the output and the commits, once for all.
            report["held"] = (held := report["held"]) and {
                "kind": held["kind"],
                "reason": held["reason"],
                "hint": held["hint"],
            }
        finished = [self.submission(submission) for submission in lookup.finished(records)] if with_finished else []
        return {
            "name": records.branch,
            "tip": self._queue.tip,
            "held": self._held,
            "submissions": waiting + finished,
            "runs": [_run(self._queue, run, self._snapshot.now) for run in records.runs.values()],
            "trials": trial_reports(records, lambda run: _run(self._queue, run, self._snapshot.now)),
            "landing": {"commit": intent.commit, "submissions": list(intent.members)} if intent else None,
            "recent": [self.submission(submission) for submission in self._recent()],
            "waiting": len(waiting),
            "oldest_wait_s": max((submission["waited_s"] for submission in waiting), default=None),
            "landed": records.landed,
            "peers": len(self._peers),
            "slots": sum(card.slots for card in self._peers),
            "problem": self._queue.problem or None,
            "forge_problem": self._barrier.problem or None,
        }

    def submission(self, submission: Submission) -> SubmissionReport:
        records, now = self._records, self._snapshot.now
        intent, waiting = records.intent, submission.waiting
        runs = self._runs_of.get(submission.id, {}) if waiting else {}
        state: str = submission.state
        if waiting and intent and submission.id in intent.members:
            state = "landing"
        elif runs:
            state = "testing"
        failures, link = submission.failures, submission.pull_request
        blamed = failures if state == "failed" else ()
        report: SubmissionReport = {
            "id": submission.id,
            "branch": records.branch,
            "head": submission.head,
            "subject": submission.subject,
            "submitter": submission.submitter,
            "state": state,
            "reason": submission.reason,
            "commit": submission.work.commit if submission.work else None,
            "failed_checks": list(dict.fromkeys(failure.check for failure in blamed)),
            "failed_tests": tests.named(test for failure in blamed for test in failure.tests),
            "flaky_tests": tests.named(submission.flaky_tests),
            "log_tail": blamed[0].log_tail if blamed else "",
            "conflict_paths": list(submission.conflict_paths),
            "conflicts_with": list(submission.conflicts_with),
            "conflicts": [other_side(records, id) for id in submission.conflicts_with],
            "estimate_s": self._estimates.get(submission.id),
            "position": self._places.get(submission.id),
            "held": self._held if waiting else None,
            "replaced_by": submission.replaced_by,
            "undoes": [work.id for work in submission.undoes],
            "undone_by": submission.undone_by,
            "restores": [work.id for work in submission.restores],
            "including": list(submission.including),
            "message": submission.message or None,
            "needs_approval": submission.shape.guarded
            if submission.shape and trust.awaits_approval(submission)
            else None,
            "pull_request": {"number": link.number, "url": link.url} if link else None,
            "gate": self._gate(submission) or None,
            "waiting": waiting,
            "withdrawal_pending": bool(waiting and intent and submission.id in intent.withdrawn),
            "priority": submission.priority,
            "after": list(submission.after),
            "waits_for": list(order.waits_for(records, submission)) if waiting else [],
            "source": submission.source,
            "submitted_at": submission.submitted_at,
            "finished_at": None if waiting else submission.finished_at,
            "waited_s": _span(submission.submitted_at, now if waiting else submission.finished_at),
            "runs": [_run(self._queue, run, now) for run in runs.values()],
            "failures": [_failure(failure) for failure in failures],
            "combination": {"base": blamed[0].base, "submissions": [submission.id]} if blamed else None,
            "reproduce": f"sluicectl checkout {submission.id}" if blamed else None,
            "clash": causes.of_clash(submission),
            "source_branch": source_branch(submission),
            "overdue": any(is_overdue(records, run, now) for run in runs.values()),
            "rerun": tests.rerun(records.branch, blamed),
            "peers": len(self._peers),
            "hint": None,
        }
        if waiting:
            report["reason"] = why_waiting(report, records, self._capacity, exists=self._queue.tip is not None)
        report["hint"] = next_step(report, records, submission, self._remote)
        awaits_admit = not submission.vetted or submission.id + callbacks.AGAIN in records.chores
        if state == "queued" and awaits_admit and self._stopped_admitters and not self._held and not report["gate"]:
            report["reason"], report["hint"] = no_admitter(self._stopped_admitters)
            report["estimate_s"] = None
        return report

    def _gate(self, submission: Submission) -> str:
        """What the forge or the `admit` command makes it wait for."""
        if not submission.waiting or submission.id in self._records.landing:
            return ""
        is_put_off = submission.not_yet and any(card.admits for card in self._snapshot.cards.values())
        return self._barrier(submission) or (f"the admit command says: {submission.not_yet}" if is_put_off else "")

    @cached_property
    def _held(self) -> HoldReport | None:
        hold = holds.held(self._records, self._snapshot.cards)
        if hold is None and self._queue.bad_policy:
            hold = Hold("policy", self._queue.bad_policy)
        if hold and hold.kind == "policy" and self._queue.first_policy:
            return causes.of_first_policy(self._records, self._queue.first_policy)
        return causes.of_hold(self._records, hold) if hold else None

    @cached_property
    def _estimates(self) -> Mapping[str, float]:
        """Nobody can say when a hold will be lifted, so only those let through a pause have one then."""
        records, queue = self._records, [submission for submission in self._waiting if not self._gate(submission)]
        if self._held:
            allowed = order.let_through(records) if self._held["kind"] == "paused" else ()
            queue = [submission for submission in queue if submission.id in allowed]
        return estimates(records, queue, self._runs_of, self._capacity, self._snapshot.now)

    @cached_property
    def _capacity(self) -> int:
        checks = self._queue.policy.checks if self._queue.policy else ()
        return hosts.capacity(self._peers, [check for check in checks if check.required])

    @cached_property
    def _runs_of(self) -> Mapping[str, Mapping[str, Run]]:
        """The runs that bear on each submission. A key may serve more trials than it was claimed for."""
        pairs = [(run, run.members) for run in self._records.runs.values()]
        pairs += [
            (run, trial.members)
            for trial in self._records.trials.values()
            for requirement in trial.requirements
            for run in self._records.runs.values()
            if run.key == requirement.key
        ]
        found: dict[str, dict[str, Run]] = {}
        for run, members in pairs:
            for id in members:
                found.setdefault(id, {})[run.id] = run
        return found

    def _recent(self) -> list[Submission]:
        """The newest outcomes, and older rejections that no new head from their source has followed."""
        followed = {submission.source for submission in self._waiting}
        recent: list[Submission] = []
        for age, submission in enumerate(islice(lookup.finished(self._records), MAX_RECENT_SEARCHED)):
            unmended = submission.state in _TO_MEND and not (submission.source and submission.source in followed)
            if age < MAX_RECENT_SHOWN or (unmended and len(recent) < 2 * MAX_RECENT_SHOWN):
                recent.append(submission)
            followed.add(submission.source)
        return recent


def host_reports(snapshot: Snapshot) -> list[HostReport]:
    """Every host that has a card. One is `silent` once the peers of any branch have lapsed its claims."""
    queues = [queue.records for queue in snapshot.queues.values()]
    heard = set(snapshot.cards)
    for records in queues:
        heard &= {card.host for card in hosts.present(records, snapshot.cards)}
    return [_host(snapshot, card, card.host in heard) for _, card in sorted(snapshot.cards.items())]


def _left_out(snapshot: Snapshot, card: Card) -> str | None:
    reasons = (
        f"on {branch}, {why}"
        for branch, queue in snapshot.queues.items()
        if queue.policy and (why := trust.why_left_out(queue.policy.signers, card))
    )
    return next(reasons, None)


def failed_runs(records: Records, submission: Submission) -> list[FailedRun]:
    """The runs that a submission was rejected on or, while it waits, its trials' failures so far."""
    if not submission.waiting:
        # A check that is not required ran on the landed commit, which is then the base.
        members = [] if submission.state in ("landed", "undone") else [submission.id]
        return [{**_failure(failure), "submissions": members} for failure in submission.failures]
    found: dict[str, FailedRun] = {}
    # The smallest combination says most about this submission, so it comes last and wins.
    for trial in sorted(records.trials.values(), key=lambda trial: -len(trial.members)):
        for need in trial.requirements if submission.id in trial.members else ():
            for last in verdict.unlifted(records, need.key)[-1:]:
                found[need.check] = {
                    "check": need.check,
                    "host": last.host,
                    "run": last.run,
                    "base": trial.base,
                    "log_tail": last.log_tail,
                    "url": last.url or None,
                    "submissions": list(trial.members),
                }
    return list(found.values())


def _host(snapshot: Snapshot, card: Card, heard: bool) -> HostReport:
    now = snapshot.now
    return {
        "name": card.host,
        "state": "stopped" if card.stopped else "running" if heard else "silent",
        "version": card.version,
        "slots": card.slots,
        "containers": card.containers,
        "host_checks": card.host_checks,
        "labels": list(card.labels),
        "secrets": list(card.secrets),
        "secret_branches": secret_scope.branches(card.secret_scope),
        "signer": card.signer or None,
        "forge": card.forge is not None,
        "started_at": card.started_at,
        "up_s": _span(card.started_at, now) if heard and not card.stopped else None,
        "runs": [
            _run(queue, run, now) | {"branch": queue.records.branch}
            for queue in snapshot.queues.values()
            for run in queue.records.runs.values()
            if run.host == card.host and not run.on_ci
        ],
        "trouble": card.trouble or _left_out(snapshot, card),
    }


def _run(queue: BranchSnapshot, run: Run, now: float) -> RunReport:
    check = next((one for one in queue.policy.checks if one.name == run.check), None) if queue.policy else None
    return {
        "id": run.id,
        "check": run.check,
        "host": run.host,
        "base": run.base,
        "submissions": list(run.members),
        "started_at": run.started_at,
        "elapsed_s": _span(run.started_at, now),
        "ci_branch": ci_branch(queue.records.branch, run.id) if run.on_ci else None,
        "shard": tests.shard(run.share, check),
        "explains": run.purpose != "decide",
        "purpose": run.purpose,
    }


def _span(start: float, end: float) -> float:
    """The two times come from different hosts' clocks, so the end may seem to come first."""
    return round(max(0.0, end - start), 3) if start else 0.0


def _failure(run: Failure) -> FailureReport:
    return {
        "check": run.check,
        "base": run.base,
        "host": run.host,
        "run": run.run,
        "log_tail": run.log_tail,
        "url": run.url or None,
    }
