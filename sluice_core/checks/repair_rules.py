"""Which repairs may be tried for a submission, and what becomes of their work.

A repair is tried until it has failed `attempts` times, if some running host can do it. It has failed if its run did,
or if the trouble remains when its round ends. A failure on top of other work may be that work's doing, so it is
forgiven if that does not land. Meanwhile it counts only against more tries on top of others. No undo is repaired.
"""

from collections.abc import Collection, Iterable, Mapping

from msgspec.structs import replace

from sluice_core.base import patterns
from sluice_core.base.limits import MAX_REASON_CHARS, MAX_RUNS_WITHOUT_RESULT
from sluice_core.base.text import one_line
from sluice_core.checks import trust
from sluice_core.model.cards import Card
from sluice_core.model.outcomes import Failed
from sluice_core.model.records import Records
from sluice_core.model.repairs import FailedRepair, RepairStep
from sluice_core.model.states import State
from sluice_core.model.submissions import Submission
from sluice_core.model.suites import FailedTest
from sluice_core.policy.model import URL_FILES, Policy, Repair, TroubleKind
from sluice_core.queue import hosts, lookup

MAX_REPAIR_RUNS = 20


def available(records: Records, cards: Mapping[str, Card], policy: Policy, submission: Submission) -> list[Repair]:
    """To be tried on the tip, in the policy's order."""
    if not policy.repairs or not _may_be_repaired(submission):
        return []
    failures = _made_on_work_that_is(records, submission, "landed")
    running = hosts.present(records, cards) if submission.mending.runs < MAX_REPAIR_RUNS else []
    return [
        repair
        for repair in policy.repairs
        if not _is_spent(repair, failures)
        if any(not hosts.lacks(card, repair.command, records.branch) for card in running)
    ]


def with_unrun(
    records: Records, cards: Mapping[str, Card], submission: Submission, applying: Iterable[Repair]
) -> Submission:
    """For one that is about to be rejected: which of the repairs for its trouble no running host can do."""
    running, unrun = hosts.present(records, cards), {}
    for repair in applying if _may_be_repaired(submission) else ():
        faults = {card.host: hosts.lacks(card, repair.command, records.branch) for card in running}
        if faults and all(faults.values()):
            unrun[repair.name] = one_line(": ".join(min(faults.items())), MAX_REASON_CHARS // 2)
    return submission.with_mending(unrun=unrun)


def _may_be_repaired(submission: Submission) -> bool:
    return not (submission.undoes or submission.request.no_repair)


def on_others(records: Records, submission: Submission, repairs: Iterable[Repair]) -> list[Repair]:
    """Those of the available repairs that may be tried on top of waiting work too."""
    failures = _made_on_work_that_is(records, submission, "landed", "queued")
    return [repair for repair in repairs if not _is_spent(repair, failures)]


def _made_on_work_that_is(records: Records, submission: Submission, *states: State) -> list[FailedRepair]:
    failures = submission.mending.failures
    return [one for one in failures if all(lookup.state_of(records, id) in states for id in one.ahead)]


def _is_spent(repair: Repair, failures: Iterable[FailedRepair]) -> bool:
    judged = [failure.is_judged for failure in failures if failure.name == repair.name]
    return judged.count(True) >= repair.attempts or judged.count(False) >= MAX_RUNS_WITHOUT_RESULT


def for_conflicts(repairs: Iterable[Repair], policy: Policy, paths: Collection[str]) -> list[Repair]:
    """There is none if one of the paths is not a repair's to change."""
    if any(needs_approval(policy, path) for path in paths):
        return []
    return [repair for repair in repairs if "conflict" in repair.on and is_in_reach(repair, paths)]


def for_failure(repairs: Iterable[Repair], failed: Failed, changed: Collection[str]) -> list[Repair]:
    """The trouble is in the files that the submission has `changed`, and in those of the tests that failed."""
    checks, paths = {failure.check for failure in failed.failures}, {*changed, *files_that_failed(failed)}
    return [
        repair
        for repair in repairs
        if "failed" in repair.on and is_in_reach(repair, paths) and (not repair.checks or checks & {*repair.checks})
    ]


def is_in_reach(repair: Repair, paths: Collection[str]) -> bool:
    return any(not repair.paths or patterns.matches(repair.paths, path) for path in paths)


def files_that_failed(failed: Failed | None) -> set[str]:
    failures = failed.failures if failed else ()
    return {test.file for failure in failures for test in failure.tests if test.file}


def needs_approval(policy: Policy, path: str) -> bool:
    return trust.is_guarded_path(policy, path) or path in URL_FILES


def with_step(submission: Submission, step: RepairStep, ahead: dict[str, str]) -> Submission:
    mending, trouble = submission.mending, submission.progress.trouble
    made_for = dict(mending.made_for)
    for failure in trouble.failed.failures if trouble and trouble.failed else ():
        tests = (FailedTest(test.name, test.file) for test in (*made_for.get(failure.check, ()), *failure.tests))
        made_for[failure.check] = tuple(dict.fromkeys(tests))
    return submission.with_mending(steps=(*mending.steps, step), ahead=ahead, made_for=made_for)


def with_failure(submission: Submission, failure: FailedRepair) -> Submission:
    failure = replace(failure, reason=one_line(failure.reason, MAX_REASON_CHARS // 2))
    return submission.with_mending(failures=(*submission.mending.failures, failure))


def spoiled(submission: Submission, why: str, by: TroubleKind | None = None) -> Submission:
    """Its round has ended, and has not helped. That counts against each repair that had a part in it.

    If one kind of trouble is left, those `by` whom it should have been mended are charged, and no others.
    """
    mending = submission.mending
    steps = [step for step in mending.steps if step.on == by] if by else mending.changes or mending.steps
    for step in {step.name: step for step in steps}.values():
        failure = FailedRepair(name=step.name, reason=why, host=step.host, run=step.run, ahead=tuple(mending.ahead))
        submission = with_failure(submission, failure)
    return submission.unrepaired()
