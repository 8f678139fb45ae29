"""Gitea's API, version 1. A writer's token will do, though an administrator's can read more of the rules."""

from collections.abc import Iterator
from typing import TypeVar
from urllib.parse import urljoin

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
from sluiced.forges.gitea import replies
from sluiced.forges.gitea.actions import REPORTER, Actions
from sluiced.forges.memo import Remembering, once_a_round
from sluiced.forges.protocol import Declined, Observation, unless

T = TypeVar("T")

_PAGE = 50
_WRITERS = ("write", "admin", "owner")
_STATES: dict[str, StatusState] = {"success": "passed", "pending": "pending", "skipped": "skipped"}


class Gitea(Remembering):
    def __init__(self, config: ForgeConfig, transport: httpx2.BaseTransport | None = None) -> None:
        super().__init__()
        self._config, self._repo = config, f"/repos/{config.repository}"
        self._api = Api(f"{config.url}/api/v1", lambda: f"token {config.token}", transport)
        self._actions = Actions(self._api, config)

    def account(self) -> str:
        with unless(403):  # The token lacks the scope read:user.
            return self._api.get("/user", replies.User).login
        return ""

    def git_token(self) -> tuple[str, str]:
        return "sluice", self._config.token

    def open_pull_requests(self) -> list[PullRequest]:
        return [_pull_request(pull) for pull in self._all("/pulls", replies.Pull, state="open", sort="oldest")]

    def pull_request(self, number: int) -> PullRequest:
        self.answers.pop(("_timeline", number), None)
        return _pull_request(self._api.get(f"{self._repo}/pulls/{number}", replies.Pull))

    def events(self, number: int) -> list[Event]:
        return [event for entry in self._timeline(number) if (event := _event(entry))]

    @once_a_round
    def is_writer(self, account: str) -> bool:
        try:
            path = f"{self._repo}/collaborators/{part(account)}/permission"
            return self._api.get(path, replies.Permission).permission in _WRITERS
        except Declined as declined:  # Only an administrator may ask that about another.
            return declined.status == 403 and account in self._assignees() and not self._may_only_read(account)

    @once_a_round
    def protection(self, branch: str) -> Protection:
        found = self._branch(branch)
        rule = self._rule(branch) if found.protected else None
        return Protection(
            is_long_lived=found.protected or branch == self._repository().default_branch,
            approvals=found.required_approvals,
            statuses=tuple(found.status_check_contexts or ["*"]) if found.enable_status_check else (),
            # Code owners are asked for a review. Where the rule cannot be read, it is taken to wait for those.
            wants_owners=rule.block_on_official_review_requests if rule else found.protected,
        )

    def readiness(self, pull: PullRequest, branch: str) -> Readiness:
        protection = self.protection(branch)
        found = sorted(self._all(f"/pulls/{pull.number}/reviews", replies.Review), key=lambda review: review.id)
        verdicts = {one.user.login: one for one in found if one.user and one.state in ("APPROVED", "REQUEST_CHANGES")}
        reviews = tuple(
            Review(
                author=author,
                approves=one.state == "APPROVED",
                commit=one.commit_id,
                by_writer=self.is_writer(author),
                counts=one.official,
            )
            for author, one in verdicts.items()
            if not one.dismissed
        )
        reviewers = tuple(dict.fromkeys(self._requested(pull, found, reviews))) if protection.wants_owners else ()
        statuses = tuple(self._statuses(pull.head))
        return Readiness(protection=protection, reviews=reviews, reviewers=reviewers, statuses=statuses)

    def ci_report(self, commit: str) -> CiReport:
        return self._actions.report(commit, self._statuses(commit))

    def job_log(self, status: Status) -> bytes:
        return self._actions.log(status)

    def cancel_ci(self, commit: str) -> None:
        """Gitea has no call for it."""

    def merging(self) -> Merging:
        repository = self._repository()
        return (
            "call" if repository.allow_manual_merge else "detected" if repository.autodetect_manual_merge else "never"
        )

    def head_ref(self, number: int) -> str:
        return f"refs/pull/{number}/head"

    def add_label(self, number: int, label: str) -> None:
        """Gitea ignores a label that it does not have."""
        found = next((one for one in self._labels() if one.name.casefold() == label.casefold()), None)
        if found is None:
            new = {"name": label, "color": "#1f883d", "description": "In the merge queue"}
            found = self._api.call("POST", f"{self._repo}/labels", new).read(replies.Label)
        self._api.call("POST", f"{self._repo}/issues/{number}/labels", {"labels": [found.id]})

    def remove_label(self, number: int, label: str) -> None:
        for found in self._api.get(f"{self._repo}/issues/{number}/labels", list[replies.Label]):
            if found.name.casefold() == label.casefold():
                self._api.call("DELETE", f"{self._repo}/issues/{number}/labels/{found.id}")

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
        self._api.call("POST", f"{self._repo}/pulls/{number}/merge", {"Do": "manually-merged", "MergeCommitID": commit})

    def labels(self) -> list[str]:
        return [label.name for label in self._labels()]

    def examine(self, branch: str) -> list[Observation]:
        from sluiced.forges.gitea.examine import observations

        repository, found = self._repository(), self._branch(branch)
        said = list(observations(repository, branch, found, self._rule(branch), self._may_write_issues()))
        readers = (team for team in self._teams() if not _writes(team) and not repository.permissions.admin)
        if unseen := [team.name for team in readers if self._members(team.id) is None]:
            message = f"the token cannot tell writers from the readers in {', '.join(unseen)}, and ignores both"
            said.append(Observation("fail", message, "make its account an administrator of the repository"))
        return said

    def _all(self, path: str, kind: type[T], root: str = "", **params: str) -> list[T]:
        found: list[T] = []
        for reply in self._api.every_page((root or self._repo) + path, limit=_PAGE, **params):
            page: list[T] = reply.read(list[kind] | None) or []  # type: ignore[valid-type, arg-type]
            found += page
            total = reply.headers.get("x-total-count", "")
            if not page or (total.isdecimal() and len(found) >= int(total)):
                break
        return found

    @once_a_round
    def _timeline(self, number: int) -> list[replies.TimelineEntry]:
        """Asked for no page, Gitea gives it whole. Its pages may be short or empty, since it filters after cutting."""
        reply = self._api.call("GET", f"{self._repo}/issues/{number}/timeline")
        entries: list[replies.TimelineEntry] = reply.read(list[replies.TimelineEntry] | None) or []  # type: ignore[arg-type]
        return sorted(entries, key=lambda entry: entry.id)

    def _requested(
        self, pull: PullRequest, found: list[replies.Review], reviews: tuple[Review, ...]
    ) -> Iterator[Reviewers]:
        """Those whose review is awaited, and those who were asked and have approved, perhaps an earlier head."""
        for request in (one for one in found if one.state == "REQUEST_REVIEW" and one.official):
            if request.team:
                yield Reviewers(request.team.name)
            elif request.user and not any(
                one.user == request.user and one.id > request.id
                for one in found
                if one.state in ("APPROVED", "REQUEST_CHANGES")
            ):
                yield Reviewers(request.user.login)
        entries = (entry for entry in self._timeline(pull.number) if entry.type == "review_request")
        asked = {entry.assignee.login: not entry.removed_assignee for entry in entries if entry.assignee}
        yield from (
            Reviewers(one.author, 1, (one.author,)) for one in reviews if one.approves and asked.get(one.author)
        )

    def _statuses(self, commit: str) -> list[Status]:
        """The combined status covers only one page, so it is of no use."""
        with unless(404):
            found = self._all(f"/commits/{commit}/statuses", replies.Status, sort="highestindex")
            return [self._status(commit, one) for one in found]
        return []

    def _status(self, commit: str, status: replies.Status) -> Status:
        """Actions reports under no account, and calls a cancelled job a failure."""
        is_cancelled = not status.creator and status.description == "Has been cancelled"
        return Status(
            name=status.context,
            state="cancelled" if is_cancelled else _STATES.get(status.status, "failed"),
            id=status.id,
            reporter=status.creator.login if status.creator else REPORTER,
            url=urljoin(self._config.url, status.target_url) if status.target_url else "",
            job="" if status.creator else commit,
        )

    @once_a_round
    def _repository(self) -> replies.Repository:
        return self._api.get(self._repo, replies.Repository)

    @once_a_round
    def _branch(self, branch: str) -> replies.Branch:
        return self._api.get(f"{self._repo}/branches/{part(branch)}", replies.Branch)

    def _rule(self, branch: str) -> replies.Rule | None:
        if name := self._branch(branch).effective_branch_protection_name:  # Only an administrator is told it.
            with unless(403, 404):
                return self._api.get(f"{self._repo}/branch_protections/{part(name)}", replies.Rule)
        return None

    @once_a_round
    def _assignees(self) -> set[str]:
        return {user.login for user in self._api.get(f"{self._repo}/assignees", list[replies.User])}

    def _may_only_read(self, account: str) -> bool:
        """In an organisation, members of a team that only reads can be assigned too. In doubt, the answer is yes."""
        reading = [self._members(team.id) for team in self._teams() if not _writes(team)]
        if all(members is not None and account not in members for members in reading):
            return False
        return not any(account in (self._members(team.id) or ()) for team in self._teams() if _writes(team))

    @once_a_round
    def _teams(self) -> list[replies.Team]:
        with unless(405):  # The owner is a person.
            return self._api.get(f"{self._repo}/teams", list[replies.Team])
        return []

    @once_a_round
    def _members(self, team: int) -> set[str] | None:
        """Only a team's own members are told who is in it."""
        with unless(403, 404):
            return {user.login for user in self._all("/members", replies.User, f"/teams/{team}")}
        return None

    def _labels(self) -> list[replies.Label]:
        found = self._all("/labels", replies.Label)
        with unless(403, 404):
            found += self._all("/labels", replies.Label, f"/orgs/{self._config.repository.partition('/')[0]}")
        return found

    def _may_write_issues(self) -> bool:
        """A label with no name is never made. Gitea checks the token's scope before it finds that."""
        try:
            self._api.call("POST", f"{self._repo}/labels", {})
        except Declined as declined:
            return declined.status == 422
        return True


def _writes(team: replies.Team) -> bool:
    return (team.units_map or {}).get("repo.code", team.permission) in _WRITERS


def _pull_request(pull: replies.Pull) -> PullRequest:
    return PullRequest(
        number=pull.number,
        url=pull.html_url,
        title=pull.title,
        body=pull.body,
        author=pull.user.login,
        state="merged" if pull.merged else "open" if pull.state == "open" else "closed",
        draft=pull.draft,
        base=pull.base.label,
        branch=pull.head.label if pull.head.repo_id == pull.base.repo_id else "",
        head=pull.head.sha,
        labels=tuple(label.name for label in pull.labels or ()),
        changed=f"{pull.updated_at} {pull.comments}",
    )


def _event(entry: replies.TimelineEntry) -> Event | None:
    id, actor = entry.id, entry.user.login if entry.user else ""
    match entry.type:
        case "comment":
            return Event(
                id=id, kind="comment", actor=actor, text=entry.body, edited=entry.updated_at != entry.created_at
            )
        case "label" if entry.label:
            return Event(
                id=id, kind="labelled" if entry.body == "1" else "unlabelled", actor=actor, text=entry.label.name
            )
        case "pull_push":
            return Event(id=id, kind="pushed", actor=actor)
        case "close":
            return Event(id=id, kind="closed", actor=actor)
        case "change_target_branch":
            return Event(id=id, kind="retargeted", actor=actor)
    return None
