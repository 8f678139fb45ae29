"""A branch's rules on GitHub, from its rulesets and its classic protection. All of them apply at once."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

from sluice_core.model.forge import Protection
from sluiced.forges.github import nodes, replies

UNREADABLE = "unreadable_rulesets"  # Stands for the rules of a branch if the token may not list them.
# These ask nothing of a pull request that sluice lands.
HARMLESS = frozenset(
    {"creation", "deletion", "non_fast_forward", "required_linear_history"}
    | {"branch_name_pattern", "tag_name_pattern", "copilot_code_review"}
)
# The push enforces these, unless the token may bypass their ruleset.
JUDGES_COMMITS = frozenset(
    {"required_signatures", "commit_message_pattern", "commit_author_email_pattern", "committer_email_pattern"}
    | {"file_path_restriction", "max_file_path_length", "file_extension_restriction", "max_file_size"}
)
_DONE_BY_SLUICE = ("pull_request", "required_status_checks", "merge_queue")


def has_classic(branch: replies.Branch, active: Sequence[replies.Rule]) -> bool:
    """`protected` is set by a ruleset too."""
    enabled = branch.protection.enabled if branch.protection else None
    return branch.protected and (not active if enabled is None else enabled)


class Rules(NamedTuple):
    branch: replies.Branch
    active: Sequence[replies.Rule]
    classic: nodes.Classic
    binding: frozenset[int]  # Rulesets that judge commits, and that the token is known not to bypass.

    @property
    def is_hidden(self) -> bool:
        """Whether there is a classic protection that the token sees only as far as it is bound by it."""
        return has_classic(self.branch, self.active) and not self.classic.ref.branch_protection_rule

    @property
    def approvals(self) -> int:
        """As far as they are shown."""
        counts = (one.required_approving_review_count for one in self._parameters)
        return max(self._classic.required_approving_review_count or 0, *counts, 0)

    @property
    def wants_owners(self) -> bool:
        return self._classic.requires_code_owner_reviews or any(p.require_code_owner_review for p in self._parameters)

    @property
    def wants_resolved(self) -> bool:
        by_ruleset = any(one.required_review_thread_resolution for one in self._parameters)
        return by_ruleset or self._classic.requires_conversation_resolution

    @property
    def wants_last_push_approved(self) -> bool:
        by_ruleset = any(one.require_last_push_approval for one in self._parameters)
        return by_ruleset or self._classic.require_last_push_approval

    @property
    def pushers(self) -> list[nodes.Actor]:
        """The people and teams to whom pushing is restricted. One that the token cannot see has no name."""
        if not self._classic.restricts_pushes:
            return []
        if not (page := self._classic.push_allowances) or page.nodes is None:
            return [nodes.Actor()]
        actors = [one.actor if one else None for one in page.found] + [None] * page.page_info.has_next_page
        return [
            actor or nodes.Actor()
            for actor in actors
            if not actor or actor.slug or actor.kind == "Team" or actor.login not in ("", self.classic.viewer)
        ]

    @property
    def classic_checks(self) -> replies.RequiredChecks:
        required = self.branch.protection.required_status_checks if self.branch.protection else None
        return required if required and required.enforcement_level != "off" else replies.RequiredChecks()

    def has(self, kind: str) -> bool:
        return any(rule.type == kind for rule in self.active)

    def required_checks(self) -> dict[str, int | None]:
        """The names that must pass, each with the App that must report it, if any."""
        classic = self.classic_checks
        checks = [*classic.checks, *(one for rule in self._parameters for one in rule.required_status_checks)]
        apps = {one.context: app for one in checks if (app := one.app_id or one.integration_id or 0) > 0}
        return {name: apps.get(name) for name in (*classic.contexts, *(one.context for one in checks))}

    def protection(self) -> Protection:
        return Protection(
            approvals=max(self.approvals, int(self.is_hidden or self.has(UNREADABLE))),
            statuses=tuple(self.required_checks()),
            wants_owners=self.wants_owners,
            restricts_merging=bool(self.pushers),
            opaque_rules=tuple(dict.fromkeys(self._opaque())),
        )

    def _opaque(self) -> Iterator[str]:
        """A type that sluice has never seen is among them."""
        for rule in self.active:
            is_enforced = rule.type in JUDGES_COMMITS and rule.ruleset_id in self.binding
            if not (is_enforced or rule.type in HARMLESS or rule.type in _DONE_BY_SLUICE):
                yield rule.type.lower()
        if any(team.minimum_approvals for one in self._parameters for team in one.required_reviewers):
            yield "required_reviewers"
        if self._classic.requires_deployments:
            yield "required_deployments"
        if self._classic.lock_branch:
            yield "lock_branch"

    @property
    def _parameters(self) -> list[replies.Parameters]:
        return [rule.parameters for rule in self.active if rule.parameters]

    @property
    def _classic(self) -> nodes.ClassicRule:
        return self.classic.ref.branch_protection_rule or self.classic.ref.ref_update_rule or nodes.ClassicRule()
