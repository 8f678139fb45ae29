"""Which branches a host gives its secrets to: the remote's default branch, and those that `secret_branches` names.

Anyone who can push a branch can give it a policy that asks for a secret, and no approver of another branch sees that.
So the host's config decides. While the default branch is not known, only the named branches get any.
"""

from sluice_core.model.cards import SecretScope
from sluice_core.policy.parse import branch_matches
from sluice_core.policy.table import quoted


def why_withheld(scope: SecretScope, branch: str) -> str:
    """Why the branch gets none of the host's secrets, with the step that changes it. "" if it gets them."""
    if branch == scope.default_branch or any(branch_matches(glob, branch) for glob in scope.globs):
        return ""
    step = f"add {quoted(branch)} to secret_branches, under its [[repo]] in sluiced.toml"
    if scope.default_branch is None:
        return f"it gives {branch} no secrets, as the default branch is not known: set the remote's HEAD, or {step}"
    return f"it gives no secrets to {branch}, which is not the default branch: {step}"


def branches(scope: SecretScope) -> list[str]:
    """The names and globs of the branches that get secrets."""
    return list(dict.fromkeys(filter(None, (scope.default_branch, *scope.globs))))
