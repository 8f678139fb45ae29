"""What `doctor` says of a project's settings on GitLab."""

from collections.abc import Iterator, Sequence

from sluice_core.base.names import CI_BRANCHES
from sluice_core.model.forge import OWN_STATUS
from sluiced.forges.gitlab import replies
from sluiced.forges.gitlab.settings import DEVELOPER, matches
from sluiced.forges.protocol import Observation, takes_only_signed

_MAINTAINER_HINT = "give its account the Maintainer role"
_A_TRIAL = f"{CI_BRANCHES}1"


def of_the_account(token: replies.Token | None, role: int, name: str, branch: replies.Branch) -> Iterator[Observation]:
    if token and "api" not in token.scopes:
        yield Observation("fail", "the token cannot comment or label", "give it the scope api")
    if branch.can_push:
        yield Observation("ok", f"the token's account may push {name}")
    elif role < DEVELOPER:
        yield Observation(
            "fail", "the token's account cannot write to the project", "give it the Developer role or more"
        )
    else:
        hint = 'under Protected branches, add it to "Allowed to push and merge"'
        yield Observation("fail", f"the token's account may not push {name}", hint)


def of_the_project(project: replies.Project, services: Sequence[replies.ExternalCheck] | None) -> Iterator[Observation]:
    if project.archived:
        yield Observation("fail", "the project is archived", "unarchive it, under General settings")
    if project.merge_requests_access_level == "disabled":
        yield Observation("fail", "the project has no merge requests", "turn them on, under General settings")
    if project.merge_trains_enabled:
        yield Observation("warn", "merge trains are on", "turn them off, so that there is one queue")
    if services is None:
        if project.only_allow_merge_if_all_status_checks_passed:
            message = "the token cannot list the external status checks, so a stacked merge request waits"
            yield Observation("warn", message, _MAINTAINER_HINT)
    elif any(service.name == OWN_STATUS for service in services):
        yield Observation("ok", f"sluice reports to the external status check {OWN_STATUS}")


def of_the_rules(
    name: str,
    branch: replies.Branch,
    protections: Sequence[replies.ProtectedBranch] | None,
    rules: Sequence[replies.Rule] | None,
) -> Iterator[Observation]:
    if branch.protected and not any(matches(one.name, name) for one in protections or ()):
        who = "Developers" if branch.developers_can_merge or branch.developers_can_push else "only Maintainers"
        message = f"the token cannot read the protection of {name}, so sluice takes it that {who} may merge"
        yield Observation("warn", message, _MAINTAINER_HINT)
    if rules is None:
        message = "the token cannot read the approval rules, so an undo or a stacked merge request needs one approval"
        yield Observation("warn", message, _MAINTAINER_HINT)
    if covering := [one.name for one in protections or () if matches(one.name, _A_TRIAL)]:
        message = f"the protection {covering[0]} covers {CI_BRANCHES}*, which sluice pushes and deletes for the CI"
        yield Observation("warn", message, "narrow its wildcard")


def of_the_push_rule(rule: replies.PushRule, name: str) -> Iterator[Observation]:
    if rule.reject_unsigned_commits:
        yield takes_only_signed(name)
    if rule.commit_committer_check or rule.commit_committer_name_check or rule.member_check or rule.author_email_regex:
        hint = "give the policy a committer with the name and the verified address of the token's account"
        yield Observation("warn", "a push rule checks who made each commit", hint)
    if rule.commit_message_regex or rule.commit_message_negative_regex or rule.reject_non_dco_commits:
        hint = "let it pass the messages of sluice's merges, or turn it off"
        yield Observation("warn", "a push rule checks each commit's message", hint)
    if rule.branch_name_regex:
        yield Observation("warn", "a push rule limits the names of branches", f"let it pass {CI_BRANCHES}*")
