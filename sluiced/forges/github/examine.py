"""What `doctor` says of a repository's settings on GitHub."""

from collections.abc import Iterator, Mapping, Sequence

from sluiced.forges.github import replies
from sluiced.forges.protocol import Observation, takes_only_signed

_NEEDED = {"contents": "write", "pull_requests": "write", "checks": "read", "statuses": "read"}
_STOP_A_PUSH = ("pull_request", "required_status_checks", "update", "merge_queue", "required_deployments")


def observations(
    repository: replies.Repository,
    installation: replies.Installation | None,
    name: str,
    branch: replies.Branch,
    rules: Sequence[replies.Rule],
    rulesets: Mapping[int, replies.Ruleset],
) -> Iterator[Observation]:
    if installation:
        yield from _of_the_app(installation.permissions)
    elif not (repository.permissions and repository.permissions.push):
        yield Observation("fail", "the token's account cannot write to the repository", "give it the Write role")
    binding = [rule for rule in rules if rulesets[rule.ruleset_id].current_user_can_bypass not in ("always", "exempt")]
    if stopping := dict.fromkeys(rulesets[rule.ruleset_id].name for rule in binding if rule.type in _STOP_A_PUSH):
        hint = 'add the account or App to the bypass list of each, with "Always allow"'
        yield Observation("fail", f"these rulesets do not let the token push {name}: {', '.join(stopping)}", hint)
    elif branch.protected and not rules:
        hint = "let the account or App bypass required pull requests, or move the protection to a ruleset"
        yield Observation("warn", f"GitHub does not say whether the protection of {name} lets the token push", hint)
    else:
        yield Observation("ok", f"no ruleset keeps the token from pushing {name}")
    if any(rule.type == "merge_queue" for rule in rules):
        hint = "turn it off, so that there is one queue"
        yield Observation("warn", f"GitHub's own merge queue is on for {name}", hint)
    if any(rule.type == "required_signatures" for rule in binding):
        yield takes_only_signed(name)
    if any(rule.type == "required_linear_history" for rule in binding):
        yield Observation("warn", f"{name} takes no merge commits", 'set merge = "squash" or "rebase" in the policy')


def _of_the_app(permissions: Mapping[str, str]) -> Iterator[Observation]:
    lacking = [f"{name}: {level}" for name, level in _NEEDED.items() if permissions.get(name) not in (level, "write")]
    if lacking:
        yield Observation("fail", f"the App lacks {', '.join(lacking)}", "add that to its repository permissions")
    if permissions.get("workflows") != "write":
        yield Observation("warn", "the App cannot land a change of .github/workflows", "give it workflows: write")
