"""Merge requests on GitLab. It marks one as merged once the head that it has stored is on the target."""

from collections.abc import Iterator
from datetime import datetime
from typing import Literal, assert_never

from sluice_core.model import forge as model
from sluice_core.model.forge import Event, Protection, PullRequest, Readiness, Review, Reviewers
from sluiced.forges.api import Api
from sluiced.forges.gitlab import replies
from sluiced.forges.gitlab.ci import Pipelines
from sluiced.forges.protocol import Declined, Observation, unless
from sluiced.forges.pulls import BasePulls, once_a_round

_DEVELOPER = 30
_ENDED: dict[str, Literal["merged", "closed"]] = {"merged": "merged", "closed": "closed"}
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


class MergeRequests(BasePulls[replies.Project, replies.Branch]):
    def __init__(self, api: Api, pipelines: Pipelines) -> None:
        super().__init__(api, replies.Project, replies.Branch, "repository/branches")
        self._pipelines = pipelines

    def open_pull_requests(self) -> list[PullRequest]:
        found = self._api.items(
            "merge_requests", replies.MergeRequest, state="opened", order_by="created_at", sort="asc"
        )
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
                return self._api.field(f"members/all/{user.id}", "access_level", int) >= _DEVELOPER
        return False

    def protection(self, branch: str) -> Protection:
        found = self._branch(branch)
        return Protection(is_long_lived=found.protected or found.default)

    def readiness(self, pull: PullRequest, branch: str) -> Readiness:
        path, rules = f"merge_requests/{pull.number}", list[replies.Rule]()
        approvals = self._api.get(f"{path}/approvals", replies.Approvals)
        with unless(403, 404):  # The free edition has no rules.
            rules = self._api.field(f"{path}/approval_state", "rules", list[replies.Rule])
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
            statuses=tuple(self._pipelines.statuses(pull.head)),
            obstacles=tuple(self._obstacles(pull)),
        )

    def head_ref(self, number: int) -> str:
        return f"refs/merge-requests/{number}/head"

    def do(self, number: int, task: model.ApiTask) -> None:
        path = f"merge_requests/{number}"
        match task:
            case model.AddLabel(label):
                self._api.call("PUT", path, {"add_labels": label})
            case model.RemoveLabel(label):
                spelt = [name for name in self._merge_request(number).labels if name.casefold() == label.casefold()]
                self._api.call("PUT", path, {"remove_labels": ",".join(spelt) or label})
            case model.Comment(text, replaces) if replaces is not None:
                self._api.call("PUT", f"{path}/notes/{replaces}", {"body": text})
            case model.Comment(text):
                self._api.call("POST", f"{path}/notes", {"body": text})
            case model.DeleteComment(id):
                self._api.call("DELETE", f"{path}/notes/{id}")
            case model.Retarget(base):
                self._api.call("PUT", path, {"target_branch": base})
            case model.Close() | model.Reopen():
                self._api.call("PUT", path, {"state_event": "close" if isinstance(task, model.Close) else "reopen"})
            case model.MarkMerged():
                raise Declined("GitLab has no call to mark a merge request as merged", 405)
            case _:
                assert_never(task)

    def examine(self, branch: str) -> Iterator[Observation]:
        with unless(400, 403, 404):  # It may be another kind of token.
            if "api" not in self._api.field("/personal_access_tokens/self", "scopes", list[str]):
                yield Observation("fail", "the token cannot comment or label", "give it the scope api")
        if self._branch(branch).can_push:
            yield Observation("ok", f"the token's account may push {branch}")
        else:
            hint = 'under Protected branches, add it to "Allowed to push and merge"'
            yield Observation("fail", f"the token's account may not push {branch}", hint)

    def _events(self, number: int) -> Iterator[tuple[datetime, Event]]:
        for change in self._api.items(f"merge_requests/{number}/resource_label_events", replies.LabelEvent):
            actor, is_added = change.user.username if change.user else "", change.action == "add"
            name = change.label.name if change.label else ""
            event = Event(id=change.id, kind="labelled" if is_added else "unlabelled", actor=actor, text=name)
            yield change.created_at, event
        states = self._api.items(f"merge_requests/{number}/resource_state_events", replies.StateEvent)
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
        request, project = self._merge_request(pull.number), self._repository()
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

    @once_a_round
    def _merge_request(self, number: int) -> replies.MergeRequest:
        return self._api.get(f"merge_requests/{number}", replies.MergeRequest)

    @once_a_round
    def _notes(self, number: int) -> list[replies.Note]:
        return self._api.items(f"merge_requests/{number}/notes", replies.Note, order_by="created_at", sort="asc")

    @once_a_round
    def _versions(self, number: int) -> list[replies.Version]:
        return self._api.items(f"merge_requests/{number}/versions", replies.Version)


def _pull_request(request: replies.MergeRequest) -> PullRequest:
    return PullRequest(
        number=request.iid,
        url=request.web_url,
        title=request.title,
        body=request.description or "",
        author=request.author.username if request.author else "ghost",
        state=_ENDED.get(request.state, "open"),
        draft=request.draft,
        base=request.target_branch,
        branch=request.source_branch if request.source_project_id == request.target_project_id else "",
        head=request.sha or "",
        labels=tuple(request.labels),
        changed=f"{request.updated_at} {request.user_notes_count}",
    )
