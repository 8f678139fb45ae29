"""What a merge request waits for. One of GitLab's reasons may hide another, so each is also read for itself."""

from collections.abc import Iterator
from datetime import datetime

from msgspec.structs import replace

from sluice_core.base.text import some
from sluice_core.model.forge import (
    OWN_STATUS,
    Allowed,
    ForgeVerdict,
    PullRequest,
    Readiness,
    Review,
    Reviewers,
    Undecided,
)
from sluiced.forges.api import Api
from sluiced.forges.gitlab import replies, verdict
from sluiced.forges.gitlab.ci import Pipelines
from sluiced.forges.gitlab.graphql import GraphQl
from sluiced.forges.gitlab.history import History
from sluiced.forges.gitlab.settings import Settings, eligible, is_for_every_change, matches
from sluiced.forges.gitlab.verdict import EXTERNAL_CHECKS, REASONS
from sluiced.forges.protocol import unless
from sluiced.forges.pulls import once_a_round


class Gates(Settings):
    def __init__(self, api: Api, graphql: GraphQl) -> None:
        super().__init__(api)
        self._graphql = graphql

    def readiness(self, pull: PullRequest, branch: str) -> Readiness:
        path, shown = f"merge_requests/{pull.number}", None
        said, protection = self._verdict(pull, branch), self.protection(branch)
        approvals = self._api.get(f"{path}/approvals", replies.Approvals)
        with unless(403, 404):  # The free edition has no rules.
            shown = self._api.field(f"{path}/approval_state", "rules", list[replies.Rule])
        rules = shown or []
        needed = max((_count(rule) for rule in rules if is_for_every_change(rule)), default=0)
        needed = needed if rules else approvals.approvals_required or 0
        groups = [_group(rule) for rule in rules if rule.rule_type != "any_approver"]
        if pull.base != branch or (shown is None and not isinstance(said, Allowed)):  # Go by the project's rules.
            needed = max(needed, protection.approvals)
            groups += self._groups_of(branch, rules, protection.wants_owners)
        opaque = (*protection.opaque_rules, *self._unseen(pull, branch))
        return Readiness(
            verdict=said,
            protection=replace(protection, approvals=needed, opaque_rules=opaque),
            reviews=self._reviews(pull, approvals, rules, said),
            reviewers=tuple(group for group in groups if group.count),
            statuses=Pipelines(self._api).report(pull.head).statuses,
            obstacles=tuple(dict.fromkeys(self._obstacles(pull, branch, said))),
        )

    def _verdict(self, pull: PullRequest, branch: str) -> ForgeVerdict:
        if pull.base != branch:
            return None
        request = self._merge_request(pull.number)
        if (request.sha, request.target_branch) != (pull.head, pull.base):
            return Undecided()
        own = self._own_check(pull.number)
        ignored = verdict.for_sluice(is_own_check_open=bool(own and own.status != "passed"))
        if request.detailed_merge_status and request.detailed_merge_status not in ignored:
            return verdict.of_status(request.detailed_merge_status)
        return verdict.of_checks(self._graphql.merge_checks(pull.number, pull.head), ignored)

    def _groups_of(self, branch: str, own_rules: list[replies.Rule], wants_owners: bool) -> list[Reviewers]:
        """On an unprotected base GitLab lists the code owners, and asks nothing of them."""
        named = (rule for rule in self._binding_rules(branch) if rule.rule_type != "any_approver")
        owners = (rule for rule in own_rules if wants_owners and rule.rule_type == "code_owner")
        return [
            *(Reviewers(rule.name, rule.approvals_required, eligible(rule)) for rule in named),
            *(Reviewers(rule.name, 1, eligible(rule)) for rule in owners if eligible(rule)),
        ]

    def _reviews(
        self, pull: PullRequest, approvals: replies.Approvals, rules: list[replies.Rule], said: ForgeVerdict
    ) -> tuple[Review, ...]:
        history = self._history(pull.number)
        heeded = {user.username for rule in rules for user in rule.approved_by}
        is_listed = any(rule.rule_type == "any_approver" for rule in rules)  # Then all who are heeded are listed.

        def review(author: str, approves: bool, at: datetime | None) -> Review:
            is_writer = self.is_writer(author)
            return Review(
                author=author,
                approves=approves,
                commit=history.head_at(at),
                by_writer=is_writer,
                counts=author in heeded or (is_writer and not (approves and is_listed)),
                retargetings=history.retargetings_before(at),
                at=at.timestamp() if at else 0.0,
            )

        # The note of an approval is written in the background, so it may be later than a push that it did not see.
        given = {one.user.username: one.approved_at for one in approvals.approved_by}
        reviews = {name: review(name, True, at or history.approved_at(name)) for name, at in given.items()}
        reviewers = self._if_readable(f"merge_requests/{pull.number}/reviewers", replies.Reviewer)
        objectors = [one.user.username for one in reviewers or () if one.state == "requested_changes"]
        if said is None or reviewers is None:  # A request for changes outlives its reviewer's place in that list.
            objectors += history.objectors()
        return tuple((reviews | {name: review(name, False, None) for name in objectors}).values())

    def _obstacles(self, pull: PullRequest, branch: str, said: ForgeVerdict) -> Iterator[str]:
        request, project = self._merge_request(pull.number), self._repository()
        if pull.base != branch and (status := request.detailed_merge_status or "") in verdict.OF_ANY_BASE:
            yield REASONS[status]
        if not request.blocking_discussions_resolved:
            yield REASONS["discussions_not_resolved"]
        if request.merge_after and request.merge_after.timestamp() > self._api.forge_time:
            yield REASONS["merge_time"]
        if any(blocker and blocker.state != "merged" for blocker in self._blockers(pull.number)):
            yield REASONS["merge_request_blocked"]
        if project.only_allow_merge_if_pipeline_succeeds and not self._has_passed(pull, said):
            yield REASONS["ci_must_pass"]
        if project.only_allow_merge_if_all_status_checks_passed or request.detailed_merge_status == EXTERNAL_CHECKS:
            others = (check for check in self._checks(pull.number) or () if check.name != OWN_STATUS)
            if unmet := [check.name for check in others if check.status != "passed"]:
                yield f"the external status {'checks' if len(unmet) > 1 else 'check'} {some(unmet)} to pass"

    def _unseen(self, pull: PullRequest, branch: str) -> Iterator[str]:
        """The rules that bear on this merge request, and whose state the token is not shown."""
        if None in self._blockers(pull.number):
            yield "merge_request_blocked"
        if self._repository().only_allow_merge_if_all_status_checks_passed:
            checks = self._checks(pull.number)
            if checks is None or (pull.base != branch and self._lacks_a_check(checks, branch)):
                yield EXTERNAL_CHECKS

    def _lacks_a_check(self, checks: list[replies.ExternalCheck], branch: str) -> bool:
        """A check that is only for `branch` is not asked about a merge request with another base."""
        if (services := self._check_services()) is None:
            return True
        scoped = (one for one in services if any(matches(where.name, branch) for where in one.protected_branches))
        return bool({one.name for one in scoped} - {OWN_STATUS, *(check.name for check in checks)})

    def _has_passed(self, pull: PullRequest, said: ForgeVerdict) -> bool:
        pipeline = self._merge_request(pull.number).head_pipeline
        good = ("success", "skipped") if self._repository().allow_merge_on_skipped_pipeline else ("success",)
        if not pipeline or pipeline.status not in good:
            return False
        if pipeline.sha == pull.head:
            return True
        if pipeline.ref in (f"refs/merge-requests/{pull.number}/{name}" for name in ("merge", "train")):
            with unless(403, 404):  # It ran on a merge, which may be of an earlier head.
                path = f"repository/commits/{pipeline.sha}"
                return isinstance(said, Allowed) or pull.head in self._api.field(path, "parent_ids", list[str])
        return False

    def _own_check(self, number: int) -> replies.ExternalCheck | None:
        return next((check for check in self._checks(number) or () if check.name == OWN_STATUS), None)

    @once_a_round
    def _checks(self, number: int) -> list[replies.ExternalCheck] | None:
        is_offered = self._repository().only_allow_merge_if_all_status_checks_passed is not None
        if not is_offered and self._merge_request(number).detailed_merge_status != EXTERNAL_CHECKS:
            return []
        return self._external_checks(f"merge_requests/{number}/status_checks")

    @once_a_round
    def _blockers(self, number: int) -> list[replies.Blocker | None]:
        blocks = self._if_readable(f"merge_requests/{number}/blocks", replies.Block)
        return [block.blocking_merge_request for block in blocks or ()]

    @once_a_round
    def _merge_request(self, number: int) -> replies.MergeRequest:
        """Asking for it alone also makes GitLab work out a status that is `unchecked`."""
        return self._api.get(f"merge_requests/{number}", replies.MergeRequest)

    @once_a_round
    def _history(self, number: int) -> History:
        notes = self._api.items(f"merge_requests/{number}/notes", replies.Note, order_by="created_at", sort="asc")
        return History(notes, self._api.items(f"merge_requests/{number}/versions", replies.Version))


def _count(rule: replies.Rule) -> int:
    """GitLab takes a rule as met with fewer approvals if nobody could give them, or if it was waived."""
    return min(rule.approvals_required, len(rule.approved_by)) if rule.approved else rule.approvals_required


def _group(rule: replies.Rule) -> Reviewers:
    return Reviewers(rule.name, _count(rule), tuple(user.username for user in rule.approved_by))
