"""A branch's first policy may land through the queue, since the branch may be closed to everyone but the peers.

It must be approved, and pass the checks that it brings. The peers' credentials must not open a branch any wider than
the others are. So once another branch has a policy, the submission may change nothing else, takes pull requests as
strictly as any other does, and needs the signature of someone who is an approver wherever approvers are named.
"""

from collections.abc import Mapping, Sequence

from sluice_core.base.names import USUAL_DEFAULTS
from sluice_core.checks import trust
from sluice_core.model.context import StepContext
from sluice_core.model.facts import Diverge, Facts, Marks, PolicyText, TreeOf
from sluice_core.model.records import Records
from sluice_core.model.snapshots import FirstPolicy
from sluice_core.model.submissions import Submission
from sluice_core.policy.model import POLICY_PATH, Policy, PullRequestRules
from sluice_core.policy.parse import read_policy


def approved(records: Records, context: StepContext, tip: str) -> str | None:
    """The submission that may bring one to this branch, which has none."""
    waiting = [one for one in context.waiting(records) if one.progress.approval]
    first = expected(records, context.ask, tip, waiting, context.view.branches) if waiting else None
    return first.brought_by if first and first.is_approved else None


def expected(
    records: Records, ask: Facts, tip: str, waiting: Sequence[Submission], tips: Mapping[str, str]
) -> FirstPolicy | None:
    """Where the first policy stands, or None if this branch has had one. `tips` are those of all branches."""
    if records.counters.landed:
        return None
    bringers = (one for one in waiting if not one.undoes and ask(PolicyText(ask(TreeOf(one.head)))))
    found = (_weigh(records.branch, ask, tip, one, tips) for one in bringers)
    return min(found, key=lambda one: (not one.is_approved, bool(one.flaw)), default=FirstPolicy())


def _weigh(branch: str, ask: Facts, tip: str, submission: Submission, tips: Mapping[str, str]) -> FirstPolicy:
    id, head, approval = submission.id, submission.head, submission.progress.approval
    is_alone = ask(Diverge(head, tip)).paths == {POLICY_PATH}
    # The branch that it was submitted from may have been pushed as well. But a head may also be all of another branch.
    is_new_work = (is_alone or branch in USUAL_DEFAULTS) and not ask(Marks(head, tip))
    other_tips = (other for name, other in tips.items() if other != head or not is_new_work or name in USUAL_DEFAULTS)
    texts = {ask(PolicyText(ask(TreeOf(other)))) for other in other_tips} - {None}
    if not texts:
        return FirstPolicy(id, is_approved=bool(approval))
    others = [policy for text in texts if isinstance(policy := read_policy(text, branch), Policy)]
    named = [policy.approvers for policy in others if policy.approvers]
    approvers = tuple(sorted({key for keys in named for key in keys if all(key in other for other in named)}))
    own = read_policy(ask(PolicyText(ask(TreeOf(head)))), branch)
    if not is_alone:
        return FirstPolicy(id, f"it must change nothing but {POLICY_PATH}", approvers)
    for rules in (policy.pull_requests for policy in others if policy.pull_requests):
        if isinstance(own, Policy) and (lacking := _laxer(own.pull_requests, rules)):
            return FirstPolicy(id, f"it must have {lacking}, as another branch's does", approvers)
    if named and not approvers:
        return FirstPolicy(id, "no approver is named by all the other branches that name any")
    is_signed = trust.approver(approval, branch, head, (), id) in approvers
    return FirstPolicy(id, "", approvers, is_signed if named else bool(approval))


def _laxer(own: PullRequestRules | None, other: PullRequestRules) -> str:
    """What it lacks, without which work could go past the forge's rules."""
    if own is None:
        return "[pull_requests]"
    if other.required > own.required or other.review_undos > own.review_undos:
        return "required = true" if other.required > own.required else "review_undos = true"
    if own.approvals < other.approvals or not set(own.statuses) >= set(other.statuses):
        return "the approvals and statuses of [pull_requests]"
    return "" if set(own.ignore_rules) <= set(other.ignore_rules) else "no more ignore_rules"
