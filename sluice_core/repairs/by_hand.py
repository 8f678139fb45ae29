"""Repairs for a head that is not queued: which a peer would try, and what each is given."""

from collections.abc import Collection, Sequence

from sluice_core.checks import repair_rules
from sluice_core.checks.keys import Tip
from sluice_core.model.facts import ChangedPaths, Facts, Merge, TreeOf
from sluice_core.model.outcomes import Failed
from sluice_core.model.records import empty
from sluice_core.model.repairs import PlannedRepair, Trouble
from sluice_core.model.step_io import RepairJob
from sluice_core.model.submissions import Analysis, Progress, Submission
from sluice_core.policy.model import Check, Policy, Repair, TroubleKind
from sluice_core.repairs import basis, tasks


def for_merge(
    ask: Facts, policy: Policy, repairs: Sequence[Repair], onto: str, head: str, conflicts: Collection[str]
) -> list[tuple[Repair, TroubleKind]]:
    """In the policy's order."""
    due: dict[TroubleKind, list[Repair]] = {
        "conflict": repair_rules.for_conflicts(repairs, policy, conflicts),
        "overlap": basis.overlaps(ask, _as_submitted(onto, head), onto, repairs),
    }
    return [(repair, kind) for repair in repairs for kind in due if repair in due[kind]]


def checks_to_run(policy: Policy, repairs: Sequence[Repair]) -> list[Check]:
    """Those whose failure one of these repairs is for."""
    wanted = [repair.checks for repair in repairs if "failed" in repair.on]
    here = (check for check in policy.checks if check.required and not check.statuses)
    return [check for check in here if any(not names or check.name in names for names in wanted)]


def for_failure(ask: Facts, repairs: Sequence[Repair], onto: str, merge: Merge, failed: Failed) -> list[Repair]:
    return repair_rules.for_failure(repairs, failed, ask(ChangedPaths(ask(TreeOf(onto)), ask(TreeOf(merge.commit)))))


def job(
    ask: Facts, tip: Tip, head: str, merge: Merge, repair: Repair, on: TroubleKind, failed: Failed | None
) -> RepairJob:
    planned = PlannedRepair(name=repair.name, on=on, key="", base=tip.commit)
    task = tasks.Task(tip, _as_submitted(tip.commit, head, failed), planned, repair, basis.Basis({}, tip.commit, merge))
    return tasks.job(empty(tip.branch), ask, task)


def _as_submitted(onto: str, head: str, failed: Failed | None = None) -> Submission:
    stage = Progress(analysis=Analysis(base=onto), trouble=Trouble(failed=failed))
    return Submission(id="(not queued)", head=head, subject="The working tree", submitter="this clone", stage=stage)
