"""Deciding which submission is blamed for a failure.

A submission is `failed` when it has failed a check alone, on a tip that it waited on, and all of these hold:

1. It has failed 1 + `retries` times, in runs claimed since it was admitted.
2. That tip has passed the check in a run claimed after the first of those failures, and has not failed since.
3. Unless `retries` is 0, one of the failures was claimed with that run of the tip or after it.
4. The failures come from two hosts, or from one that made such a pass of the tip itself. On the CI, any will do.

For a split check, all of that is asked of some of its files: see `scopes`. Flaky tests get more retries.
For a check that the submission itself adds, the first is enough. "After" goes by the records' versions, not by clocks.
It is not blamed if it has passed in a larger trial that may land. It is `refused` if its runs keep ending with no
result, though the tip's run gave one.
"""

from collections.abc import Sequence

from msgspec.structs import replace

from sluice_core.base import shares
from sluice_core.base.limits import MAX_FAILED_TESTS, MAX_RUNS_WITHOUT_RESULT
from sluice_core.base.text import short, some
from sluice_core.checks import keys, verdict
from sluice_core.merge import candidates
from sluice_core.model.context import StepContext
from sluice_core.model.records import Attempt, Failure, Records, Requirement, Trial
from sluice_core.model.suites import FailedTest
from sluice_core.plan import board
from sluice_core.queue.outcomes import conclude
from sluice_core.runs import scopes, trials, wanted_runs
from sluice_core.runs.scopes import Scope
from sluice_core.runs.wanted_runs import WantedRun

# What one check shows about a submission tested alone: the run to reject it on, or the runs that are still needed.
Finding = Attempt | list[WantedRun]


def weigh(records: Records, context: StepContext, *, batch: bool) -> tuple[Records, list[WantedRun]]:
    """Reject each submission against which the evidence is complete, and list the runs needed for the others."""
    wanted: list[WantedRun] = []
    for planned in board.planned_trials(records, batch=batch):
        if not (planned.solo and planned.open_red and planned.id in records.trials):
            continue
        trial = records.trials[planned.id]
        scoped = {
            need: scopes.choose(records, context, trial, need)
            for need in trial.requirements
            if verdict.key_state(records, need.key) in ("red", "stuck")
        }
        findings = {need: _weigh(records, context, trial, need, scope) for need, scope in scoped.items()}
        if proven := {need: found for need, found in findings.items() if isinstance(found, Attempt)}:
            if _is_genuine(records, context, trial):
                records = _reject(records, context, trial, proven, scoped)
            else:
                records = trials.remove(records, [planned.id])
        elif missing := [found for found in findings.values() if isinstance(found, list) and found]:
            wanted += missing[0]
        elif not planned.live:
            records = trials.remove(records, [planned.id])  # Its tip was at fault, and is gone.
    return records, _one_run_of_each_tip(records, wanted)


def _one_run_of_each_tip(records: Records, wanted: list[WantedRun]) -> list[WantedRun]:
    """It takes the files of every suspect that it is to serve."""
    due = [one for one in wanted if not one.members and not wanted_runs.going(records, one.key, one.share)]

    def joined(one: WantedRun) -> WantedRun:
        chosen = shares.union(other.share for other in due if other.key == one.key)
        return replace(one, share=shares.write(chosen, shares.total(one.share)))

    return [joined(one) if one.share and one in due else one for one in wanted]


def _weigh(records: Records, context: StepContext, trial: Trial, need: Requirement, scope: Scope) -> Finding:
    # The same files may have been submitted before, and have failed for a cause that is gone.
    admitted_in = records.submissions[trial.members[0]].admitted_in
    failures = verdict.claimed_since(verdict.covering(records, need.key, scope.share, "failed"), admitted_in)
    unjudged = verdict.claimed_since(verdict.latest_unjudged(records, need.key, scope.share), admitted_in)
    again = wanted_runs.of_trial(records, trial, need, scope.share)
    if len(unjudged) >= MAX_RUNS_WITHOUT_RESULT:
        return _weigh_unjudged(records, need, again, unjudged)
    enough = len(failures) > scope.retries
    if need.tip_key is None:
        return failures[-1] if enough else [again]
    if verdict.tip_is_red(records, need.tip_key, need.retries) or verdict.tip_is_stuck(records, need.tip_key):
        return [] if enough else [again]

    tip = wanted_runs.of_tip(records, need.check, need.tip_key, trial.base, scope.tip_share)
    if not failures:
        return [again, tip] if scope.doubts_the_tip and not verdict.latest_passes(records, tip.key) else [again]
    first, last = failures[0], failures[-1]
    passes = verdict.claimed_since(verdict.latest_passes(records, tip.key, tip.share), first.recorded_in)
    if not passes:
        going = [run for run in wanted_runs.going(records, tip.key, tip.share) if run.claimed_in >= first.recorded_in]
        if not scope.retries or (going and _has_failed_again(scope, failures, going[0].claimed_in)):
            return [tip]
        return [tip, replace(again, beside=wanted_runs.Beside(tip.key, first.recorded_in, tip.share))]
    if not _has_failed_again(scope, failures, passes[0].claimed_in):
        return [again]
    if (
        last.on_ci
        or any(failure.host != last.host for failure in failures)
        or any(run.host == last.host for run in passes)
    ):
        return last
    return _second_opinion(records, context, last.host, again, tip)


def _has_failed_again(scope: Scope, failures: Sequence[Attempt], tip_claimed_in: int) -> bool:
    """Whether it has used up its retries, with one failure claimed no earlier than that run of the tip."""
    if not scope.retries:
        return True
    return len(failures) > scope.retries and bool(verdict.claimed_since(failures, tip_claimed_in))


def _second_opinion(
    records: Records, context: StepContext, host: str, again: WantedRun, tip: WantedRun
) -> list[WantedRun]:
    """Either another host fails it too, or this host passes the tip. Whichever is begun first will do."""
    if wanted_runs.going(records, again.key, again.share):
        return [again]
    has_begun = any(run.host == host for run in wanted_runs.going(records, tip.key, tip.share))
    return [tip] if has_begun or context.me.card.host == host else [again]


def _weigh_unjudged(records: Records, need: Requirement, again: WantedRun, unjudged: Sequence[Attempt]) -> Finding:
    if need.tip_key is None:
        return unjudged[-1]
    if verdict.tip_is_stuck(records, need.tip_key):
        return []
    since = unjudged[0].claimed_in
    judged = [
        attempt
        for attempt in verdict.covering(records, need.tip_key)
        if attempt.verdict != "unjudged" and attempt.claimed_in >= since
    ]
    if not judged:
        return [wanted_runs.of_tip(records, need.check, need.tip_key, again.base)]
    # An outage may have ended just before the tip ran, so the submission has one run after it.
    if unjudged[-1].claimed_in < judged[0].recorded_in:
        return [again]
    return unjudged[-1]


def _is_genuine(records: Records, context: StepContext, trial: Trial) -> bool:
    """The records could tie another tree's failure to this submission, so its keys are worked out again."""
    base = keys.read_tip(context.ask, records.branch, trial.base) if context.is_on_branch(trial.base) else None
    found = candidates.requirements(records, context.ask, base, trial.members) if isinstance(base, keys.Tip) else None
    return found is not None and set(trial.requirements) <= found[1].keys()


def _reject(
    records: Records,
    context: StepContext,
    trial: Trial,
    proven: dict[Requirement, Attempt],
    scoped: dict[Requirement, Scope],
) -> Records:
    (id,) = trial.members
    failed = {need: last for need, last in proven.items() if last.verdict == "failed"}
    failures = tuple(
        Failure(
            check=need.check,
            key=need.key,
            base=trial.base,
            host=last.host,
            run=last.run,
            log_tail=last.log_tail,
            url=last.url,
            tests=_failed_tests(records, need.key),
            files=tuple(filter(str.isprintable, scoped[need].files))[:MAX_FAILED_TESTS],
        )
        for need, last in (failed or proven).items()
    )
    names = ", ".join(dict.fromkeys(failure.check for failure in failures))
    where = f"{records.branch}@{short(trial.base)} + {id}"
    cause = next(iter((failed or proven).values())).reason
    submission = records.submissions[id]
    if failed:
        tests = [test.name for failure in failures for test in failure.tests]
        why = f"{some(tests)}: " * bool(tests) + f"{names} failed on {where}" + (f" ({cause})" if cause else "")
        return conclude(records, submission, "failed", why, context.now, failures=failures)
    why = f"it cannot be judged: {names} keeps giving no result on {where} ({cause})"
    return conclude(records, submission, "refused", why, context.now, failures=failures)


def _failed_tests(records: Records, key: str) -> tuple[FailedTest, ...]:
    """Of all its shards, each test as it last failed."""
    found = {(test.name, test.file): test for failure in verdict.unlifted(records, key) for test in failure.tests}
    return tuple(found.values())[:MAX_FAILED_TESTS]
