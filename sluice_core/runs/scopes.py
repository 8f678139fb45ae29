"""What a case for blame is tried on, where a submission has failed a check alone.

If a report named tests of a split check, the same files are run with the submission and on the tip. That is quick, but
it shows something only if the very test fails with the one and passes on the other. Otherwise the whole check stands
for the test: where none was named, where the tip lacks it or cannot run it apart, and where it has passed by itself.
"""

from collections.abc import Sequence

from msgspec.structs import replace

from sluice_core.base import shares
from sluice_core.base.limits import MAX_FAILED_TESTS
from sluice_core.checks import flakes, verdict
from sluice_core.merge import examine
from sluice_core.model.context import StepContext
from sluice_core.model.facts import TreeOf
from sluice_core.model.records import Records
from sluice_core.model.runs import Attempt, Failure, Requirement, Trial
from sluice_core.runs import definitions, wanted_runs
from sluice_core.runs.proof import Case


def as_evidence(records: Records, context: StepContext, trial: Trial) -> Records:
    """The records without the failures on other trees than the trial's, or the passes on others than its base's.

    Another member of a batch, or a later landing, could have caused such a failure.
    """
    evidence = records
    for need in trial.requirements:
        if not any(one.tree for one in verdict.attempts(records, need.key, "failed")):
            continue
        if given := definitions.resolve(records, context, wanted_runs.of_trial(records, trial, need)):
            evidence = verdict.only_on(evidence, need.key, given.tree, "failed")
            evidence = verdict.only_on(evidence, need.tip_key or "", context.ask(TreeOf(trial.base)), "passed")
    return evidence


def case_against(records: Records, context: StepContext, trial: Trial, need: Requirement) -> Case:
    whole = wanted_runs.of_trial(records, trial, need)
    tip = wanted_runs.of_tip(records, need.check, need.tip_key, trial.base) if need.tip_key else None
    case = Case(retry=whole, last=whole, without=tip, failures=(), asked=need.retries, retries=need.retries)
    if not (failures := _failures(records, trial, need)):
        undecided = [one.share for one in verdict.unlifted(records, need.key)] or verdict.stuck_shares(
            records, need.key
        )
        return replace(case, retry=wanted_runs.of_trial(records, trial, need, next(iter(undecided), shares.WHOLE)))
    case = replace(case, since=failures[0].recorded_in)
    narrow = _narrow(records, context, trial, need, case, failures)
    case = narrow or _with_the_same_files(records, context, _whole(records, trial, need, case, failures))
    return _in_case_of_a_new_flake(records, context, trial, case)


def with_files_to_rerun(records: Records, context: StepContext, case: Case, failure: Failure) -> Failure:
    """The files that a report named may fail only after others, unless they have also failed by themselves."""
    first, suite = next(iter(case.failures), None), definitions.suite_of(records, context, case.retry)
    is_named = first and first.failed and not _has_passed_apart(records, case.retry.key, first)
    ran = first.share if first else case.retry.share
    share = first.failed if first and is_named else ran

    def listed(some: str) -> tuple[tuple[str, ...], bool]:
        """As many of the files as can be kept, and whether that is all of them."""
        files = shares.arguments(some, suite) if some else ()
        kept = tuple(filter(str.isprintable, files))[:MAX_FAILED_TESTS]
        return kept, kept == files

    (files, are_all), (together, are_all_together) = listed(share), listed(ran)
    if not files or (are_all and any(one.share and shares.covers(share, one.share) for one in case.failures)):
        return replace(failure, files=files)
    return replace(failure, files=files, ran_together=together if are_all_together else ())


def _narrow(
    records: Records, context: StepContext, trial: Trial, need: Requirement, case: Case, failures: Sequence[Attempt]
) -> Case | None:
    first = failures[0]
    if not case.without or not first.failed or _has_passed_apart(records, need.key, first):
        return None
    failures = [one for one in failures if shares.covers(one.share, first.failed)]
    suite, of_tip = (definitions.suite_of(records, context, run) for run in (case.last, case.without))
    names = {test.name for test in flakes.steady_tests(failures) if test.file in of_tip}
    chosen = shares.find(shares.arguments(first.failed, suite), of_tip)
    if not names or not chosen or shares.total(first.failed) != len(suite):
        return None
    share = shares.write(chosen, len(of_tip))
    ended = verdict.claimed_since(verdict.attempts(records, case.without.key), case.since)
    if any(_casts_doubt(one, share, names) for one in ended):
        return None
    retry = wanted_runs.of_trial(records, trial, need, first.failed)
    # Without shards, files that fail apart prove nothing until the plain command has failed too.
    is_plain_due = shares.REST in suite and first.share != shares.WHOLE
    passes = [one for one in verdict.standing_passes(records, case.without.key, case.since) if one.share == share]
    return replace(
        case,
        retry=retry,
        last=case.last if is_plain_due else retry,
        without=wanted_runs.of_tip(records, need.check, case.without.key, trial.base, share),
        failures=failures,
        passes=passes,
        first_pass=passes[:1],
        retries=flakes.retries_for(records, need.key, failures, need.retries),
    )


def _casts_doubt(of_tip: Attempt, share: str, names: set[str]) -> bool:
    """Whether this run of the tip shows that a run of `share` there cannot answer for these tests."""
    if of_tip.verdict == "passed":
        return bool(share) and of_tip.share == share and names.isdisjoint(of_tip.passed)
    return bool(shares.bits(of_tip.failed or of_tip.share) & shares.bits(share))


def _whole(records: Records, trial: Trial, need: Requirement, case: Case, failures: Sequence[Attempt]) -> Case:
    """A shard that failed is retried as it is, since a pass of it is the quickest way to lift the failure."""
    first = failures[0]
    failures = [one for one in failures if shares.covers(one.share, first.share)]
    passes = verdict.standing_passes(records, need.tip_key, case.since) if need.tip_key else []
    further = flakes.FURTHER_RETRIES if first.failed and _has_passed_apart(records, need.key, first) else 0
    return replace(
        case,
        retry=wanted_runs.of_trial(records, trial, need, first.share),
        failures=failures,
        passes=passes,
        first_pass=verdict.first_pass(passes),
        retries=max(need.retries + further, flakes.retries_for(records, need.key, failures, need.retries)),
    )


def _with_the_same_files(records: Records, context: StepContext, case: Case) -> Case:
    """The tip must also pass the failed run's files in one run. They may fail together, and its shards part them."""
    if not case.without or not case.first_pass or not all(one.share for one in case.passes):
        return case
    suite, of_tip = (definitions.suite_of(records, context, run) for run in (case.last, case.without))
    chosen = shares.find(shares.arguments(case.retry.share, suite), of_tip)
    together = shares.write(chosen, len(of_tip))
    if not chosen:
        return case
    if not (passes := [one for one in case.passes if shares.covers(one.share, together)]):
        return replace(case, without=replace(case.without, share=together), first_pass=())
    return replace(case, first_pass=(*case.first_pass, passes[0]))


def _in_case_of_a_new_flake(records: Records, context: StepContext, trial: Trial, case: Case) -> Case:
    """More retries for tests that have failed on the tip too, or whose files the submission has left alone."""
    if not case.asked or not case.without or not (tests := flakes.steady_tests(case.failures)):
        return case
    on_tip = {test.name for one in verdict.attempts(records, case.without.key, "failed") for test in one.tests}
    if all(test.name in on_tip for test in tests):
        return replace(case, retries=max(case.retries, case.asked + flakes.FURTHER_RETRIES))
    touched = examine.touched(context.ask, records.submissions[trial.members[0]])
    if case.retries >= flakes.UNTOUCHED_RETRIES or any(test.file in touched for test in tests):
        return case
    # As if the policy had asked, so that the retry runs beside the tip's run, and the outcome comes no later.
    return replace(case, asked=flakes.UNTOUCHED_RETRIES, retries=flakes.UNTOUCHED_RETRIES)


def _failures(records: Records, trial: Trial, need: Requirement) -> list[Attempt]:
    """Those since it was admitted. The same files may have been submitted before, and failed for a cause now gone."""
    admitted_in = records.submissions[trial.members[0]].admitted_in
    found = verdict.claimed_since(verdict.unlifted(records, need.key), admitted_in)
    if need.tip_key and verdict.has_no_tests(records, need.tip_key):
        return [one for one in found if one.ran != "no test"]
    return found


def _has_passed_apart(records: Records, key: str, failure: Attempt) -> bool:
    return any(flakes.has_passed_in(one, failure) for one in verdict.attempts(records, key, "passed"))
