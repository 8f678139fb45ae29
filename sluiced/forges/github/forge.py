"""GitHub's REST API. It has no call to mark a pull request as merged: it does so once the head is on the base."""

import time
from collections import Counter
from collections.abc import Callable, Iterator
from datetime import datetime
from typing import Any
from urllib.parse import urlsplit

import httpx2

from sluice_core.model.forge import (
    CiReport,
    Event,
    Merging,
    Protection,
    PullRequest,
    Readiness,
    Review,
    Status,
    StatusState,
)
from sluiced.config.forge import ForgeConfig
from sluiced.forges.api import Api, part
from sluiced.forges.github import replies, reviewing
from sluiced.forges.github.app import App
from sluiced.forges.memo import Remembering, once_a_round
from sluiced.forges.protocol import Declined, ForgeError, Observation, Outage, unless

_STATES: dict[str, StatusState] = {
    "success": "passed",
    "pending": "pending",
    "neutral": "skipped",
    "skipped": "skipped",
    "cancelled": "cancelled",
    "stale": "cancelled",
}
_ACTIONS = "github-actions[bot]"
_SETTLES_IN_S = 2  # Times are in whole seconds, so a comment may follow a listing and leave the time as it was.
_SECONDARY_LIMIT_S = 60.0


class GitHub(Remembering):
    def __init__(
        self, config: ForgeConfig, transport: httpx2.BaseTransport | None = None, clock: Callable[[], float] = time.time
    ) -> None:
        super().__init__()
        host = urlsplit(config.url).netloc
        is_cloud = host == "github.com" or host.endswith(".ghe.com")
        root = f"https://api.{host}" if is_cloud else f"{config.url}/api/v3"
        self._config, self._repo = config, f"/repos/{config.repository}"
        self._graphql = f"{root.removesuffix('/v3')}/graphql"
        self._api = Api(root, lambda: f"Bearer {self.git_token()[1]}", transport)
        self._app = App(config, self._api, clock) if config.app_id else None

    def account(self) -> str:
        if self._app:
            return f"{self._app.installation().app_slug}[bot]"
        with unless(403):
            return self._api.get("/user", replies.User).login
        viewer = self._ask("query { viewer { login } }", {}).viewer  # It is an App's token, made by someone else.
        return viewer.login if viewer else ""

    def git_token(self) -> tuple[str, str]:
        return "x-access-token", self._app.token() if self._app else self._config.token

    def open_pull_requests(self) -> list[PullRequest]:
        try:
            pulls = self._api.items(f"{self._repo}/pulls", replies.Pull, state="open", sort="created", direction="asc")
        except Outage as outage:
            if self._app and not outage.retry_after_s:
                self._app.discard()
            raise
        return list(map(self._pull_request, pulls))

    def pull_request(self, number: int) -> PullRequest:
        return self._pull_request(self._api.get(f"{self._repo}/pulls/{number}", replies.Pull))

    def events(self, number: int) -> list[Event]:
        entries = self._api.items(f"{self._repo}/issues/{number}/timeline", replies.TimelineEntry)
        return [event for entry in entries if (event := _event(entry))]

    @once_a_round
    def is_writer(self, account: str) -> bool:
        """Someone with the triage role can add labels, and counts as a reader here."""
        with unless(404):
            path = f"{self._repo}/collaborators/{part(account)}/permission"
            return self._api.get(path, replies.Permission).permission in ("write", "admin")
        return False

    def protection(self, branch: str) -> Protection:
        rules = [rule.parameters for rule in self._rules(branch) if rule.parameters]
        return Protection(
            is_long_lived=self._is_protected(branch) or branch == self._repository().default_branch,
            approvals=max((rule.required_approving_review_count for rule in rules), default=0),
            statuses=tuple(self._required_checks(branch)),
            wants_owners=any(rule.require_code_owner_review for rule in rules),
        )

    def readiness(self, pull: PullRequest, branch: str) -> Readiness:
        found = self._api.items(f"{self._repo}/pulls/{pull.number}/reviews", replies.Review)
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
        statuses = tuple(self._statuses(pull.head, self._required_checks(branch)))
        readiness = Readiness(protection=self.protection(branch), reviews=reviews, statuses=statuses)
        if not self._is_protected(branch):
            return readiness
        owner, name = self._config.repository.split("/", 1)
        variables = {"owner": owner, "name": name, "number": pull.number, "ref": f"refs/heads/{branch}"}
        resolved = any(
            rule.parameters and rule.parameters.required_review_thread_resolution for rule in self._rules(branch)
        )
        return reviewing.with_rules(readiness, self._ask, variables, wants_resolved=resolved)

    def ci_report(self, commit: str) -> CiReport:
        """A job that needs another has no check run until it may start. So the workflows are read, and first."""
        runs, statuses = self._workflow_runs(commit), tuple(self._statuses(commit, {}))
        if runs is None and any(status.job for status in statuses):
            raise Declined("the token may not read actions, so it cannot tell when a workflow is over", 403)
        is_busy = any(run.status != "completed" for run in runs or ())
        return CiReport(statuses, is_busy, _ACTIONS if runs and not is_busy else "")

    def job_log(self, status: Status) -> bytes:
        return self._api.call("GET", f"{self._repo}/actions/jobs/{status.job}/logs").body

    def cancel_ci(self, commit: str) -> None:
        for run in (run for run in self._workflow_runs(commit) or () if run.status != "completed"):
            with unless(409):  # It has just ended.
                self._api.call("POST", f"{self._repo}/actions/runs/{run.id}/cancel")

    def merging(self) -> Merging:
        return "detected"

    def head_ref(self, number: int) -> str:
        return f"refs/pull/{number}/head"

    def add_label(self, number: int, label: str) -> None:
        self._api.call("POST", f"{self._repo}/issues/{number}/labels", {"labels": [label]})

    def remove_label(self, number: int, label: str) -> None:
        with unless(404):
            self._api.call("DELETE", f"{self._repo}/issues/{number}/labels/{part(label)}")

    def comment(self, number: int, text: str, replaces: int | None) -> None:
        if replaces is None:
            self._api.call("POST", f"{self._repo}/issues/{number}/comments", {"body": text})
        else:
            self._api.call("PATCH", f"{self._repo}/issues/comments/{replaces}", {"body": text})

    def delete_comment(self, number: int, id: int) -> None:
        self._api.call("DELETE", f"{self._repo}/issues/comments/{id}")

    def retarget(self, number: int, base: str) -> None:
        self._api.call("PATCH", f"{self._repo}/pulls/{number}", {"base": base})

    def set_open(self, number: int, is_open: bool) -> None:
        self._api.call("PATCH", f"{self._repo}/pulls/{number}", {"state": "open" if is_open else "closed"})

    def mark_merged(self, number: int, commit: str) -> None:
        raise Declined("GitHub has no call to mark a pull request as merged", 405)

    def labels(self) -> list[str]:
        return [label.name for label in self._api.items(f"{self._repo}/labels", replies.Label)]

    def examine(self, branch: str) -> list[Observation]:
        from sluiced.forges.github.examine import observations

        rules = self._rules(branch)
        ids = dict.fromkeys(rule.ruleset_id for rule in rules)
        rulesets = {id: self._api.get(f"{self._repo}/rulesets/{id}", replies.Ruleset) for id in ids}
        installation = self._app.installation() if self._app else None
        return list(observations(self._repository(), installation, branch, self._branch(branch), rules, rulesets))

    def _pull_request(self, pull: replies.Pull) -> PullRequest:
        is_recent = self._api.forge_time - datetime.fromisoformat(pull.updated_at).timestamp() < _SETTLES_IN_S
        return PullRequest(
            number=pull.number,
            url=pull.html_url,
            title=pull.title,
            body=pull.body or "",
            author=pull.user.login if pull.user else "ghost",
            state="merged" if pull.merged_at else "open" if pull.state == "open" else "closed",
            draft=pull.draft,
            base=pull.base.ref,
            branch=pull.head.ref if pull.head.repo and pull.head.repo == pull.base.repo else "",
            head=pull.head.sha,
            labels=tuple(label.name for label in pull.labels),
            changed=pull.updated_at + " just now" * is_recent,
        )

    def _statuses(self, commit: str, apps: dict[str, int | None]) -> Iterator[Status]:
        """Statuses and check runs are two lists. `apps` names the one App that may report each of some names."""
        for status in self._api.items(f"{self._repo}/commits/{commit}/statuses", replies.Status):
            reporter, state = status.creator.login if status.creator else "", _STATES.get(status.state, "failed")
            if not apps.get(status.context) or reporter.endswith("[bot]"):
                yield Status(
                    name=status.context, state=state, id=status.id, reporter=reporter, url=status.target_url or ""
                )
        pages = self._api.pages(f"{self._repo}/commits/{commit}/check-runs", filter="latest")
        runs = [run for page in pages for run in page.read(replies.CheckRuns).check_runs]
        # A workflow that is started again makes a new suite, and the old one stays.
        is_repeated = max(Counter(run.name for run in runs).values(), default=0) > 1
        known = self._workflow_runs(commit) if is_repeated else []
        workflows = {run.check_suite_id: run.workflow_id for run in known or ()}
        for run in runs:
            app, suite = run.app or replies.App(0), run.check_suite.id if run.check_suite else 0
            if apps.get(run.name) in (None, app.id):
                yield Status(
                    name=run.name,
                    state=_STATES.get(run.conclusion or "", "failed")
                    if run.status == "completed"
                    else "pending"
                    if run.status == "in_progress"
                    else "waiting",
                    id=run.id,
                    reporter=f"{app.slug}[bot]",
                    job=str(run.id) if f"{app.slug}[bot]" == _ACTIONS else "",
                    url=run.html_url or "",
                    series=f"app {app.id} {suite if known is None else workflows.get(suite, '')}",
                )

    def _workflow_runs(self, commit: str) -> list[replies.WorkflowRun] | None:
        """None if the token may not read them."""
        with unless(403, 404):
            pages = self._api.pages(f"{self._repo}/actions/runs", head_sha=commit)
            return [run for page in pages for run in page.read(replies.WorkflowRuns).workflow_runs]
        return None

    def _required_checks(self, branch: str) -> dict[str, int | None]:
        """Each with the App that must report it, if any."""
        protection = self._branch(branch).protection
        required = protection.required_status_checks if protection else None
        required = required if required and required.enforcement_level != "off" else replies.RequiredChecks()
        of_rules = (
            one for rule in self._rules(branch) if rule.parameters for one in rule.parameters.required_status_checks
        )
        apps = {
            one.context: max(one.app_id or one.integration_id or 0, 0) or None for one in (*required.checks, *of_rules)
        }
        return dict.fromkeys(required.contexts) | apps

    def _is_protected(self, branch: str) -> bool:
        return self._branch(branch).protected or any(rule.type == "pull_request" for rule in self._rules(branch))

    @once_a_round
    def _repository(self) -> replies.Repository:
        return self._api.get(self._repo, replies.Repository)

    @once_a_round
    def _branch(self, branch: str) -> replies.Branch:
        return self._api.get(f"{self._repo}/branches/{part(branch)}", replies.Branch)

    @once_a_round
    def _rules(self, branch: str) -> list[replies.Rule]:
        try:
            return self._api.items(f"{self._repo}/rules/branches/{part(branch)}", replies.Rule)
        except Declined as declined:
            if declined.status == 404 or "upgrade" in declined.words.lower():  # This version or plan has no rulesets.
                return []
            raise

    def _ask(self, query: str, variables: dict[str, Any]) -> replies.Data:
        """An error may concern only a field that the token cannot see, so whatever data came is used."""
        answer = self._api.call("POST", self._graphql, {"query": query, "variables": variables}).read(replies.Answer)
        if any(error.get("type") == "RATE_LIMITED" for error in answer.errors):
            raise Outage("the forge asks for a pause (GraphQL's rate limit)", _SECONDARY_LIMIT_S)
        if answer.data is None:
            raise ForgeError(
                f"GraphQL gave an error: {'; '.join(str(error.get('message')) for error in answer.errors)}"
            )
        return answer.data


def _event(entry: replies.TimelineEntry) -> Event | None:
    id, actor = entry.id or 0, entry.actor.login if entry.actor else ""
    match entry.event:
        case "commented":
            edited = entry.updated_at != entry.created_at
            return Event(id=id, kind="comment", actor=actor, text=entry.body or "", edited=edited)
        case "labeled" | "unlabeled" if entry.label:
            is_added = entry.event == "labeled"
            return Event(id=id, kind="labelled" if is_added else "unlabelled", actor=actor, text=entry.label.name)
        case "head_ref_force_pushed":  # A head can come back to an earlier commit in no other way.
            return Event(id=id, kind="pushed", actor=actor)
        case "closed":
            return Event(id=id, kind="closed", actor=actor)
        case "base_ref_changed":
            return Event(id=id, kind="retargeted", actor=actor)
    return None
