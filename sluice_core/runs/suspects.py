"""Submissions that narrow probes point at. Each is tried alone, with only its files, while the others go on.

If it fails, `blame` takes over. If it passes, it may clash with one that was ahead of it, so it is tried once more when
those have landed. After that it is acquitted, and joins batches again.
"""

from collections.abc import Iterable, Sequence

from msgspec.structs import replace

from sluice_core.base import shares
from sluice_core.checks import verdict
from sluice_core.checks.keys import Tip
from sluice_core.model.context import StepContext
from sluice_core.model.records import Records
from sluice_core.model.runs import Trial
from sluice_core.model.submissions import Submission
from sluice_core.model.suites import Suspicion
from sluice_core.plan.bars import Bars
from sluice_core.plan.planner import Start
from sluice_core.queue import lookup, order
from sluice_core.queue.outcomes import put
from sluice_core.runs import definitions, forming, trials, wanted_runs
from sluice_core.runs.wanted_runs import WantedRun

MAX_SUSPECT_FILES = 200


def ids(records: Records) -> list[str]:
    return [submission.id for submission in records.submissions.values() if submission.progress.suspicion]


def set_aside(
    records: Records, check: str, located: Iterable[tuple[str, Sequence[str]]], screened: Iterable[str]
) -> Records:
    """`located` pairs a suspect with the files that fail once it is added. The trials that hold one are dropped."""
    files = dict(located)
    for id in screened:
        records = put(records, records.submissions[id].with_progress(screened=True))
    for id, own in files.items():
        can_be_kept = len(own) <= MAX_SUSPECT_FILES and all(map(str.isprintable, own))
        suspicion = Suspicion(check=check, files=tuple(own) if can_be_kept else ())
        records = put(records, records.submissions[id].with_progress(screened=False, suspicion=suspicion))
    batches = {id: trial for id, trial in records.trials.items() if len(trial.members) > 1}
    return trials.remove(records, [id for id, trial in batches.items() if not files.keys().isdisjoint(trial.members)])


def forget(records: Records) -> Records:
    """On a tip that fails by itself, probes point at anybody."""
    for submission in (one for one in lookup.waiting(records) if one.progress.suspicion or one.progress.screened):
        records = put(records, submission.with_progress(suspicion=None, screened=False))
    return trials.remove(records, [id for id, trial in records.trials.items() if trial.narrowing])


def try_alone(
    records: Records, context: StepContext, tip: Tip, bars: Bars, testable: Iterable[str]
) -> tuple[Records, list[WantedRun]]:
    wanted: list[WantedRun] = []
    screened = [records.submissions[id].number for id in testable if records.submissions[id].progress.screened]
    for id in ids(records):
        submission = records.submissions[id]
        if not bars.may_be_tried_alone(submission) or order.tested_after(records, submission):
            continue
        may_clash = not records.pause and any(number < submission.number for number in screened)
        records, runs = _try(records, context, tip, submission, may_clash=may_clash)
        wanted += runs
    return records, wanted


def _try(
    records: Records, context: StepContext, tip: Tip, submission: Submission, *, may_clash: bool
) -> tuple[Records, list[WantedRun]]:
    assert submission.progress.suspicion
    suspicion = submission.progress.suspicion
    alone = {id: trial for id, trial in records.trials.items() if trial.members == (submission.id,)}
    if any(verdict.trial_state(records, trial) in ("red", "stuck") for trial in alone.values()):
        return records, []
    if not alone:
        formed = forming.form(records, context, tip, Start((submission.id,), "probe", 0), [submission.id])
        context.followup.again = True
        if isinstance(formed, Trial):
            return _try(trials.add(records, formed), context, tip, submission, may_clash=may_clash)
        return _acquit(formed, formed.submissions[submission.id]), []
    trial = next(iter(alone.values()))
    if wanted := _run_alone(records, context, trial, suspicion):
        return records, [wanted]
    if suspicion.check in trial.guard and not suspicion.files:
        return records, []
    if may_clash and not suspicion.last_try:
        return records, []
    records, context.followup.again = trials.remove(records, alone), True
    if suspicion.last_try or trial.base == tip.commit:
        return _acquit(records, submission), []
    return put(records, submission.with_progress(suspicion=replace(suspicion, last_try=True))), []


def _run_alone(records: Records, context: StepContext, trial: Trial, suspicion: Suspicion) -> WantedRun | None:
    """None once it has passed, or has none of the files."""
    need = next((need for need in trial.requirements if need.check == suspicion.check), None)
    if need is None or verdict.key_state(records, need.key) == "green":
        return None
    whole = wanted_runs.of_trial(records, trial, need)
    if not suspicion.files:
        return whole
    files = definitions.suite_of(records, context, whole)
    if not (chosen := shares.find(suspicion.files, files)):
        return None
    share = shares.write(chosen, len(files))
    has_passed = verdict.covering(records, need.key, share, "passed")
    return None if has_passed else wanted_runs.of_trial(records, trial, need, share)


def _acquit(records: Records, submission: Submission) -> Records:
    if not submission.waiting:
        return records
    return put(records, submission.with_progress(suspicion=None, acquittals=submission.progress.acquittals + 1))
