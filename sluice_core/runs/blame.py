"""Deciding which submission is blamed for a failure.

A submission is `failed` when it has failed a check alone, on a tip that it waited on, and the evidence is complete:
`scopes` says what is run, and `proof` what that must show. It is not blamed if it has passed in a larger trial that may
land. It is `refused` if its runs keep ending with no result, though the tip's run gave one. One that has passed
with too few tests is `failed` once `guarding` has the evidence.
"""

from collections.abc import Sequence

from msgspec.structs import replace

from sluice_core.base import shares
from sluice_core.base.limits import MAX_FAILED_TESTS, MAX_RUNS_WITHOUT_RESULT
from sluice_core.base.text import short, some
from sluice_core.checks import flakes, keys, verdict
from sluice_core.checks.keys import Tip
from sluice_core.merge import candidates
from sluice_core.model.context import StepContext
from sluice_core.model.outcomes import Failed, Refused
from sluice_core.model.records import Records
from sluice_core.model.runs import Attempt, Failure, Requirement, Trial
from sluice_core.model.suites import FailedTest
from sluice_core.plan import board
from sluice_core.runs import clashes, guarding, proof, repairing, scopes, sharding, trials
from sluice_core.runs.proof import Case, Finding
from sluice_core.runs.wanted_runs import WantedRun


def weigh(records: Records, context: StepContext, tip: Tip) -> tuple[Records, list[WantedRun]]:
    """Reject each submission against which the evidence is complete, and list the runs needed for the others."""
    wanted: list[WantedRun] = []
    for planned in board.planned_trials(records, batch=tip.policy.batch):
        if not (planned.solo and planned.open_red and planned.id in records.trials):
            continue
        trial = records.trials[planned.id]
        evidence = scopes.as_evidence(records, context, trial)
        cases = {
            need: scopes.case_against(evidence, context, trial, need)
            for need in trial.requirements
            if verdict.key_state(records, need.key) in ("red", "stuck")
        }
        # The hold goes by all the tip's runs. Were it red by the evidence alone, nothing would be run or held.
        of_base = records if planned.live else evidence
        findings = {need: _weigh(evidence, of_base, context, trial, need, case) for need, case in cases.items()}
        proven = {need: found for need, found in findings.items() if isinstance(found, Attempt)}
        by_guard = None if cases else guarding.rejection(records, context, trial)
        if proven or by_guard:
            if _is_from_before_an_undo(records, trial) or not _is_genuine(records, context, trial):
                records, context.followup.again = trials.remove(records, [planned.id]), True
            elif by_guard:
                records = repairing.reject(records, context, tip, *by_guard)
            elif not clashes.is_awaited(records, trial.members[0]):
                records = _reject(records, context, tip, trial, proven, cases)
        elif missing := [found for found in findings.values() if isinstance(found, list) and found]:
            wanted += missing[0]
        elif cases and not planned.live:
            records = trials.remove(records, [planned.id])  # Its tip was at fault, and is gone.
    return records, wanted


def _weigh(
    records: Records, of_base: Records, context: StepContext, trial: Trial, need: Requirement, case: Case
) -> Finding:
    admitted_in = records.submissions[trial.members[0]].admitted_in
    unjudged = verdict.claimed_since(verdict.latest_unjudged(records, need.key, case.retry.share), admitted_in)
    if len(unjudged) >= MAX_RUNS_WITHOUT_RESULT:
        return _weigh_unjudged(records, context, case, unjudged)
    if (key := need.tip_key) and (verdict.tip_is_red(of_base, key, need.retries) or verdict.tip_is_stuck(of_base, key)):
        return [] if len(case.failures) > case.retries else [case.retry]
    return proof.weigh(records, context, case)


def _weigh_unjudged(records: Records, context: StepContext, case: Case, unjudged: Sequence[Attempt]) -> Finding:
    if not case.without:
        return unjudged[-1]
    tip, since = replace(case.without, share=shares.WHOLE), unjudged[0].claimed_in
    if verdict.tip_is_stuck(records, tip.key):
        return []
    ended = verdict.claimed_since(verdict.covering(records, tip.key), since)
    judged = [one for one in ended if one.verdict != "unjudged"][:1]
    if not (judged := judged or list(verdict.first_pass(verdict.standing_passes(records, tip.key, since)))):
        return sharding.to_pass(records, context, tip, since)
    # An outage may have ended just before the tip ran, so the submission has one run after it.
    if unjudged[-1].claimed_in < max(one.recorded_in for one in judged):
        return [case.last if unjudged[-1].share == case.last.share else case.retry]
    return unjudged[-1]


def _is_from_before_an_undo(records: Records, trial: Trial) -> bool:
    """What it clashed with may be just what was taken back."""
    undos = (one.arrived for one in records.submissions.values() if one.undoes and one.arrived)
    return trial.base != records.tip and any(undo.height > trial.height for undo in undos)


def _is_genuine(records: Records, context: StepContext, trial: Trial) -> bool:
    """The records could tie another tree's failure to this submission, so its keys are worked out again."""
    base = keys.read_tip(context.ask, records.branch, trial.base) if context.is_on_branch(trial.base) else None
    found = candidates.requirements(records, context.ask, base, trial.members) if isinstance(base, keys.Tip) else None
    return found is not None and set(trial.requirements) <= found[1].keys()


def _reject(
    records: Records,
    context: StepContext,
    tip: Tip,
    trial: Trial,
    proven: dict[Requirement, Attempt],
    cases: dict[Requirement, Case],
) -> Records:
    """It is `failed` for the checks that it has failed. If there is none, it is `refused` for those with no result."""
    submission = records.submissions[trial.members[0]]
    failed = {need: last for need, last in proven.items() if last.verdict == "failed"}
    decisive = failed or proven
    failures = tuple(_failure(records, context, cases[need], last) for need, last in decisive.items())
    checks = ", ".join(dict.fromkeys(failure.check for failure in failures))
    where = f"{records.branch}@{short(trial.base)} + {submission.id}"
    cause = next(iter(decisive.values())).reason
    if not failed:
        why = f"it cannot be judged: {checks} keeps giving no result on {where} ({cause})"
        return repairing.reject(records, context, tip, submission, Refused(reason=why, failures=failures))
    for failure in failures:
        records = flakes.after_blame(records, failure, submission.admitted_in)
    known = {(flake.name, flake.file) for suite in records.checks.suites.values() for flake in suite.flakes}
    submission = replace(
        submission, flaky_tests=tuple(one for one in submission.flaky_tests if (one.name, one.file) in known)
    )
    why = f"{checks} failed on {where} ({cause})" if cause else f"{checks} failed on {where}"
    if tests := [test.name for failure in failures for test in failure.tests]:
        why = f"{some(tests)}: {why}"
    if (
        (hold := records.hold)
        and hold.kind == "red"
        and any(need.check == hold.check and not need.tip_key for need in failed)
    ):
        why += f"; {records.branch} fails {hold.check} without it too, but a change that alters a check must pass it"
    outcome = Failed(reason=why, failures=failures, clash=clashes.search_for(context, submission, trial.base))
    return repairing.reject(records, context, tip, submission, outcome)


def _failure(records: Records, context: StepContext, case: Case, last: Attempt) -> Failure:
    run = case.last
    failure = replace(last.as_failure(run.check, run.key, run.base), tests=_failed_tests(records, run.key, case))
    return scopes.with_files_to_rerun(records, context, case, failure)


def _failed_tests(records: Records, key: str, case: Case) -> tuple[FailedTest, ...]:
    """Of all its shards, each test as it last failed. One that did not fail in each retry of it is left out."""
    steady = flakes.steady_tests(case.failures)
    retried = {test.name for one in case.failures if one.share == case.retry.share for test in one.tests}
    unsteady = retried - {test.name for test in steady} if steady else set()
    found = {(test.name, test.file): test for failure in verdict.unlifted(records, key) for test in failure.tests}
    return tuple(test for test in found.values() if test.name not in unsteady)[:MAX_FAILED_TESTS]
