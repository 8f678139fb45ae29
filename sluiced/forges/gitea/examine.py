"""What `doctor` says of a repository's settings on Gitea."""

from collections.abc import Iterator, Sequence

from sluiced.forges.gitea import replies
from sluiced.forges.protocol import Observation, takes_only_signed

_ALLOW_MANUAL_MERGE = 'under Settings, Pull Requests, tick "Manually merged" (allow_manual_merge)'
_MAKE_ADMINISTRATOR = "make its account an administrator of the repository"


def access(repository: replies.Repository, may_write_issues: bool) -> Iterator[Observation]:
    if repository.archived:
        yield Observation("fail", "the repository is archived", "unarchive it under Settings")
    elif repository.mirror:
        yield Observation("fail", "the repository is a mirror", "convert it to a regular one under Settings")
    elif not repository.permissions.push:
        yield Observation("fail", "the token's account cannot write to the repository", "give it write access")
    elif not may_write_issues:
        yield Observation("fail", "the token cannot comment or label", "give it the scope write:issue")
    if not repository.has_pull_requests:
        yield Observation("fail", "the repository has pull requests turned off", "turn them on under Settings")


def teams(readers: Sequence[str], unread: Sequence[str]) -> Iterator[Observation]:
    if readers:
        message = f"the token cannot tell writers from the readers in {', '.join(readers)}, so they can only cancel"
        joining = f" and a member of {', '.join(unread)}, with the scope read:organization" if unread else ""
        yield Observation("fail", message, _MAKE_ADMINISTRATOR + joining)


def landing(repository: replies.Repository, name: str, branch: replies.Branch) -> Iterator[Observation]:
    if branch.user_can_push:
        yield Observation("ok", f"the token's account may push {name}")
    else:
        yield Observation("fail", f"the token's account may not push {name}", "add it to the rule's push allowlist")
    if repository.allow_manual_merge is not False and not branch.user_can_merge:
        message = f"the token's account may not merge into {name}, so landed pull requests would only be closed"
        yield Observation("fail", message, "add it to the rule's merge allowlist")
    elif repository.allow_manual_merge:
        yield Observation("ok", "landed pull requests can be marked as merged")
    elif repository.allow_manual_merge is None:
        message = 'landed pull requests are marked as merged if "Manually merged" is ticked, which this forge hides'
        yield Observation("ok", message, _ALLOW_MANUAL_MERGE)
    elif repository.autodetect_manual_merge:
        yield Observation("warn", "a fork that is squashed or rebased will be closed, not merged", _ALLOW_MANUAL_MERGE)
    else:
        yield Observation("fail", "landed pull requests would be closed, and not shown as merged", _ALLOW_MANUAL_MERGE)


def rule(name: str, found: replies.Rule, unread_teams: Sequence[str]) -> Iterator[Observation]:
    if found.require_signed_commits:
        yield takes_only_signed(name)
    if found.protected_file_patterns:
        message = f"a change to {found.protected_file_patterns} cannot land, since nobody may push those to {name}"
        yield Observation("warn", message, "merge such a change by hand, or clear the rule's protected file patterns")
    if unread_teams:
        teams = ", ".join(dict.fromkeys(unread_teams))
        message = f"the token cannot read who is in {teams}, which the allowlists of {name} name"
        yield Observation("warn", message, "add its account to those teams, and give it the scope read:organization")


def unread_rule(name: str) -> Observation:
    message = (
        f"only an administrator can read all the rules of {name}, so every requested review is waited for, "
        "stale approvals are ignored, and no allowlist limits who may queue or approve an undo"
    )
    return Observation("ok", message, _MAKE_ADMINISTRATOR)
