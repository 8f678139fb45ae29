"""What a landing must show, worked out from git and the tip's policy. Of the records, only the heads are believed."""

from collections.abc import Sequence

from sluice_core.checks import forge_gate, trust
from sluice_core.checks.keys import Tip, changes_policy
from sluice_core.merge import candidates
from sluice_core.model.facts import Diverge, Facts, Formed, Marks, TreeOf
from sluice_core.model.records import Records
from sluice_core.model.runs import Requirement
from sluice_core.model.submissions import Submission
from sluice_core.queue import descent, order
from sluice_core.undo import undoing


def required(records: Records, ask: Facts, tip: Tip, members: Sequence[str]) -> tuple[str, list[Requirement]] | None:
    """The tree that would land, and the keys that must pass. None if no pass would let these members land."""
    submissions = [records.submissions[id] for id in members]
    for index, submission in enumerate(submissions):
        ahead = set(members[:index])
        if not submission.waiting or submission.id in ahead or set(order.tested_after(records, submission)) - ahead:
            return None
        if _is_in_repair(records, tip, submission):
            return None
        if forge_gate.unmet(records, tip.policy, submission) or flaw(records, ask, tip, submission):
            return None
    if descent.first_rival(records, members):
        return None
    if not members or (found := candidates.requirements(records, ask, tip, members)) is None:
        return None
    trees = (tip.tree, *found[0].trees)
    if changes_policy(ask, tip.tree, trees[-2]) or unapproved(records, ask, tip, tip.commit, members):
        return None
    return trees[-1], list(found[1])


def _is_in_repair(records: Records, tip: Tip, submission: Submission) -> bool:
    has_conflicts = any(step.result.conflicts for step in submission.mending.steps[-1:])
    return has_conflicts or trust.has_forged_repair(tip.policy, records.branch, submission)


def unapproved(records: Records, ask: Facts, tip: Tip, base: str, members: Sequence[str]) -> bool:
    """Whether a member of this candidate changes what needs an approval, and has none."""
    formed = ask(candidates.form_query(records, base, members))
    if not isinstance(formed, Formed):
        return False
    trees = (ask(TreeOf(base)), *formed.trees)
    return any(
        (what := trust.guarded(ask, tip.policy, before, after))
        and not trust.has_consent(tip.policy, records.branch, records.submissions[id], what)
        for id, before, after in zip(members, trees, formed.trees, strict=False)
    )


def flaw(records: Records, ask: Facts, tip: Tip, submission: Submission) -> str:
    """Why a submission may not land as the records have it, whatever passes; "" if it may."""
    # An approval covers only a head. So an undo's head must be its newest target, and all its targets must be real.
    if submission.undoes and not (
        submission.head == submission.undoes[0].commit
        and undoing.are_on_branch(records, ask, tip.commit, submission.undoes)
    ):
        return "the records say of it what does not follow from its head; submit it again"
    if not trust.is_approved(tip.policy, records.branch, submission):
        return ""
    for mark in ask(Marks(tip.commit, ask(Diverge(submission.head, tip.commit)).fork)):
        if mark.approval == submission.progress.approval:
            return f"its approval was spent when {mark.id} landed; send it again, and have that approved"
    return ""
