"""What `doctor` says of a repository's settings on Gitea."""

from collections.abc import Iterator

from sluiced.forges.gitea import replies
from sluiced.forges.protocol import Observation, takes_only_signed

_ALLOW_MANUAL_MERGE = 'under Settings, Pull Requests, tick "Manually merged" (allow_manual_merge)'


def observations(
    repository: replies.Repository, name: str, branch: replies.Branch, rule: replies.Rule | None, may_write_issues: bool
) -> Iterator[Observation]:
    if not repository.permissions.push:
        yield Observation("fail", "the token's account cannot write to the repository", "give it write access")
    elif not may_write_issues:
        yield Observation("fail", "the token cannot comment or label", "give it the scope write:issue")
    if branch.user_can_push:
        yield Observation("ok", f"the token's account may push {name}")
    else:
        yield Observation("fail", f"the token's account may not push {name}", "add it to the rule's push allowlist")
    if repository.allow_manual_merge and branch.user_can_merge:
        yield Observation("ok", "landed pull requests can be marked as merged")
    elif repository.allow_manual_merge:
        message = f"the token's account may not merge into {name}, so landed pull requests would only be closed"
        yield Observation("fail", message, "add it to the rule's merge allowlist")
    elif repository.autodetect_manual_merge:
        yield Observation("warn", "a fork that is squashed or rebased will be closed, not merged", _ALLOW_MANUAL_MERGE)
    else:
        yield Observation("fail", "landed pull requests would be closed, and not shown as merged", _ALLOW_MANUAL_MERGE)
    if branch.protected and not rule:
        message = f"only an administrator can read all the rules of {name}, so every requested review is waited for"
        yield Observation("ok", message)
    if rule and rule.require_signed_commits:
        yield takes_only_signed(name)
