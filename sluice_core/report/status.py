"""Building the reports on a branch, a submission and the hosts, from one snapshot."""

from collections.abc import Collection, Mapping, Sequence
from functools import cached_property
from itertools import islice

from sluice_core.base.limits import MAX_RECENT_SHOWN
from sluice_core.base.names import ci_branch
from sluice_core.checks import trust, verdict
from sluice_core.model.blockers import DropsUnapproved, ForgeBar, NeedsApproval, PutOff, WithdrawalPending
from sluice_core.model.cards import Card, with_older_stopped
from sluice_core.model.holds import Hold
from sluice_core.model.outcomes import Conflict, Failed, Rejected, Replaced
from sluice_core.model.records import Records
from sluice_core.model.repairs import FailedRepair, RepairStep
from sluice_core.model.reports import (
    BranchReport,
    FailedRepairReport,
    FailedRun,
    FailureReport,
    HoldReport,
    HostReport,
    RepairReport,
    RunReport,
    SubmissionReport,
)
from sluice_core.model.runs import FOR_AN_OUTCOME, Failure, Run
from sluice_core.model.snapshots import BranchSnapshot, Snapshot
from sluice_core.model.submissions import Submission
from sluice_core.policy.model import Policy
from sluice_core.queue import holds, hosts, lookup, migration, order, same_work, secret_scope
from sluice_core.queue.naming import other_side, source_branch
from sluice_core.report import advice, causes, reasons, tests
from sluice_core.report.blockers import Blockers
from sluice_core.report.estimate import estimates, is_overdue
from sluice_core.report.trials import trial_reports

MAX_RECENT_SEARCHED = 32

_TO_MEND = ("failed", "conflict", "refused")


class Reporter:
    """The reports on one branch. `remote` is the reader's name for the remote, for use in hints.

    `lacking` are the rejected heads that the reader has on no branch.
    """

    def __init__(
        self, snapshot: Snapshot, queue: BranchSnapshot, remote: str = "origin", lacking: Collection[str] = ()
    ) -> None:
        self._lacking = lacking
        self._now, self._queue, self._remote, self._records = snapshot.now, queue, remote, queue.records
        self._cards = migration.cards_for(queue.records, snapshot.cards)
        self._peers = hosts.present(queue.records, self._cards)
        policy, hold = queue.policy or Policy(checks=()), self.held["kind"] if self.held else None
        self.blockers = Blockers(queue.records, self._cards, policy, queue.tip, hold)
        self._waiting = [queue.records.submissions[id] for id in self.blockers.bars.ranks]
        self.places = {waiting.id: place for place, waiting in enumerate(self._waiting, 1)}
        self._landed_since: dict[bool, dict[str, str]] = {}

    @classmethod
    def of_records(cls, records: Records, cards: Mapping[str, Card], now: float, policy: Policy | None) -> "Reporter":
        """For a peer, which has just brought the records up to date."""
        queue = BranchSnapshot(records=records, tip=records.tip, policy=policy)
        return cls(Snapshot(queues={records.branch: queue}, tips={}, cards=cards, now=now), queue)

    def branch(self, *, with_finished: bool = False) -> BranchReport:
        records, intent = self._records, self._records.intent
        waiting = [self.submission(submission) for submission in self._waiting]
        for report in waiting:  # The branch's own has the output and the commits, once for all.
            if held := report["held"]:
                report["held"] = {"kind": held["kind"], "reason": held["reason"], "hint": held["hint"]}
        finished = [self.submission(submission) for submission in lookup.finished(records)] if with_finished else []
        return {
            "name": records.branch,
            "tip": self._queue.tip,
            "held": self.held,
            "submissions": waiting + finished,
            "runs": [_run(self._queue, run, self._now) for run in records.runs.values()],
            "trials": trial_reports(records, lambda run: _run(self._queue, run, self._now)),
            "landing": {"commit": intent.commit, "submissions": list(intent.members)} if intent else None,
            "recent": [self.submission(submission) for submission in self._recent()],
            "waiting": len(waiting),
            "oldest_wait_s": max((submission["waited_s"] for submission in waiting), default=None),
            "landed": records.counters.landed,
            "peers": len(self._peers),
            "slots": sum(card.slots for card in self._peers),
            "problem": self._queue.problem or None,
            "forge_problem": self.blockers.bars.forge_problem or None,
        }

    def submission(self, submission: Submission) -> SubmissionReport:
        records, now, request, stage = self._records, self._now, submission.request, submission.stage
        waiting, link, runs = submission.waiting, submission.pull_request, self.blockers.runs_of(submission)
        blockers = self.blockers.of(submission) if waiting else []
        gate = next((one for one in blockers if isinstance(one, ForgeBar | PutOff)), None)
        guarded = next((one.paths for one in blockers if isinstance(one, NeedsApproval)), ())
        guarded += tuple("lost tests" for one in blockers if isinstance(one, DropsUnapproved))
        blamed = stage.failures if isinstance(stage, Failed) else ()
        others, paths = _conflicts(submission)
        if waiting:
            reason = reasons.reason(records, blockers[0])
            hint = advice.while_waiting(records, submission, blockers, self.held)
        else:
            reason = submission.reason
            hint = advice.after_outcome(records, submission, self._remote, lacks_head=submission.head in self._lacking)
        if heir := self._landed_as(submission):
            reason, hint = f"{reason}; {heir} has since landed in its place", None
        to_mend = () if heir else blamed
        return {
            "id": submission.id,
            "branch": records.branch,
            "head": submission.head,
            "subject": submission.subject,
            "submitter": submission.submitter,
            "state": self._state(submission),
            "reason": reason,
            "commit": submission.work.commit if submission.work else None,
            "failed_checks": list(dict.fromkeys(failure.check for failure in blamed)),
            "failed_tests": tests.named(test for failure in blamed for test in failure.tests),
            "flaky_tests": tests.named(submission.flaky_tests),
            "lost_tests": tests.lost(submission.lost),
            "lost_test_count": submission.lost.count,
            "renamed_test_count": submission.lost.renamed,
            "drops_tests": submission.drops_tests or None,
            "repairs": [repair_report(step) for step in submission.mending.changes],
            "failed_repairs": [_failed_repair(failure) for failure in submission.mending.failures],
            "no_repair": request.no_repair,
            "log_tail": blamed[0].log_tail if blamed else "",
            "conflict_paths": list(paths),
            "conflicts_with": list(others),
            "conflicts": [other_side(records, id) for id in others],
            "estimate_s": self._estimates.get(submission.id) if waiting else None,
            "position": self.places.get(submission.id),
            "held": self.held if waiting else None,
            "replaced_by": stage.by if isinstance(stage, Replaced) else heir,
            "undoes": [work.id for work in submission.undoes],
            "undone_by": submission.undone_by,
            "restores": [work.id for work in submission.relations.restores],
            "including": list(request.including),
            "message": request.message or None,
            "needs_approval": ", ".join(guarded) or None,
            "pull_request": {"number": link.number, "url": link.url} if link else None,
            "gate": reasons.reason(records, gate) if gate else None,
            "waiting": waiting,
            "withdrawal_pending": WithdrawalPending() in blockers,
            "head_dropped": submission.is_head_dropped,
            "priority": submission.priority,
            "after": list(submission.after),
            "waits_for": list(order.waits_for(records, submission)) if waiting else [],
            "source": request.source,
            "submitted_at": request.at,
            "finished_at": None if waiting else submission.outcome.at,
            "waited_s": _span(request.at, now if waiting else submission.outcome.at),
            "runs": [_run(self._queue, run, now) for run in runs],
            "failures": [_failure(failure) for failure in submission.failures],
            "combination": {"base": blamed[0].base, "submissions": [submission.id]} if blamed else None,
            "reproduce": f"sluicectl checkout {submission.id}" if to_mend and not submission.is_head_dropped else None,
            "clash": causes.of_clash(submission),
            "source_branch": source_branch(submission),
            "overdue": any(is_overdue(records, run, now) for run in runs),
            "rerun": tests.rerun(records.branch, to_mend),
            "peers": len(self._peers),
            "hint": hint,
        }

    @cached_property
    def held(self) -> HoldReport | None:
        hold = holds.held(self._records, self._cards)
        if hold is None and self._queue.bad_policy:
            hold = Hold("policy", self._queue.bad_policy)
        if hold and hold.kind == "policy" and self._queue.first_policy:
            return causes.of_first_policy(self._records, self._queue.first_policy)
        if hold and hold.kind == "paused" and (pause := self._records.pause):
            allowed = [one.id for one in lookup.waiting(self._records) if one.id in pause.allow]
            return {**causes.of_hold(self._records, hold), "allow": allowed}
        return causes.of_hold(self._records, hold) if hold else None

    def _landed_as(self, submission: Submission) -> str | None:
        """Of a rejected one. The archive is read only for one that is in it."""
        if not isinstance(submission.stage, Rejected):
            return None
        is_archived = submission.id not in self._records.submissions
        if is_archived not in self._landed_since:
            self._landed_since[is_archived] = same_work.landed_since(self._records, with_archive=is_archived)
        return self._landed_since[is_archived].get(submission.id)

    def _state(self, submission: Submission) -> str:
        if submission.waiting and submission.id in self._records.landing:
            return "landing"
        return "testing" if self.blockers.runs_of(submission) else submission.state

    @cached_property
    def _estimates(self) -> Mapping[str, float]:
        return estimates(self._records, self._waiting, self.blockers, self._now)

    def _recent(self) -> list[Submission]:
        """The newest outcomes, and older rejections that no new head from their source has followed."""
        followed = {submission.request.source for submission in self._waiting}
        recent: list[Submission] = []
        for age, submission in enumerate(islice(lookup.finished(self._records), MAX_RECENT_SEARCHED)):
            source = submission.request.source
            unmended = submission.state in _TO_MEND and not (source and source in followed)
            if age < MAX_RECENT_SHOWN or (unmended and len(recent) < 2 * MAX_RECENT_SHOWN):
                recent.append(submission)
            followed.add(source)
        return recent


def host_reports(snapshot: Snapshot) -> list[HostReport]:
    """Every host that has a card. One is `silent` once the peers of any branch have lapsed its claims."""
    queues = [queue.records for queue in snapshot.queues.values()]
    heard = set(snapshot.cards)
    for records in queues:
        heard &= {card.host for card in hosts.present(records, snapshot.cards)}
    cards = with_older_stopped(snapshot.cards) if any(map(migration.is_in_this_format, queues)) else snapshot.cards
    return [_host(snapshot, card, card.host in heard) for _, card in sorted(cards.items())]


def _left_out(snapshot: Snapshot, card: Card) -> str | None:
    if card.stopped and not snapshot.cards[card.host].stopped:
        return "it runs an older release, which cannot read the records any more; upgrade it"
    for branch, queue in snapshot.queues.items():
        if queue.policy and (why := trust.why_left_out(queue.policy.signers, card)):
            return f"on {branch}, {why}"
    return None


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
                failure = _failure(last.as_failure(need.check, need.key, trial.base))
                found[need.check] = {**failure, "submissions": list(trial.members)}
    return list(found.values())


def _host(snapshot: Snapshot, card: Card, heard: bool) -> HostReport:
    now = snapshot.now
    return {
        "name": card.host,
        "state": "stopped" if card.stopped else "running" if heard else "silent",
        "version": card.version,
        "slots": card.slots,
        "containers": card.abilities.containers,
        "host_checks": card.abilities.host_checks,
        "labels": list(card.abilities.labels),
        "secrets": list(card.abilities.secrets),
        "secret_branches": secret_scope.branches(card.abilities.secret_scope),
        "signer": card.signer or None,
        "forge": card.forge is not None,
        "forge_problem": (card.forge.problem or None) if card.forge and not card.stopped else None,
        "started_at": card.started_at,
        "up_s": _span(card.started_at, now) if heard and not card.stopped else None,
        "runs": [
            _run(queue, run, now) | {"branch": queue.records.branch}
            for queue in snapshot.queues.values()
            for run in queue.records.runs.values()
            if run.takes_a_slot_of(card.host) or (run.on_ci and run.host == card.host)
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
        "explains": run.purpose not in FOR_AN_OUTCOME,
        "purpose": run.purpose,
    }


def _conflicts(submission: Submission) -> tuple[Sequence[str], Sequence[str]]:
    """The submissions that it conflicts with, and the paths."""
    if isinstance(submission.stage, Conflict):
        return submission.stage.others, submission.stage.paths
    return submission.progress.conflicts_with, submission.progress.conflict_paths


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


def repair_report(step: RepairStep) -> RepairReport:
    result = step.result
    return {
        "name": step.name,
        "on": step.on,
        "paths": list(result.paths),
        "commit": result.commit,
        "host": step.host,
        "run": step.run,
    }


def _failed_repair(failure: FailedRepair) -> FailedRepairReport:
    return {"name": failure.name, "reason": failure.reason, "host": failure.host, "run": failure.run}
