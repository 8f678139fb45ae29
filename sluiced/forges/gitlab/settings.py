"""A project's settings: who may do what, and what a branch asks for. A list that the token may not read is None."""

from collections.abc import Iterator
from fnmatch import fnmatchcase
from glob import escape
from typing import TypeVar

from sluice_core.model.forge import Protection
from sluiced.forges.api import Api
from sluiced.forges.gitlab import replies
from sluiced.forges.protocol import Declined, Outage, unless
from sluiced.forges.pulls import BasePulls, once_a_round

T = TypeVar("T")

DEVELOPER, MAINTAINER = 30, 40
_POLICY_REPORTS = ("scan_finding", "license_scanning", "any_merge_request")


class Settings(BasePulls[replies.Project, replies.Branch]):
    def __init__(self, api: Api) -> None:
        super().__init__(api, replies.Project, replies.Branch, "repository/branches")

    def is_writer(self, account: str) -> bool:
        return self._role(account) >= DEVELOPER

    def may_merge(self, account: str, branch: str) -> bool:
        grants = self._merge_grants(branch)
        return not grants or any(self._is_granted(account, grant) for grant in grants)

    def may_review(self, account: str, branch: str) -> bool:
        rules = self._binding_rules(branch)
        return not rules or any(rule.rule_type == "any_approver" or account in eligible(rule) for rule in rules)

    def is_long_lived(self, branch: str) -> bool:
        with unless(404):
            found = self._branch(branch)
            return found.protected or found.default
        return False

    def protection(self, branch: str) -> Protection:
        """One approval may meet several rules, so the branch needs as many as its largest rule."""
        if (rules := self._approval_rules()) is None:
            approvals = 1
        elif rules:
            approvals = max((rule.approvals_required for rule in self._binding_rules(branch)), default=0)
        else:
            approvals = self._repository().approvals_before_merge or 0
        grants = self._merge_grants(branch)
        return Protection(
            approvals=approvals,
            wants_owners=any(one.code_owner_approval_required for one in self._protections_of(branch)),
            restricts_merging=bool(grants) and not any(0 < _role_of(grant) <= DEVELOPER for grant in grants),
            opaque_rules=tuple(self._opaque_rules(branch)),
        )

    def _opaque_rules(self, branch: str) -> Iterator[str]:
        """Locked paths and files are not among them, since GitLab holds sluice's push to those."""
        project = self._repository()
        if project.prevent_merge_without_jira_issue:
            yield "jira_association_missing"
        if project.merge_request_title_regex:
            yield "title_regex"
        if project.security_policy_pipeline_must_succeed:
            yield "security_policy_pipeline_check"
        if any(rule.report_type in _POLICY_REPORTS for rule in self._rules_of(branch)):
            yield "security_policy_violations"

    def _binding_rules(self, branch: str) -> list[replies.Rule]:
        """Those that want approvals of every change, and can be met."""
        rules = (rule for rule in self._rules_of(branch) if rule.approvals_required and is_for_every_change(rule))
        return [rule for rule in rules if not _is_beyond_reach(rule)]

    def _rules_of(self, branch: str) -> Iterator[replies.Rule]:
        for rule in self._approval_rules() or ():
            if rule.applies_to_all_protected_branches:
                if self._branch(branch).protected:
                    yield rule
            elif not rule.protected_branches or any(matches(one.name, branch) for one in rule.protected_branches):
                yield rule

    def _merge_grants(self, branch: str) -> list[replies.Access]:
        """Those that a person may have. Who may push may also merge, and of several protections the widest wins."""
        if not (found := self._branch(branch)).protected:
            return []
        if not (protections := self._protections_of(branch)):
            return [
                replies.Access(DEVELOPER if found.developers_can_merge or found.developers_can_push else MAINTAINER)
            ]
        grants = (grant for one in protections for grant in (*one.merge_access_levels, *one.push_access_levels))
        return [
            grant
            for grant in grants
            if _role_of(grant) or grant.group_id or (grant.user_id and grant.user_id != self._own_account().id)
        ]

    def _is_granted(self, account: str, grant: replies.Access) -> bool:
        if grant.user_id:
            return grant.user_id == self._user_id(account)
        if grant.group_id:
            with unless(403):
                return self._member_role(f"/groups/{grant.group_id}/members", account) > 0
            return False
        return self._role(account) >= _role_of(grant)

    def _protections_of(self, branch: str) -> list[replies.ProtectedBranch]:
        found = self._protections() if self._branch(branch).protected else None
        return [one for one in found or () if matches(one.name, branch)]

    def _role(self, account: str) -> int:
        return self._member_role("members/all", account)

    @once_a_round
    def _member_role(self, members: str, account: str) -> int:
        if (id := self._user_id(account)) is not None:
            with unless(404):
                member = self._api.get(f"{members}/{id}", replies.Member)
                return member.access_level if member.state == "active" else 0
        return 0

    @once_a_round
    def _user_id(self, account: str) -> int | None:
        with unless(404):
            for user in self._api.get("/users", list[replies.User], username=account):
                if user.username.casefold() == account.casefold():
                    return user.id
        return None

    @once_a_round
    def _own_account(self) -> replies.User:
        return self._api.get("/user", replies.User)

    @once_a_round
    def _protections(self) -> list[replies.ProtectedBranch] | None:
        return self._if_readable("protected_branches", replies.ProtectedBranch)

    @once_a_round
    def _approval_rules(self) -> list[replies.Rule] | None:
        try:
            return self._api.items("approval_rules", replies.Rule)
        except Declined as declined:
            return [] if declined.status == 404 else None  # The free edition has no rules.

    @once_a_round
    def _check_services(self) -> list[replies.ExternalCheck] | None:
        return self._external_checks("external_status_checks")

    def _external_checks(self, path: str) -> list[replies.ExternalCheck] | None:
        """Here a 401 is for want of a tier or a role. Callers have just read the project, so the token is good."""
        refusals = self._api.refusals
        try:
            return self._if_readable(path, replies.ExternalCheck)
        except Outage:
            if self._api.refusals == refusals:
                raise
            self._api.refusals = refusals
            return None

    def _if_readable(self, path: str, kind: type[T]) -> list[T] | None:
        with unless(403, 404):
            return self._api.items(path, kind)
        return None


def matches(pattern: str, branch: str) -> bool:
    """Only `*` is special in the name of a protection, and it takes slashes too."""
    return fnmatchcase(branch, "*".join(map(escape, pattern.split("*"))))


def eligible(rule: replies.Rule) -> tuple[str, ...]:
    return tuple(user.username for user in rule.eligible_approvers or ())


def is_for_every_change(rule: replies.Rule) -> bool:
    return rule.rule_type not in ("code_owner", "report_approver")


def _is_beyond_reach(rule: replies.Rule) -> bool:
    """GitLab takes a rule with too few approvers as met."""
    is_known = rule.rule_type == "regular" and rule.eligible_approvers is not None and not rule.contains_hidden_groups
    return is_known and len(eligible(rule)) < rule.approvals_required


def _role_of(grant: replies.Access) -> int:
    """Zero if it is for no role. A grant to an account, a group or a key has a level too, which means nothing."""
    return 0 if grant.user_id or grant.group_id or grant.deploy_key_id else grant.access_level or 0
