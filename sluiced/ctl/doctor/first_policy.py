"""What a branch that has no policy yet is about to get, so that the forge can be examined before that lands."""

from contextlib import suppress
from typing import NamedTuple

from sluice_core.model.facts import PolicyText, TreeOf
from sluice_core.model.snapshots import BranchSnapshot, Snapshot
from sluice_core.policy.model import POLICY_PATH, Policy
from sluice_core.policy.parse import read_policy
from sluiced.git.clone import Clone
from sluiced.git.remote import GitRemote
from sluiced.system.errors import BadInput
from sluiced.system.files import read_at_most
from sluiced.system.limits import MAX_CONFIG_BYTES


class Proposed(NamedTuple):
    policy: Policy
    where: str  # In words that follow "this goes by".


def proposed(clone: Clone, remote: GitRemote, snapshot: Snapshot) -> dict[str, Proposed | None]:
    """For each such branch, the valid policy that a waiting submission has, or else this worktree."""
    return {
        branch: _submitted(remote, queue) or _in_the_worktree(clone, branch)
        for branch, queue in snapshot.queues.items()
        if queue.first_policy
    }


def _submitted(remote: GitRemote, queue: BranchSnapshot) -> Proposed | None:
    if not queue.first_policy or not (id := queue.first_policy.brought_by):
        return None
    text = remote.answer(PolicyText(str(remote.answer(TreeOf(queue.records.submissions[id].head)))))
    policy = read_policy(text if isinstance(text, bytes) else None, queue.records.branch)
    return Proposed(policy, f"the one in {id}") if isinstance(policy, Policy) else None


def _in_the_worktree(clone: Clone, branch: str) -> Proposed | None:
    with suppress(BadInput, OSError, ValueError):  # There may be no worktree, or no such file.
        policy = read_policy(read_at_most(clone.worktree / POLICY_PATH, MAX_CONFIG_BYTES), branch)
        return Proposed(policy, "the one in this worktree") if isinstance(policy, Policy) else None
    return None
