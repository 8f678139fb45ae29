"""Pull requests on GitHub. It has no call to mark one as merged: it does so once the head is on the base."""

from collections.abc import Iterator
from datetime import datetime

from sluice_core.model import forge as model
from sluice_core.model.forge import Event, Protection, PullRequest, Readiness, Review
from sluiced.forges.api import Api, part
from sluiced.forges.github import issues, replies
from sluiced.forges.github.app import App
from sluiced.forges.github.ci import Checks
from sluiced.forges.github.examine import observations
from sluiced.forges.github.graphql import GraphQl
from sluiced.forges.protocol import Declined, Observation, unless
from sluiced.forges.pulls import BasePulls, once_a_round

_SETTLES_IN_S = 2  # Times are in whole seconds, so a comment may follow a listing and leave the time as it was.


class Pulls(BasePulls[replies.Repository, replies.Branch]):
    def __init__(self, api: Api, graphql: GraphQl, checks: Checks, app: App | None) -> None:
        super().__init__(api, replies.Repository, replies.Branch, "branches")
        self._graphql, self._checks, self._app = graphql, checks, app

    def open_pull_requests(self) -> list[PullRequest]:
        pulls = self._api.items("pulls", replies.Pull, state="open", sort="created", direction="asc")
        return list(map(self._pull_request, pulls))

    def pull_request(self, number: int) -> PullRequest:
        return self._pull_request(self._api.get(f"pulls/{number}", replies.Pull))

    def events(self, number: int) -> list[Event]:
        entries = self._api.items(f"issues/{number}/timeline", replies.TimelineEntry)
        return [event for entry in entries if (event := _event(entry))]

    @once_a_round
    def is_writer(self, account: str) -> bool:
        """Someone with the triage role can add labels, and counts as a reader here."""
        with unless(404):
            return self._api.field(f"collaborators/{part(account)}/permission", "permission", str) in ("write", "admin")
        return False

    def protection(self, branch: str) -> Protection:
        rules = self._parameters(branch)
        return Protection(
            is_long_lived=self._is_protected(branch) or branch == self._repository().default_branch,
            approvals=max((rule.required_approving_review_count for rule in rules), default=0),
            statuses=tuple(self._required_checks(branch)),
            wants_owners=any(rule.require_code_owner_review for rule in rules),
        )

    def readiness(self, pull: PullRequest, branch: str) -> Readiness:
        found = self._api.items(f"pulls/{pull.number}/reviews", replies.Review)
        verdicts = {one.user.login: one for one in found if one.user and one.state not in ("COMMENTED", "PENDING")}
        reviews = tuple(
            Review(
                author=author,
                approves=one.state == "APPROVED",
                commit=one.commit_id or "",
                by_writer=self.is_writer(author),
                counts=self.is_writer(author),
            )
            for author, one in verdicts.items()
            if one.state != "DISMISSED"
        )
        statuses = tuple(self._checks.statuses(pull.head, self._required_checks(branch)))
        readiness = Readiness(protection=self.protection(branch), reviews=reviews, statuses=statuses)
        if not self._is_protected(branch):
            return readiness
        wants_resolved = any(rule.required_review_thread_resolution for rule in self._parameters(branch))
        return self._graphql.with_rules(readiness, pull.number, branch, wants_resolved=wants_resolved)

    def head_ref(self, number: int) -> str:
        return f"refs/pull/{number}/head"

    def do(self, number: int, task: model.ApiTask) -> None:
        match task:
            case model.AddLabel(label):
                self._api.call("POST", f"issues/{number}/labels", {"labels": [label]})
            case model.RemoveLabel(label):
                with unless(404):
                    self._api.call("DELETE", f"issues/{number}/labels/{part(label)}")
            case model.MarkMerged():
                raise Declined("GitHub has no call to mark a pull request as merged", 405)
            case _:
                issues.do(self._api, number, task)

    def examine(self, branch: str) -> Iterator[Observation]:
        rules = self._rules(branch)
        ids = dict.fromkeys(rule.ruleset_id for rule in rules)
        rulesets = {id: self._api.get(f"rulesets/{id}", replies.Ruleset) for id in ids}
        installation = self._app.installation() if self._app else None
        return observations(self._repository(), installation, branch, self._branch(branch), rules, rulesets)

    def _pull_request(self, pull: replies.Pull) -> PullRequest:
        is_recent = self._api.forge_time - datetime.fromisoformat(pull.updated_at).timestamp() < _SETTLES_IN_S
        return PullRequest(
            number=pull.number,
            url=pull.html_url,
            title=pull.title,
            body=pull.body or "",
            author=pull.user.login if pull.user else "ghost",
            state="merged" if pull.merged_at else pull.state,
            draft=pull.draft,
            base=pull.base.ref,
            branch=pull.head.ref if pull.head.repo and pull.head.repo == pull.base.repo else "",
            head=pull.head.sha,
            labels=tuple(label.name for label in pull.labels),
            changed=f"{pull.updated_at} just now" if is_recent else pull.updated_at,
        )

    def _required_checks(self, branch: str) -> dict[str, int | None]:
        """The names that must pass, each with the App that must report it, if any."""
        protection = self._branch(branch).protection
        required = protection.required_status_checks if protection else None
        required = required if required and required.enforcement_level != "off" else replies.RequiredChecks()
        checks = [*required.checks, *(one for rule in self._parameters(branch) for one in rule.required_status_checks)]
        apps = {one.context: one.app_id or one.integration_id or 0 for one in checks}
        return dict.fromkeys(required.contexts) | {name: app if app > 0 else None for name, app in apps.items()}

    def _parameters(self, branch: str) -> list[replies.Parameters]:
        return [rule.parameters for rule in self._rules(branch) if rule.parameters]

    def _is_protected(self, branch: str) -> bool:
        return self._branch(branch).protected or any(rule.type == "pull_request" for rule in self._rules(branch))

    @once_a_round
    def _rules(self, branch: str) -> list[replies.Rule]:
        try:
            return self._api.items(f"rules/branches/{part(branch)}", replies.Rule)
        except Declined as declined:
            if declined.status == 404 or "upgrade" in declined.words.lower():  # This version or plan has no rulesets.
                return []
            raise


def _event(entry: replies.TimelineEntry) -> Event | None:
    id, actor = entry.id or 0, entry.actor.login if entry.actor else ""
    match entry.event:
        case "commented":
            edited = entry.updated_at != entry.created_at
            return Event(id=id, kind="comment", actor=actor, text=entry.body or "", edited=edited)
        case "labeled" if entry.label:
            return Event(id=id, kind="labelled", actor=actor, text=entry.label.name)
        case "unlabeled" if entry.label:
            return Event(id=id, kind="unlabelled", actor=actor, text=entry.label.name)
        case "head_ref_force_pushed":  # A head can come back to an earlier commit in no other way.
            return Event(id=id, kind="pushed", actor=actor)
        case "closed":
            return Event(id=id, kind="closed", actor=actor)
        case "base_ref_changed":
            return Event(id=id, kind="retargeted", actor=actor)
    return None
