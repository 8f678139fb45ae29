"""Pull requests on Gitea, and the rules and rights that they are judged by."""

from collections.abc import Iterator

from sluice_core.model import forge as model
from sluice_core.model.forge import Event, Merging, Protection, PullRequest, Readiness, Review, Reviewers
from sluiced.forges.api import Api, part
from sluiced.forges.gitea import replies
from sluiced.forges.gitea.ci import Actions
from sluiced.forges.gitea.examine import observations
from sluiced.forges.github import issues
from sluiced.forges.protocol import Declined, Observation, unless
from sluiced.forges.pulls import BasePulls, once_a_round

_WRITERS = ("write", "admin", "owner")
_VERDICTS = ("APPROVED", "REQUEST_CHANGES")


class Pulls(BasePulls[replies.Repository, replies.Branch]):
    def __init__(self, api: Api, actions: Actions, owner: str) -> None:
        super().__init__(api, replies.Repository, replies.Branch, "branches")
        self._actions, self._owner = actions, owner

    def open_pull_requests(self) -> list[PullRequest]:
        return list(map(_pull_request, self._api.items("pulls", replies.Pull, state="open", sort="oldest")))

    def pull_request(self, number: int) -> PullRequest:
        self.answers.pop(("_timeline", number), None)
        return _pull_request(self._api.get(f"pulls/{number}", replies.Pull))

    def events(self, number: int) -> list[Event]:
        return [event for entry in self._timeline(number) if (event := _event(entry))]

    @once_a_round
    def is_writer(self, account: str) -> bool:
        try:
            return self._api.field(f"collaborators/{part(account)}/permission", "permission", str) in _WRITERS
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
        found = sorted(self._api.items(f"pulls/{pull.number}/reviews", replies.Review), key=lambda review: review.id)
        verdicts = {one.user.login: one for one in found if one.user and one.state in _VERDICTS}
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
        statuses = tuple(self._actions.statuses(pull.head))
        return Readiness(protection=protection, reviews=reviews, reviewers=reviewers, statuses=statuses)

    def merging(self) -> Merging:
        if self._repository().allow_manual_merge:
            return "call"
        return "detected" if self._repository().autodetect_manual_merge else "never"

    def head_ref(self, number: int) -> str:
        return f"refs/pull/{number}/head"

    def do(self, number: int, task: model.ApiTask) -> None:
        match task:
            case model.AddLabel(label):
                self._api.call("POST", f"issues/{number}/labels", {"labels": [self._label_id(label)]})
            case model.RemoveLabel(label):
                for found in self._api.get(f"issues/{number}/labels", list[replies.Label]):
                    if found.name.casefold() == label.casefold():
                        self._api.call("DELETE", f"issues/{number}/labels/{found.id}")
            case model.MarkMerged(_, commit):
                self._api.call("POST", f"pulls/{number}/merge", {"Do": "manually-merged", "MergeCommitID": commit})
            case _:
                issues.do(self._api, number, task)

    def labels(self) -> list[str]:
        return [label.name for label in self._labels()]

    def examine(self, branch: str) -> Iterator[Observation]:
        repository = self._repository()
        yield from observations(repository, branch, self._branch(branch), self._rule(branch), self._may_write_issues())
        readers = (team for team in self._teams() if not _writes(team) and not repository.permissions.admin)
        if unseen := [team.name for team in readers if self._members(team.id) is None]:
            message = f"the token cannot tell writers from the readers in {', '.join(unseen)}, and ignores both"
            yield Observation("fail", message, "make its account an administrator of the repository")

    @once_a_round
    def _timeline(self, number: int) -> list[replies.TimelineEntry]:
        """Asked for no page, Gitea gives it whole. Its pages may be short or empty, since it filters after cutting."""
        entries = self._api.call("GET", f"issues/{number}/timeline").read_list(replies.TimelineEntry)
        return sorted(entries, key=lambda entry: entry.id)

    def _requested(
        self, pull: PullRequest, found: list[replies.Review], reviews: tuple[Review, ...]
    ) -> Iterator[Reviewers]:
        """Those whose review is awaited, and those who were asked and have approved, perhaps an earlier head."""
        for request in (one for one in found if one.state == "REQUEST_REVIEW" and one.official):
            answered_by = [one.user for one in found if one.id > request.id and one.state in _VERDICTS]
            if request.team:
                yield Reviewers(request.team.name)
            elif request.user and request.user not in answered_by:
                yield Reviewers(request.user.login)
        entries = (entry for entry in self._timeline(pull.number) if entry.type == "review_request")
        asked = {entry.assignee.login: not entry.removed_assignee for entry in entries if entry.assignee}
        approvers = (one.author for one in reviews if one.approves and asked.get(one.author))
        yield from (Reviewers(author, 1, (author,)) for author in approvers)

    def _rule(self, branch: str) -> replies.Rule | None:
        if name := self._branch(branch).effective_branch_protection_name:  # Only an administrator is told it.
            with unless(403, 404):
                return self._api.get(f"branch_protections/{part(name)}", replies.Rule)
        return None

    @once_a_round
    def _assignees(self) -> set[str]:
        return {user.login for user in self._api.get("assignees", list[replies.User])}

    def _may_only_read(self, account: str) -> bool:
        """In an organisation, members of a team that only reads can be assigned too. In doubt, the answer is yes."""
        reading = [self._members(team.id) for team in self._teams() if not _writes(team)]
        if all(members is not None and account not in members for members in reading):
            return False
        return not any(account in (self._members(team.id) or ()) for team in self._teams() if _writes(team))

    @once_a_round
    def _teams(self) -> list[replies.Team]:
        with unless(405):  # The owner is a person.
            return self._api.get("teams", list[replies.Team])
        return []

    @once_a_round
    def _members(self, team: int) -> set[str] | None:
        """Only a team's own members are told who is in it."""
        with unless(403, 404):
            return {user.login for user in self._api.items(f"/teams/{team}/members", replies.User)}
        return None

    def _labels(self) -> list[replies.Label]:
        found = self._api.items("labels", replies.Label)
        with unless(403, 404):
            found += self._api.items(f"/orgs/{self._owner}/labels", replies.Label)
        return found

    def _label_id(self, name: str) -> int:
        """Find the label, or make it: Gitea ignores one that it does not have."""
        for label in self._labels():
            if label.name.casefold() == name.casefold():
                return label.id
        new = {"name": name, "color": "#1f883d", "description": "In the merge queue"}
        return self._api.call("POST", "labels", new).read(int, "id")

    def _may_write_issues(self) -> bool:
        """A label with no name is never made. Gitea checks the token's scope before it finds that."""
        try:
            self._api.call("POST", "labels", {})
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
        state="merged" if pull.merged else pull.state,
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
            edited = entry.updated_at != entry.created_at
            return Event(id=id, kind="comment", actor=actor, text=entry.body, edited=edited)
        case "label" if entry.label:
            is_added = entry.body == "1"
            return Event(id=id, kind="labelled" if is_added else "unlabelled", actor=actor, text=entry.label.name)
        case "pull_push":
            return Event(id=id, kind="pushed", actor=actor)
        case "close":
            return Event(id=id, kind="closed", actor=actor)
        case "change_target_branch":
            return Event(id=id, kind="retargeted", actor=actor)
    return None
