"""GitLab's API, version 4. It marks a merge request as merged once the head that it has stored is on the target."""

from collections.abc import Iterator
from datetime import datetime

import httpx2

from sluice_core.model.forge import (
    CiReport,
    Event,
    Merging,
    Protection,
    PullRequest,
    Readiness,
    Review,
    Reviewers,
    Status,
    StatusState,
)
from sluiced.config.forge import ForgeConfig
from sluiced.forges.api import Api, part
from sluiced.forges.gitlab import replies
from sluiced.forges.memo import Remembering, once_a_round
from sluiced.forges.protocol import Declined, Observation, unless

_DEVELOPER = 30
_STATES: dict[str, StatusState] = {
    "success": "passed",
    "failed": "failed",
    "canceled": "cancelled",
    "skipped": "skipped",
    "manual": "skipped",
    "running": "pending",
}
# GitLab names only one of its reasons. Those that matter most are also read for themselves, since one may hide another.
_OBSTACLES = {
    "merge_request_blocked": "the merge requests that it depends on",
    "merge_time": "the time after which it may be merged",
    "status_checks_must_pass": "its external status checks",
    "security_policy_violations": "its security policies to be met",
    "jira_association_missing": "a Jira issue to be named in it",
    "locked_paths": "the paths that it changes to be unlocked",
    "locked_lfs_files": "the files that it changes to be unlocked",
    "title_regex": "a title of the required form",
    "approvals_syncing": "GitLab to bring its approvals up to date",
    "not_approved": "the approvals that GitLab asks for",
}


class GitLab(Remembering):
    def __init__(self, config: ForgeConfig, transport: httpx2.BaseTransport | None = None) -> None:
        super().__init__()
        self._config, self._project = config, f"/projects/{part(config.repository)}"
        self._api = Api(f"{config.url}/api/v4", lambda: f"Bearer {config.token}", transport)

    def account(self) -> str:
        return self._api.get("/user", replies.User).username

    def git_token(self) -> tuple[str, str]:
        return "oauth2", self._config.token

    def open_pull_requests(self) -> list[PullRequest]:
        path = f"{self._project}/merge_requests"
        found = self._api.items(path, replies.MergeRequest, state="opened", order_by="created_at", sort="asc")
        return [_pull_request(request) for request in found if request.sha]

    def pull_request(self, number: int) -> PullRequest:
        self.answers = {key: value for key, value in self.answers.items() if key[1:] != (number,)}
        return _pull_request(self._merge_request(number))

    def events(self, number: int) -> list[Event]:
        return [event for _, event in sorted(self._events(number), key=lambda dated: (dated[0], dated[1].id))]

    @once_a_round
    def is_writer(self, account: str) -> bool:
        with unless(404):
            for user in self._api.get("/users", list[replies.User], username=account):
                return (
                    self._api.get(f"{self._project}/members/all/{user.id}", replies.Member).access_level >= _DEVELOPER
                )
        return False

    def protection(self, branch: str) -> Protection:
        found = self._branch(branch)
        return Protection(is_long_lived=found.protected or found.default)

    def readiness(self, pull: PullRequest, branch: str) -> Readiness:
        path, rules = self._path(pull.number), list[replies.Rule]()
        approvals = self._api.get(f"{path}/approvals", replies.Approvals)
        with unless(403, 404):  # The free edition has no rules.
            rules = self._api.get(f"{path}/approval_state", replies.ApprovalState).rules
        reviewers = self._api.items(f"{path}/reviewers", replies.Reviewer)
        verdicts = {approval.user.username: True for approval in approvals.approved_by}
        verdicts |= {one.user.username: False for one in reviewers if one.state == "requested_changes"}
        return Readiness(
            protection=Protection(approvals=0 if rules else approvals.approvals_required),
            reviews=tuple(self._review(pull, author, approves) for author, approves in verdicts.items()),
            reviewers=tuple(
                Reviewers(rule.name, rule.approvals_required, tuple(user.username for user in rule.approved_by))
                for rule in rules
            ),
            statuses=tuple(self._statuses(pull.head)),
            obstacles=tuple(self._obstacles(pull)),
        )

    def ci_report(self, commit: str) -> CiReport:
        """A pipeline may start others, so the pipelines are read, and first."""
        is_busy = bool(self._unfinished_pipelines(commit))
        return CiReport(tuple(self._statuses(commit)), is_busy)

    def job_log(self, status: Status) -> bytes:
        return self._api.call("GET", f"{self._project}/jobs/{status.job}/trace").body

    def cancel_ci(self, commit: str) -> None:
        for pipeline in self._unfinished_pipelines(commit):
            self._api.call("POST", f"{self._project}/pipelines/{pipeline.id}/cancel")

    def merging(self) -> Merging:
        return "detected"

    def head_ref(self, number: int) -> str:
        return f"refs/merge-requests/{number}/head"

    def add_label(self, number: int, label: str) -> None:
        self._api.call("PUT", self._path(number), {"add_labels": label})

    def remove_label(self, number: int, label: str) -> None:
        spelt = [name for name in self._merge_request(number).labels if name.casefold() == label.casefold()]
        self._api.call("PUT", self._path(number), {"remove_labels": ",".join(spelt) or label})

    def comment(self, number: int, text: str, replaces: int | None) -> None:
        if replaces is None:
            self._api.call("POST", f"{self._path(number)}/notes", {"body": text})
        else:
            self._api.call("PUT", f"{self._path(number)}/notes/{replaces}", {"body": text})

    def delete_comment(self, number: int, id: int) -> None:
        self._api.call("DELETE", f"{self._path(number)}/notes/{id}")

    def retarget(self, number: int, base: str) -> None:
        self._api.call("PUT", self._path(number), {"target_branch": base})

    def set_open(self, number: int, is_open: bool) -> None:
        self._api.call("PUT", self._path(number), {"state_event": "reopen" if is_open else "close"})

    def mark_merged(self, number: int, commit: str) -> None:
        raise Declined("GitLab has no call to mark a merge request as merged", 405)

    def labels(self) -> list[str]:
        return [label.name for label in self._api.items(f"{self._project}/labels", replies.Label)]

    def examine(self, branch: str) -> list[Observation]:
        found = []
        with unless(400, 403, 404):  # It may be another kind of token.
            if "api" not in self._api.get("/personal_access_tokens/self", replies.Token).scopes:
                found.append(Observation("fail", "the token cannot comment or label", "give it the scope api"))
        if self._branch(branch).can_push:
            return [*found, Observation("ok", f"the token's account may push {branch}")]
        hint = 'under Protected branches, add it to "Allowed to push and merge"'
        return [*found, Observation("fail", f"the token's account may not push {branch}", hint)]

    def _path(self, number: int) -> str:
        return f"{self._project}/merge_requests/{number}"

    def _events(self, number: int) -> Iterator[tuple[datetime, Event]]:
        for change in self._api.items(f"{self._path(number)}/resource_label_events", replies.LabelEvent):
            actor, is_added = change.user.username if change.user else "", change.action == "add"
            name = change.label.name if change.label else ""
            yield (
                change.created_at,
                Event(id=change.id, kind="labelled" if is_added else "unlabelled", actor=actor, text=name),
            )
        states = self._api.items(f"{self._path(number)}/resource_state_events", replies.StateEvent)
        yield from ((one.created_at, Event(id=one.id, kind="closed")) for one in states if one.state == "closed")
        yield from ((one.created_at, Event(id=one.id, kind="pushed")) for one in self._versions(number))
        for note in self._notes(number):
            actor, edited = note.author.username, (note.updated_at - note.created_at).total_seconds() >= 1
            if not note.system:
                yield note.created_at, Event(id=note.id, kind="comment", actor=actor, text=note.body, edited=edited)
            elif note.body.startswith("changed target branch"):
                yield note.created_at, Event(id=note.id, kind="retargeted", actor=actor)

    def _review(self, pull: PullRequest, author: str, approves: bool) -> Review:
        """GitLab ties no approval to a commit. It is of the version that was the newest when its note was written."""
        notes = (note for note in self._notes(pull.number) if note.system and note.author.username == author)
        at = max((note.created_at for note in notes if note.body.startswith("approved this")), default=None)
        earlier = [version for version in self._versions(pull.number) if at and version.created_at < at]
        commit = max(earlier, key=lambda version: version.id).head_commit_sha if earlier else ""
        is_writer = self.is_writer(author)
        return Review(author=author, approves=approves, commit=commit or "", by_writer=is_writer, counts=is_writer)

    def _obstacles(self, pull: PullRequest) -> Iterator[str]:
        request, project = self._merge_request(pull.number), self._settings()
        if not request.blocking_discussions_resolved:
            yield "its threads to be resolved"
        if obstacle := _OBSTACLES.get(request.detailed_merge_status):
            yield obstacle
        pipeline = request.head_pipeline
        # A pipeline of merged results runs on another commit. GitLab says so itself if that one is out of date.
        is_current = pipeline and (pipeline.sha == pull.head or pipeline.ref.endswith("/merge"))
        good = ("success", "skipped") if project.allow_merge_on_skipped_pipeline else ("success",)
        has_passed = pipeline and is_current and pipeline.status in good
        is_said = request.detailed_merge_status in ("ci_must_pass", "ci_still_running")
        if is_said or (project.only_allow_merge_if_pipeline_succeeds and not has_passed):
            yield "its pipeline to pass"

    def _statuses(self, commit: str) -> list[Status]:
        with unless(404):
            found = self._api.items(f"{self._project}/repository/commits/{commit}/statuses", replies.Status, all="true")
            return list(map(_status, found))
        return []

    def _unfinished_pipelines(self, commit: str) -> list[replies.Pipeline]:
        with unless(403, 404):
            found = self._api.items(f"{self._project}/pipelines", replies.Pipeline, sha=commit)
            return [pipeline for pipeline in found if _STATES.get(pipeline.status, "waiting") in ("waiting", "pending")]
        return []

    @once_a_round
    def _merge_request(self, number: int) -> replies.MergeRequest:
        return self._api.get(self._path(number), replies.MergeRequest)

    @once_a_round
    def _notes(self, number: int) -> list[replies.Note]:
        return self._api.items(f"{self._path(number)}/notes", replies.Note, order_by="created_at", sort="asc")

    @once_a_round
    def _versions(self, number: int) -> list[replies.Version]:
        return self._api.items(f"{self._path(number)}/versions", replies.Version)

    @once_a_round
    def _settings(self) -> replies.Project:
        return self._api.get(self._project, replies.Project)

    @once_a_round
    def _branch(self, branch: str) -> replies.Branch:
        return self._api.get(f"{self._project}/repository/branches/{part(branch)}", replies.Branch)


def _pull_request(request: replies.MergeRequest) -> PullRequest:
    return PullRequest(
        number=request.iid,
        url=request.web_url,
        title=request.title,
        body=request.description or "",
        author=request.author.username if request.author else "ghost",
        state="merged" if request.state == "merged" else "closed" if request.state == "closed" else "open",
        draft=request.draft,
        base=request.target_branch,
        branch=request.source_branch if request.source_project_id == request.target_project_id else "",
        head=request.sha or "",
        labels=tuple(request.labels),
        changed=f"{request.updated_at} {request.user_notes_count}",
    )


def _status(status: replies.Status) -> Status:
    return Status(
        name=status.name,
        state=_STATES.get(status.status, "waiting"),
        id=status.id,
        job=str(status.id),
        reporter=status.author.username if status.author else "",
        url=status.target_url or "",
    )
