"""Repairing what a machine can mend, in the queue's order.

- A repair is made on the unblocked work ahead that it collides with. If that does not land, the round begins again.
  On a red branch any work may stay undecided, so there it is made only on what the submission depends on.
- The repairs that apply run in the policy's order. One for a failure is followed by the checks, before the next.
- A submission waits for the repair of one ahead that it collides with, if that is quick or is that one's second.
  Otherwise it goes past. Nobody waits for one that awaits a person.
- When no repair is left to try, the author's head gets the outcome that it has earned.
"""

from collections.abc import Sequence

from msgspec.structs import replace

from sluice_core.base.text import some
from sluice_core.checks import forge_gate, repair_rules, trust, verdict
from sluice_core.checks.keys import Tip
from sluice_core.merge import examine
from sluice_core.model.blockers import InRepair, Suspected, Untouched
from sluice_core.model.context import StepContext
from sluice_core.model.outcomes import Failed, Refused
from sluice_core.model.records import Records
from sluice_core.model.repairs import FailedRepair, PlannedRepair, RepairStep, Trouble
from sluice_core.model.runs import Attempt
from sluice_core.model.submissions import Submission
from sluice_core.plan.bars import Bars
from sluice_core.policy.model import Repair, TroubleKind
from sluice_core.queue import hosts, lookup, order
from sluice_core.queue.outcomes import conclude, put, without_trials_of
from sluice_core.repairs import basis, refs, tasks
from sluice_core.repairs.basis import Basis
from sluice_core.runs import leases, tip_runs
from sluice_core.runs.wanted_runs import WantedRun

MAX_QUICK_REPAIR_S = 15


def reject(
    records: Records, context: StepContext, tip: Tip, submission: Submission, outcome: Failed | Refused
) -> Records:
    """Blame has its evidence. That ends the submission, unless it is a repair's doing, or one may mend it."""
    is_red = bool(records.hold and records.hold.kind == "red")
    if submission.mending.steps and (is_red or not isinstance(outcome, Failed)):
        submission = repair_rules.spoiled(submission, f"after it, {outcome.reason}")
    elif submission.mending.steps and isinstance(outcome, Failed):
        submission = submission.with_progress(trouble=Trouble(failed=outcome))
    elif isinstance(outcome, Failed) and not is_red and _for_failure(records, context, tip, submission, outcome):
        submission = submission.with_mending(earned=outcome).with_progress(trouble=Trouble(failed=outcome))
    else:
        return _conclude(records, context, tip, submission, outcome)
    context.followup.again = True
    return without_trials_of(put(records, submission.with_progress(suspicion=None)), submission.id)


def void(records: Records, context: StepContext, id: str, why: str) -> Records:
    """The failure that it was repaired for is not mended, though the checks pass."""
    submission = records.submissions[id]
    submission = repair_rules.spoiled(submission, f"after it, {why}")
    submission = submission.with_progress(trouble=Trouble(failed=submission.mending.earned), suspicion=None)
    context.followup.again = True
    return without_trials_of(put(records, submission), id)


def advance(records: Records, context: StepContext, tip: Tip) -> tuple[Records, list[WantedRun]]:
    if not tip.policy.repairs and not any(one.mending.steps or one.progress.trouble for one in lookup.waiting(records)):
        return records, []
    line = _Line(records, context, tip)
    for id in order.ranks(records):
        line.take_up(id)
    return line.records, line.wanted


def _for_failure(
    records: Records, context: StepContext, tip: Tip, submission: Submission, failed: Failed
) -> list[Repair]:
    repairs = repair_rules.available(records, context.cards, tip.policy, submission)
    return repairs and repair_rules.for_failure(repairs, failed, examine.touched(context.ask, submission))


def _conclude(
    records: Records, context: StepContext, tip: Tip, submission: Submission, outcome: Failed | Refused
) -> Records:
    if tip.policy.repairs and isinstance(outcome, Failed):
        applying = repair_rules.for_failure(tip.policy.repairs, outcome, examine.touched(context.ask, submission))
        submission = repair_rules.with_unrun(records, context.cards, submission, applying)
    return conclude(records, submission, outcome, context.now)


class _Line:
    """One pass down the queue."""

    def __init__(self, records: Records, context: StepContext, tip: Tip) -> None:
        self.records, self.wanted = records, list[WantedRun]()
        self._context, self._ask, self._tip = context, context.ask, tip
        self._unrunnable, _ = tip_runs.unrunnable(records, context, tip)
        self._bars = Bars(records, context.cards, tip.policy)
        self._unblocked: list[str] = []  # Those so far that nothing keeps from being decided.
        self._ready: Sequence[str] = ()  # Those of them that the present submission's repair may be made on.
        self._dependencies = order.dependencies(records) if records.hold and records.hold.check else None
        self._awaited: list[Submission] = []  # Those so far whose repair others wait for.
        self._in_trials = {id for trial in records.trials.values() for id in trial.members}

    def take_up(self, id: str) -> None:
        before = self.records.submissions[id]
        if id in self._context.out_of_reach or not before.analysis:
            return
        self._ready = self._unblocked
        if self._dependencies is not None:
            below = {*order.dependencies_first([id], self._dependencies)}
            self._ready = [one for one in self._unblocked if one in below]
        if not basis.stands(self.records, before.mending.ahead, self._ready):
            self._put(before.unrepaired())
        if self._may_run(submission := self.records.submissions[id]):
            self._mend(submission)
        elif submission.progress.trouble:
            self._put(submission.with_trouble(planned=None, behind=()))
        after = self.records.submissions[id]
        if after.mending.commit != before.mending.commit:
            self.records = without_trials_of(self.records, id)
        is_whole = not after.progress.trouble and not forge_gate.is_yet_to_be_offered(self._tip.policy, after)
        if (
            after.waiting
            and self._may_run(after)
            and is_whole
            and not self._has_rivals(after)
            and id not in self._unrunnable
        ):
            self._unblocked.append(id)

    def _may_run(self, submission: Submission) -> bool:
        """Whether a check of it could, but for its trouble."""
        bars = (bar for bar in self._bars.own(submission) if not isinstance(bar, InRepair | Suspected | Untouched))
        return next(bars, None) is None and {*order.waits_for(self.records, submission)} <= {*self._ready}

    def _has_rivals(self, submission: Submission) -> bool:
        return any(id in self._ready for id in order.rivals(submission))

    def _available(self, submission: Submission) -> list[Repair]:
        return repair_rules.available(self.records, self._context.cards, self._tip.policy, submission)

    def _available_on_others(self, submission: Submission) -> list[Repair]:
        return repair_rules.on_others(self.records, submission, self._available(submission))

    def _put(self, submission: Submission) -> None:
        if submission != self.records.submissions[submission.id]:
            self.records = put(self.records, submission)

    def _mend(self, submission: Submission) -> None:
        if planned := submission.planned_repair:
            if ended := verdict.attempts(self.records, planned.key):
                if not (taken := self._taken_in(submission, planned, ended[-1])):
                    return
                submission = taken
            elif self._is_going(planned):
                self._want(submission, planned)
                return
        elif not submission.progress.trouble:
            if behind := self._to_wait_for(submission):
                self._put(submission.with_progress(trouble=Trouble(behind=behind)))
                return
            if not self._has_new_trouble(submission):
                return
            submission = submission.unrepaired().with_progress(trouble=Trouble())
        elif not submission.progress.trouble.failed and submission.progress.trouble.behind and submission.mending.steps:
            self._put(submission := submission.with_progress(trouble=None))  # It only waited, and may be whole still.
            self._mend(submission)
            return
        self._go_on(submission.with_trouble(planned=None, behind=()) if submission.progress.trouble else submission)

    def _is_going(self, planned: PlannedRepair) -> bool:
        """A run that is not claimed yet is planned anew, on whatever is ahead by then."""
        is_claimed = any(run.key == planned.key for run in self.records.runs.values())
        is_defined = any(repair.name == planned.name for repair in self._tip.policy.repairs)
        return is_claimed and is_defined and basis.stands(self.records, planned.ahead, self._ready)

    def _to_wait_for(self, submission: Submission) -> tuple[str, ...]:
        """One that is being tested already gives way only to a second repair."""
        awaited = (one for one in self._awaited if submission.id not in self._in_trials or _is_second(one))
        repairs = self._tip.policy.repairs
        colliding = (one.id for one in awaited if basis.collides(self.records, self._ask, submission, one, repairs))
        return () if submission.undoes else tuple(colliding)

    def _has_new_trouble(self, submission: Submission) -> bool:
        """A conflict with the tip, and a failure, are found elsewhere."""
        records, ask, repairs = self.records, self._ask, self._available_on_others(submission)
        is_in_conflict = any(id in self._ready for id in submission.progress.conflicts_with)
        if is_in_conflict and repair_rules.for_conflicts(repairs, self._tip.policy, submission.progress.conflict_paths):
            return True
        if not basis.in_the_same_paths(records, ask, submission, [submission.id], repairs):
            return False
        ids = {*basis.in_the_same_paths(records, ask, submission, self._ready, repairs)}
        ids = ids.difference(submission.progress.conflicts_with).union(order.tested_after(records, submission))
        _, onto = basis.formed(records, ask, self._tip.commit, self._ready, ids)
        return bool(basis.overlaps(ask, submission, onto, repairs))

    def _taken_in(self, submission: Submission, planned: PlannedRepair, ended: Attempt) -> Submission | None:
        """The submission after that run. None while this peer lacks the run's commit."""
        result, reason, mending = ended.repaired, ended.reason, submission.mending
        if result and result.commit not in self._context.view.repairs:
            if not refs.is_lost(self._context, result.commit):
                return None
            result, reason = None, refs.NOT_ON_THE_REMOTE
        step = result and RepairStep(name=planned.name, on=planned.on, host=ended.host, run=ended.run, result=result)
        tried = mending.tried if ended.verdict == "unjudged" else (*mending.tried, (planned.name, planned.on))
        submission = submission.with_mending(
            runs=mending.runs + 1, rounds=mending.rounds + (len(tried) == 1 and not mending.tried), tried=tried
        )
        if not step or not trust.vouches_for_repair(self._tip.policy, self.records.branch, submission, step):
            failure = FailedRepair(
                name=planned.name,
                reason=reason or "its work was not signed",
                host=ended.host,
                run=ended.run,
                is_judged=ended.verdict != "unjudged",
                ahead=tuple(planned.ahead),
            )
            return repair_rules.with_failure(submission, failure)
        if not basis.stands(self.records, planned.ahead, self._ready):
            return submission.unrepaired()
        submission = repair_rules.with_step(submission, step, planned.ahead)
        return self._mended(submission) if planned.on == "failed" else submission

    def _go_on(self, submission: Submission) -> None:
        """Plan its next repair, or end its round."""
        if not (trouble := submission.progress.trouble):
            self._put(submission)
            return
        mending = submission.mending
        if trouble.failed and self.records.hold and self.records.hold.kind == "red":
            self._put(submission)
            return
        if not mending.tried and trouble.failed and not self._for_failure(submission, trouble.failed):
            self.records = _conclude(self.records, self._context, self._tip, submission, trouble.failed)
            return
        if not mending.tried and (behind := self._to_wait_for(submission)):
            self._put(submission.with_trouble(behind=behind))
            return
        on = self._basis(submission, repairs := self._available_on_others(submission))
        if found := self._next_repair(submission, on, repairs if on.ahead else self._available(submission)):
            self._plan(submission, on, *found)
        elif not mending.tried:
            self._give_up(submission)
        elif mending.steps and not on.merge.conflicts and not trouble.failed:
            self._put(self._mended(submission))
        else:
            if trouble.failed and not on.merge.conflicts:
                submission = repair_rules.spoiled(submission, f"after it, {trouble.failed.reason}")
            else:
                by: TroubleKind | None = "conflict" if any(kind == "conflict" for _, kind in mending.tried) else None
                why = f"it left {some(on.merge.conflict_paths)} in conflict"
                submission = repair_rules.spoiled(submission, why, by)
            self._go_on(submission.with_progress(trouble=Trouble(failed=mending.earned)))

    def _for_failure(self, submission: Submission, failed: Failed) -> list[Repair]:
        return _for_failure(self.records, self._context, self._tip, submission, failed)

    def _basis(self, submission: Submission, repairs: Sequence[Repair]) -> Basis:
        tip = self._tip
        if submission.mending.steps:
            return basis.continued(self.records, self._ask, submission, tip.commit)
        return basis.choose(self.records, self._ask, tip.commit, tip.policy, submission, self._ready, repairs)

    def _next_repair(
        self, submission: Submission, on: Basis, repairs: Sequence[Repair]
    ) -> tuple[Repair, TroubleKind] | None:
        conflicts, mending = on.merge.conflict_paths, submission.mending
        failed = submission.progress.trouble.failed if submission.progress.trouble else None
        for_conflicts = repair_rules.for_conflicts(repairs, self._tip.policy, conflicts)
        has_moved = bool(mending.steps) and on.onto != basis.made_on(self._ask, submission)
        if not on.merge.commit or (conflicts and (has_moved or not (mending.tried or for_conflicts))):
            return None
        due: dict[TroubleKind, Sequence[Repair]] = {
            "conflict": for_conflicts,
            "overlap": () if has_moved else basis.overlaps(self._ask, submission, on.onto, repairs),
            "failed": self._for_failure(submission, failed) if failed and not conflicts else (),
        }
        pairs = ((repair, kind) for repair in repairs for kind in due if repair in due[kind])
        untried = [(repair, kind) for repair, kind in pairs if (repair.name, kind) not in mending.tried]
        return min(untried, key=lambda pair: pair[1] == "failed", default=None)

    def _plan(self, submission: Submission, on: Basis, repair: Repair, kind: TroubleKind) -> None:
        assert submission.analysis
        if guarded := tasks.guarded(self._ask, self._tip, on):
            submission = submission.with_analysis(
                guarded=tuple(dict.fromkeys((*submission.analysis.guarded, *guarded)))
            )
        if trust.awaits_approval(submission):
            self._put(submission)
            return
        stats = self.records.checks.stats.get(repair.command.name)
        planned = PlannedRepair(
            name=repair.name,
            on=kind,
            key=tasks.key(repair, submission, on),
            base=self._tip.commit,
            ahead=on.ahead,
            is_slow=bool(stats and stats.typical_s > MAX_QUICK_REPAIR_S),
        )
        self._want(submission, planned)

    def _want(self, submission: Submission, planned: PlannedRepair) -> None:
        context, repair = self._context, next(one for one in self._tip.policy.repairs if one.name == planned.name)
        going = [run for run in self.records.runs.values() if run.key == planned.key]
        if going and not planned.is_slow and context.waited(("slow repair", going[0].id), MAX_QUICK_REPAIR_S):
            planned = replace(planned, is_slow=True)
        self._put(submission := submission.with_trouble(planned=planned))
        if not planned.is_slow or _is_second(submission):
            self._awaited.append(submission)
        avoid = frozenset(one.host for one in submission.mending.failures if not one.is_judged)
        self.wanted.append(
            WantedRun(
                check=repair.command.name,
                key=planned.key,
                base=planned.base,
                members=(submission.id,),
                purpose="repair",
                avoid=avoid,
            )
        )
        if not going and hosts.lacks(context.card, repair.command, self.records.branch):
            for card in hosts.present(self.records, context.cards):
                if not hosts.lacks(card, repair.command, self.records.branch):
                    self.records = leases.wait_for_host(self.records, context, card.host)

    def _mended(self, submission: Submission) -> Submission:
        """It may now change other checks' keys, so it is judged anew."""
        self._context.followup.again = True
        submission = submission.with_analysis(judged_on="", reads=tuple(check.name for check in self._tip.required))
        return submission.with_progress(trouble=None, conflicts_with=(), conflict_paths=())

    def _give_up(self, submission: Submission) -> None:
        """No repair applies. If its trouble was only with those ahead, it waits for them as any other does."""
        assert submission.progress.trouble
        if failed := submission.progress.trouble.failed:
            self.records = _conclude(self.records, self._context, self._tip, submission, failed)
            return
        was_in_trouble = self.records.submissions[submission.id].progress.trouble
        self._put(submission := submission.with_progress(trouble=None))
        if was_in_trouble and not order.waits_for(self.records, submission):
            self.records = examine.judge_as_it_is(self.records, self._context, self._tip, submission)


def _is_second(submission: Submission) -> bool:
    mending = submission.mending
    return mending.rounds + (not mending.tried) >= 2
