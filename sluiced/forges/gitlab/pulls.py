"""Merge requests on GitLab. It marks one as merged once the head that it has stored is on the target.

sluice posts no commit status, since that would join the merge request's pipeline, and hold it up or stand in for it.
Its own status is the external status check of that name, in a project that has one.
"""

import re
from collections.abc import Callable, Iterator
from datetime import datetime
from typing import Literal, assert_never

from sluice_core.base.limits import MIB
from sluice_core.model import forge as model
from sluice_core.model.forge import Event, OwnStatus, PullRequest, Rewrite
from sluice_core.pulls.events import COMMAND
from sluiced.forges.api import Api
from sluiced.forges.gitlab import examine, replies
from sluiced.forges.gitlab.graphql import GraphQl
from sluiced.forges.gitlab.readiness import Gates
from sluiced.forges.protocol import MAX_CLOSED_WATCHED, Declined, Observation, PullRequests, unless
from sluiced.git.cache import Cache

_ENDED: dict[str, Literal["merged", "closed"]] = {"merged": "merged", "closed": "closed"}
_CHECK_STATES: dict[str, Literal["passed", "failed"]] = {"passed": "passed", "failed": "failed"}
_COMMAND = re.compile(rf"^[ \t]*{COMMAND}\b", re.MULTILINE | re.IGNORECASE)
_KEPT_BYTES, _ENTRY_BYTES = MIB, 100


class MergeRequests(Gates):
    sigil = "!"

    def __init__(self, api: Api, project: str, graphql: GraphQl, other: Callable[[str], PullRequests]) -> None:
        super().__init__(api, graphql)
        self._project, self._other = project, other
        # The text of each command that was seen unedited, by its note's id.
        self._first_texts: Cache[int, str] = Cache(_KEPT_BYTES, lambda text: len(text) + _ENTRY_BYTES)

    def open_pull_requests(self) -> list[PullRequest]:
        found = self._api.items(
            "merge_requests", replies.MergeRequest, state="opened", order_by="created_at", sort="asc"
        )
        return [_pull_request(request, self._project) for request in found if request.sha]

    def closed_lately(self) -> list[PullRequest]:
        """GitLab has no filter for both kinds, so these are taken from the hundred of any state that changed last."""
        found = self._api.get(
            "merge_requests", list[replies.MergeRequest], state="all", order_by="updated_at", sort="desc", per_page=100
        )
        return [_pull_request(one, self._project) for one in found if one.state in _ENDED][:MAX_CLOSED_WATCHED]

    def pull_request(self, number: int) -> PullRequest:
        self.answers = {key: value for key, value in self.answers.items() if key[1:] != (number,)}
        return _pull_request(self._merge_request(number), self._project)

    def of_repository(self, name: str) -> PullRequests:
        other = self._other(name)
        other.forget()
        return other

    def events(self, number: int) -> list[Event]:
        return [event for _, event in sorted(self._events(number), key=lambda dated: (dated[0], dated[1].id))]

    def rewrites(self, pull: PullRequest) -> list[Rewrite]:
        return self._history(pull.number).rewrites()

    def own_status(self, pull: PullRequest) -> OwnStatus | None:
        check = self._own_check(pull.number)
        return OwnStatus(_CHECK_STATES.get(check.status, "pending")) if check else None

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
            case model.SetStatus(head, status):
                self._set_status(number, head, status)
            case model.Close() | model.Reopen():
                self._api.call("PUT", path, {"state_event": "close" if isinstance(task, model.Close) else "reopen"})
            case model.MarkMerged():
                raise Declined("GitLab has no call to mark a merge request as merged", 405)
            case _:
                assert_never(task)

    def examine(self, branch: str) -> Iterator[Observation]:
        token, push_rule, project, found = None, None, self._repository(), self._branch(branch)
        with unless(400, 403, 404):  # It may be another kind of token.
            token = self._api.get("/personal_access_tokens/self", replies.Token)
        with unless(403, 404):
            push_rule = self._api.get("push_rule", replies.PushRule | None)  # type: ignore[arg-type]
        has_checks = project.only_allow_merge_if_all_status_checks_passed is not None
        yield from examine.of_the_account(token, self._role(self._own_account().username), branch, found)
        yield from examine.of_the_project(project, self._check_services() if has_checks else [])
        yield from examine.of_the_rules(branch, found, self._protections(), self._approval_rules())
        yield from examine.of_the_push_rule(push_rule or replies.PushRule(), branch)

    def _set_status(self, number: int, head: str, status: OwnStatus) -> None:
        if check := self._own_check(number):
            state = _CHECK_STATES.get(status.state, "pending")
            body = {"sha": head, "external_status_check_id": check.id, "status": state}
            with unless(409):  # It has another head by now.
                self._api.call("POST", f"merge_requests/{number}/status_check_responses", body)

    def _events(self, number: int) -> Iterator[tuple[datetime, Event]]:
        for change in self._api.items(f"merge_requests/{number}/resource_label_events", replies.LabelEvent):
            actor, is_added = change.user.username if change.user else "", change.action == "add"
            name = change.label.name if change.label else ""
            event = Event(id=change.id, kind="labelled" if is_added else "unlabelled", actor=actor, text=name)
            yield change.created_at, event
        for one in self._api.items(f"merge_requests/{number}/resource_state_events", replies.StateEvent):
            if one.state in _ENDED:
                yield one.created_at, Event(id=one.id, kind="closed", actor=one.user.username if one.user else "")
        history = self._history(number)
        yield from history.pushes()
        yield from history.retargetings()
        comments = [note for note in history.notes if not note.system]
        edited = self._edited(number, comments)
        for note in comments:
            event = Event(id=note.id, kind="comment", actor=note.by, text=note.body, edited=note.id in edited)
            yield note.created_at, event

    def _edited(self, number: int, comments: list[replies.Note]) -> set[int]:
        """An emoji or a resolved thread moves a note's time as an edit does. For a command, that is looked into."""
        touched = {note.id for note in comments if (note.updated_at - note.created_at).total_seconds() >= 1}
        commands = [note for note in comments if _COMMAND.search(note.body)]
        doubtful = {note.id for note in commands if note.id in touched and self._first_texts.find(note.id) != note.body}
        unedited = self._graphql.unedited_notes(number) if doubtful else {}
        for note in commands:
            if note.id not in doubtful or unedited.get(str(note.id)) == note.body:
                self._first_texts.put(note.id, note.body)
                touched.discard(note.id)
        return touched


def _pull_request(request: replies.MergeRequest, project: str) -> PullRequest:
    return PullRequest(
        number=request.iid,
        url=request.web_url,
        repository=project,
        title=request.title,
        body=request.description or "",
        author=request.author.username if request.author else "ghost",
        state=_ENDED.get(request.state, "open"),
        draft=request.draft,
        base=request.target_branch,
        branch=request.source_branch if request.source_project_id == request.target_project_id else "",
        head=request.sha or "",
        labels=tuple(request.labels),
        merge_commit=request.merge_commit_sha or request.squash_commit_sha or "",
        changed=f"{request.updated_at} {request.user_notes_count}",
    )
