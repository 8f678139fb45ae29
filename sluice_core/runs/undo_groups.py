"""Which undos are tried together on a red tip, and which of them turn out to be needless.

A change that the hold names did break the check, but it may have been mended after another broke it again. So the
undos of the named changes land together only if the tip still fails with each of them left out.
"""

from collections.abc import Collection, Iterable, Mapping, Sequence

from sluice_core.checks import verdict
from sluice_core.checks.keys import Tip
from sluice_core.merge import candidates
from sluice_core.model.context import StepContext
from sluice_core.model.facts import Formed
from sluice_core.model.outcomes import Refused
from sluice_core.model.records import Records
from sluice_core.model.runs import Trial
from sluice_core.model.submissions import Submission
from sluice_core.plan.board import ReadySubmission
from sluice_core.queue import lookup
from sluice_core.queue.outcomes import conclude
from sluice_core.runs import tip_runs
from sluice_core.undo import effects


def to_try(
    records: Records, context: StepContext, tip: Tip, testable: Mapping[str, ReadySubmission]
) -> list[frozenset[str]]:
    """Those of the named changes with one left out; once each of these has failed, the named ones, and all of them."""
    members = (records.submissions[id] for id, entry in testable.items() if not entry.after)
    undos = [one for one in members if one.undoes and not one.progress.conflicts_with]
    named = _of_named_changes(records, undos)
    fewer = [[one for one in named if one is not left_out] for left_out in named]
    undecided = [group for group in fewer if group and _may_yet_pass(records, context, tip, group)]
    groups = undecided or [group for group in (named, undos) if len(group) > 1 and _may_land(records, group)]
    return [frozenset(undo.id for undo in group) for group in groups]


def refuse_needless(records: Records, context: StepContext, tip: Tip, passed: Collection[str]) -> Records:
    """If the undos of some named changes have `passed` all that the tip fails, the other changes stay."""
    named = [undo.id for undo in _of_named_changes(records, lookup.waiting(records))]
    if not set(passed) < set(named):
        return records
    closed = {gate.key for gate in tip_runs.closed_gates(records, tip)}
    if not any(closed <= {need.tip_key for need in trial.requirements} for trial in _trials(records, tip, passed)):
        return records
    why = f"{records.branch} passes without it, so what it undoes was mended since"
    for id in (id for id in named if id not in passed):
        records = conclude(records, records.submissions[id], Refused(reason=why), context.now)
    return records


def _of_named_changes(records: Records, submissions: Iterable[Submission]) -> list[Submission]:
    found = records.hold.breakage if records.hold else None
    at_fault = {change.commit for change in (found.culprit, *found.further) if change} if found else set()
    return [one for one in submissions if any(work.commit in at_fault for work in one.undoes)] if at_fault else []


def _may_land(records: Records, undos: Sequence[Submission]) -> bool:
    return not effects.objection(records, [work for undo in undos for work in undo.undoes])


def _may_yet_pass(records: Records, context: StepContext, tip: Tip, undos: Sequence[Submission]) -> bool:
    ids = [undo.id for undo in undos]
    if any(verdict.trial_state(records, trial) in ("red", "stuck") for trial in _trials(records, tip, ids)):
        return False
    return _may_land(records, undos) and isinstance(
        context.ask(candidates.form_query(records, tip.commit, ids)), Formed
    )


def _trials(records: Records, tip: Tip, members: Collection[str]) -> list[Trial]:
    return [one for one in records.trials.values() if one.base == tip.commit and set(one.members) == set(members)]
