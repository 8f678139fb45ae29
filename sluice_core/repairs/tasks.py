"""What the run of a repair is given, worked out from git and the tip's policy. A forged claim gets nothing."""

from collections.abc import Collection
from typing import NamedTuple

import msgspec

from sluice_core.base import patterns
from sluice_core.base.names import digest
from sluice_core.checks import forge_gate, repair_rules, trust
from sluice_core.checks.keys import Tip
from sluice_core.merge import candidates, evidence
from sluice_core.model.context import StepContext
from sluice_core.model.facts import ChangedPaths, Facts, Formed, Merging, TreeOf
from sluice_core.model.records import Records
from sluice_core.model.repairs import PlannedRepair
from sluice_core.model.step_io import RepairJob
from sluice_core.model.submissions import Submission
from sluice_core.policy.model import Repair
from sluice_core.repairs import basis, brief
from sluice_core.repairs.basis import Basis


class Task(NamedTuple):
    tip: Tip
    submission: Submission
    planned: PlannedRepair
    repair: Repair
    basis: Basis


def key(repair: Repair, submission: Submission, on: Basis) -> str:
    """No two runs share one, so no result of a repair is used twice."""
    what = msgspec.json.encode(repair, order="sorted").decode()
    return digest(what, submission.id, on.merge.commit, str(submission.mending.runs))[:40]


def find(records: Records, context: StepContext, tip: Tip, submission: Submission, wanted_key: str) -> Task | None:
    """None unless that is the run which is planned for it, and a check of it could run too."""
    ask, planned = context.ask, submission.planned_repair
    repair = next((one for one in tip.policy.repairs if planned and one.name == planned.name), None)
    if not planned or not repair or submission.undoes or not (on := _basis(records, context, tip, submission, planned)):
        return None
    what = guarded(ask, tip, on)
    is_approved = not what or trust.has_consent(tip.policy, records.branch, submission, what)
    if not is_approved or forge_gate.unmet(records, tip.policy, submission.unrepaired()):
        return None
    return Task(tip, submission, planned, repair, on) if key(repair, submission, on) == wanted_key else None


def guarded(ask: Facts, tip: Tip, on: Basis) -> tuple[str, ...]:
    return trust.guarded(ask, tip.policy, ask(TreeOf(on.onto)), ask(TreeOf(on.merge.commit)))


def _basis(
    records: Records, context: StepContext, tip: Tip, submission: Submission, planned: PlannedRepair
) -> Basis | None:
    ask, ahead = context.ask, list(planned.ahead)
    if not context.is_on_branch(planned.base):
        return None
    if submission.mending.steps:
        is_forged = trust.has_forged_repair(tip.policy, records.branch, submission)
        return None if is_forged else basis.continued(records, ask, submission, planned.base)
    if not {*ahead} <= {one.id for one in context.waiting(records)}:
        return None
    formed = ask(candidates.form_query(records, planned.base, ahead))
    if not isinstance(formed, Formed) or evidence.unapproved(records, ask, tip, planned.base, ahead):
        return None
    return Basis(planned.ahead, formed.commit, ask(Merging(formed.commit, candidates.part(submission))))


def job(records: Records, ask: Facts, task: Task) -> RepairJob:
    """Without `paths`, it may change the files that the submission does, less any in which a test failed."""
    submission, repair, (ahead, onto, merge) = task.submission, task.repair, task.basis
    failed = submission.progress.trouble.failed if submission.progress.trouble else None
    changed = ask(ChangedPaths(ask(TreeOf(onto)), ask(TreeOf(merge.commit)))).difference(merge.conflicts)
    changed = changed.union(merge.conflict_paths)
    failing = repair_rules.files_that_failed(failed) | repair_rules.files_that_failed(submission.mending.earned)
    files = frozenset(path for path in changed - failing if not repair_rules.needs_approval(task.tip.policy, path))
    text = brief.write(
        records,
        ask,
        task.planned.base,
        submission,
        ahead=ahead,
        conflicts=merge.conflicts,
        overlapping=_within(repair, changed) if task.planned.on == "overlap" else (),
        failed=failed,
        may_change=repair.paths or files,
    )
    return RepairJob(
        repair=repair,
        on=task.planned.on,
        policy=task.tip.policy,
        onto=onto,
        head=submission.head,
        merge=merge,
        files=files,
        brief=text,
    )


def _within(repair: Repair, paths: Collection[str]) -> list[str]:
    return [path for path in paths if patterns.matches(repair.paths, path)]
