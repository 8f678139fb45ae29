"""Checking the records against git, because anyone who can push may have forged them.

Under signers or approvers, a submission whose analysis is false is analysed again. If it is still at fault it is
refused, or it would be tested for ever. Under any policy, a trial or claim that holds an unapproved change is dropped:
that change could bring its own check, and read secrets.
"""

from collections.abc import Container

from msgspec.structs import replace

from sluice_core.checks import trust
from sluice_core.checks.keys import Tip
from sluice_core.merge import evidence
from sluice_core.model.context import StepContext
from sluice_core.model.facts import Diverge
from sluice_core.model.records import Records
from sluice_core.model.runs import Run, Trial
from sluice_core.model.submissions import Analysis, Submission
from sluice_core.policy.model import URL_FILES
from sluice_core.queue import lookup
from sluice_core.queue.outcomes import put, refuse


def forget_false_analyses(records: Records, context: StepContext, tip: Tip) -> Records:
    for submission, _ in _at_fault(records, context, tip):
        records = put(records, submission.unexamined().with_relations(restores=()))
    return records


def refuse_the_rest(records: Records, context: StepContext, tip: Tip) -> Records:
    for submission, flaw in _at_fault(records, context, tip):
        records = refuse(records, submission, flaw, context.now)
    return records


def drop_unapproved_runs(records: Records, context: StepContext, tip: Tip) -> Records:
    candidates: list[Trial | Run] = [*records.trials.values(), *records.runs.values()]
    if not tip.policy.approvers:
        near = _may_need_approval(records, context, tip, {id for candidate in candidates for id in candidate.members})
        candidates = [candidate for candidate in candidates if not near.isdisjoint(candidate.members)]
    if not (barred := [candidate for candidate in candidates if not may_run(records, context, tip, candidate)]):
        return records
    return replace(
        records,
        trials={id: trial for id, trial in records.trials.items() if trial not in barred},
        runs={id: run for id, run in records.runs.items() if run not in barred},
    )


def _may_need_approval(records: Records, context: StepContext, tip: Tip, ids: Container[str]) -> set[str]:
    """The submissions that might need an approval and have none. Only their trials are worth checking again."""

    def is_near(submission: Submission, analysis: Analysis) -> bool:
        relations = submission.relations
        if analysis.changes_policy or submission.undoes or relations.restores or relations.revives:
            return True
        paths = context.ask(Diverge(submission.head, analysis.base)).paths
        touches_ci = tip.policy.uses_ci and any(trust.is_guarded_path(tip.policy, path) for path in paths)
        return touches_ci or not paths.isdisjoint(URL_FILES)

    unapproved = (one for one in context.waiting(records) if one.id in ids and not one.progress.approval)
    return {one.id for one in unapproved if one.analysis and is_near(one, one.analysis)}


def _at_fault(records: Records, context: StepContext, tip: Tip) -> list[tuple[Submission, str]]:
    if not (tip.policy.signers or tip.policy.approvers):
        return []
    analysed = (submission for submission in context.waiting(records) if submission.analysis)
    return [(found, flaw) for found in analysed if (flaw := evidence.flaw(records, context.ask, tip, found))]


def may_run(records: Records, context: StepContext, tip: Tip, candidate: Trial | Run) -> bool:
    """Whether the candidate holds nothing unapproved. Its base may be an old tip, so landed members are skipped."""
    members = [id for id in candidate.members if lookup.state_of(records, id) == "queued"]
    if not members or not context.out_of_reach.isdisjoint(members):
        return True
    is_whole = len(members) == len(candidate.members) and context.is_on_branch(candidate.base)
    if any(evidence.flaw(records, context.ask, tip, records.submissions[id]) for id in members):
        return False
    bases = dict.fromkeys((tip.commit, candidate.base if is_whole else tip.commit))
    return not any(evidence.unapproved(records, context.ask, tip, base, members) for base in bases)
