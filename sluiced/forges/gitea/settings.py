"""A branch's rules on Gitea, and whom they allow what.

Any writer is told the approvals and the statuses that a branch needs. Only an administrator can read the rest of its
rule. Without it, requested reviews are waited for and stale approvals are ignored, as the strictest rule would have it.
"""

import re
from collections.abc import Iterator
from typing import Any

from sluice_core.model.forge import Protection
from sluiced.forges.api import Reply, part
from sluiced.forges.gitea import replies
from sluiced.forges.gitea.writers import Writers
from sluiced.forges.protocol import unless
from sluiced.forges.pulls import once_a_round

MERGE_ALLOWLIST = "merge_whitelist"

# Any other setting that is named like these, and is on, is a rule that sluice cannot evaluate.
_RULE_PREFIXES = ("block_", "require")
_UNDERSTOOD = (
    "required_approvals",
    "block_on_rejected_reviews",  # A request for changes always holds it.
    "block_on_official_review_requests",
    "block_on_outdated_branch",  # What lands is tested on the tip.
    "block_admin_merge_override",  # sluice overrides nothing.
    "require_signed_commits",  # The push is held to it.
)


class Settings(Writers):
    def may_merge(self, account: str, branch: str) -> bool:
        """An allowlist that is known to exist and cannot be read is among the opaque rules."""
        mergers = self._mergers(branch)
        return not mergers or account in mergers

    def may_review(self, account: str, branch: str) -> bool:
        rule = self._rule(branch)
        if not rule or not rule.enable_approvals_whitelist:
            return True
        return account in self._allowed(rule.approvals_whitelist_username, rule.approvals_whitelist_teams)[0]

    def is_long_lived(self, branch: str) -> bool:
        if branch == self._repository().default_branch:
            return True
        with unless(404):
            return self._branch(branch).protected
        return False

    @once_a_round
    def protection(self, branch: str) -> Protection:
        found = self._branch(branch)
        return Protection(
            approvals=found.required_approvals,
            statuses=tuple(map(_glob, found.status_check_contexts or ["*"])) if found.enable_status_check else (),
            wants_owners=bool((rule := self._rule(branch)) and rule.block_on_official_review_requests),
            restricts_merging=self._mergers(branch) != set(),
            opaque_rules=tuple(self._opaque_rules(branch)),
        )

    def _waits_for_requested_reviews(self, branch: str) -> bool:
        """Code owners are asked for a review, so this is how a branch waits for them."""
        rule = self._rule(branch)
        return rule.block_on_official_review_requests if rule else self._branch(branch).protected

    def _ignores_stale_approvals(self, branch: str) -> bool:
        """Dismissing them comes a moment after marking them."""
        rule = self._rule(branch)
        return rule.ignore_stale_approvals or rule.dismiss_stale_approvals if rule else self._branch(branch).protected

    def _is_known_not_to_review(self, account: str, branch: str) -> bool:
        rule = self._rule(branch)
        if not rule or self.may_review(account, branch):
            return False
        return not self._allowed(rule.approvals_whitelist_username, rule.approvals_whitelist_teams)[1]

    def _opaque_rules(self, branch: str) -> Iterator[str]:
        if self._mergers(branch) is None:
            yield MERGE_ALLOWLIST
        if reply := self._rule_reply(branch):
            turned_on = (name.lower() for name, value in reply.read(dict[str, Any]).items() if value)
            yield from (name for name in turned_on if name.startswith(_RULE_PREFIXES) and name not in _UNDERSTOOD)

    def _mergers(self, branch: str) -> set[str] | None:
        """The merge allowlist. Empty if none is known of, or if no person is on it. None if it cannot be read."""
        found, rule = self._branch(branch), self._rule(branch)
        if not rule:  # Only an allowlist keeps a writer from merging.
            is_left_out = found.protected and not found.user_can_merge and self._repository().permissions.push
            return None if is_left_out else set()
        if not rule.enable_merge_whitelist:
            return set()
        accounts, unread = self._allowed(rule.merge_whitelist_usernames, rule.merge_whitelist_teams)
        if unread:
            return None
        return set() if found.user_can_merge and len(accounts) == 1 else accounts

    def _allowed(self, accounts: list[str] | None, teams: list[str] | None) -> tuple[set[str], list[str]]:
        """Those who are known to be on an allowlist, and its teams whose members cannot be read."""
        ids = {team.name: team.id for team in self._teams()} if teams else {}
        members = {name: self._members(ids[name]) if name in ids else None for name in teams or ()}
        known = set(accounts or ()).union(*filter(None, members.values()))
        return known, [name for name, found in members.items() if found is None]

    @once_a_round
    def _rule(self, branch: str) -> replies.Rule | None:
        reply = self._rule_reply(branch)
        return reply.read(replies.Rule) if reply else None

    @once_a_round
    def _rule_reply(self, branch: str) -> Reply | None:
        if name := self._branch(branch).effective_branch_protection_name:  # Only an administrator is told it.
            with unless(403, 404):
                return self._api.call("GET", f"branch_protections/{part(name)}")
        return None


def _glob(pattern: str) -> str:
    """Gitea escapes a character with a backslash, and sluice with brackets."""
    return re.sub(r"\\(.)", lambda escaped: f"[{escaped[1]}]" if escaped[1] in "[*?" else escaped[1], pattern)
