"""Pull requests on Gitea. It does not say whether a branch's rules are met, so each of them is read."""

from collections.abc import Iterator

from sluice_core.model import forge as model
from sluice_core.model.forge import OWN_STATUS, Event, Merging, OwnStatus, PullRequest, Readiness, Review, Rewrite
from sluice_core.pulls.events import commands
from sluiced.forges.gitea import dependencies, examine, replies, reviews, timeline
from sluiced.forges.gitea.api import GiteaApi
from sluiced.forges.gitea.ci import Actions
from sluiced.forges.gitea.settings import Settings
from sluiced.forges.github import issues
from sluiced.forges.protocol import MAX_CLOSED_WATCHED, Declined, Observation, unless, unprotected
from sluiced.forges.pulls import once_a_round

_DRAFT_PREFIXES = ("WIP:", "[WIP]")  # The default ones, for a server that does not say what is a draft.
_OWN_STATES = {"pending": "pending", "passed": "success", "failed": "failure"}


class Pulls(Settings):
    sigil = "#"
    _api: GiteaApi

    def __init__(self, api: GiteaApi, site: str, repository: str) -> None:
        super().__init__(api)
        self._actions, self._site, self._name = Actions(api, site), site, repository

    def open_pull_requests(self) -> list[PullRequest]:
        return list(map(self._pull_request, self._api.items("pulls", replies.Pull, state="open", sort="oldest")))

    def closed_lately(self) -> list[PullRequest]:
        params = {"state": "closed", "sort": "recentupdate", "page": 1, "limit": MAX_CLOSED_WATCHED}
        return list(map(self._pull_request, self._api.call("GET", "pulls", params=params).read_list(replies.Pull)))

    def pull_request(self, number: int) -> PullRequest:
        for answer in ("_pull", "_timeline"):
            self.answers.pop((answer, number), None)
        return self._pull_request(self._pull(number))

    def of_repository(self, name: str) -> "Pulls":
        return Pulls(self._api.of_repository(name), self._site, name)

    def events(self, number: int) -> list[Event]:
        """The timeline has the drafts of reviews too."""
        entries = timeline.without_drafts(self._timeline(number))
        found = [(entry, event) for entry in entries if (event := timeline.event(entry))]
        unsent = {entry.review_id for entry, event in found if event.kind == "review" and commands(event)}
        if unsent:
            listed = self._api.items(f"pulls/{number}/reviews", replies.Review)
            unsent -= {one.id for one in listed if one.state != "PENDING"}
        return [event for entry, event in found if event.kind != "review" or entry.review_id not in unsent]

    def rewrites(self, pull: PullRequest) -> list[Rewrite]:
        return timeline.rewrites(self._timeline(pull.number), pull)

    def last_head(self, pull: PullRequest) -> str:
        """The head that Gitea gives follows the branch for ever. The pull request's own ref stops when that ends."""
        if pull.state == "open":
            return pull.head
        name = self.head_ref(pull.number)
        with unless(404):
            found = self._api.call("GET", f"git/{name}").read_list(replies.Ref)
            return next((one.object.sha for one in found if one.ref == name), "")
        return ""

    def own_status(self, pull: PullRequest) -> OwnStatus:
        own = [one for one in self._actions.reported(pull.head) if one.context == OWN_STATUS]
        if not (last := max(own, key=lambda one: one.id, default=None)):
            return OwnStatus("absent")
        if last.status == "pending":
            return OwnStatus("pending", last.description, last.target_url)
        return OwnStatus("passed" if last.status == "success" else "failed", last.description, last.target_url)

    def readiness(self, pull: PullRequest, branch: str) -> Readiness:
        protection, entries = self.protection(branch), self._timeline(pull.number)
        found = self._api.items(f"pulls/{pull.number}/reviews", replies.Review)
        given = tuple(self._review(pull, branch, author, one) for author, one in reviews.verdicts(found).items())
        asked = reviews.requested(found, given, entries) if self._waits_for_requested_reviews(branch) else ()
        return Readiness(
            protection=protection,
            reviews=given,
            reviewers=tuple(dict.fromkeys(asked)),
            statuses=tuple(self._actions.statuses(pull.head)),
            obstacles=(*dependencies.obstacles(self._api, self._name, pull.number, entries), *reviews.unknown(found)),
        )

    def merging(self) -> Merging:
        """Forgejo does not say whether it allows the call, so that is tried."""
        if self._repository().allow_manual_merge is not False:
            return "call"
        return "detected" if self._repository().autodetect_manual_merge else "never"

    def head_ref(self, number: int) -> str:
        return f"refs/pull/{number}/head"

    def do(self, number: int, task: model.ApiTask) -> None:
        match task:
            case model.AddLabel(label):
                self._api.call("POST", f"issues/{number}/labels", {"labels": [self._label_id(label)]})
            case model.RemoveLabel(label):
                for found in self._api.call("GET", f"issues/{number}/labels").read_list(replies.Label):
                    if found.name.casefold() == label.casefold():
                        self._api.call("DELETE", f"issues/{number}/labels/{found.id}")
            case model.SetStatus(head, status):
                if state := _OWN_STATES.get(status.state):  # A status cannot be taken away.
                    shown = {"description": status.description, "target_url": status.url}
                    self._api.call("POST", f"statuses/{head}", {"context": OWN_STATUS, "state": state, **shown})
            case model.MarkMerged(_, commit):
                self._api.call("POST", f"pulls/{number}/merge", {"Do": "manually-merged", "MergeCommitID": commit})
            case _:
                issues.do(self._api, number, task)

    def labels(self) -> list[str]:
        return [label.name for label in self._labels()]

    def examine(self, branch: str) -> Iterator[Observation]:
        repository, found, rule = self._repository(), self._branch(branch), self._rule(branch)
        yield from examine.access(repository, self._may_write_issues())
        yield from examine.teams(*self._teams_in_doubt())
        yield from examine.landing(repository, branch, found)
        if rule:
            reviewers = rule.approvals_whitelist_teams if rule.enable_approvals_whitelist else None
            mergers = rule.merge_whitelist_teams if rule.enable_merge_whitelist else None
            yield from examine.rule(branch, rule, self._allowed(None, [*(reviewers or ()), *(mergers or ())])[1])
        elif found.protected:
            yield examine.unread_rule(branch)
        else:
            yield unprotected(branch)

    def _review(self, pull: PullRequest, branch: str, author: str, review: replies.Review) -> Review:
        """Gitea decides whether it is official when it is sent, by the rule of the base at that time."""
        entries, approves = self._timeline(pull.number), review.state == "APPROVED"
        retargetings = reviews.retargetings_before(review, entries)
        is_moved = pull.base != branch or retargetings < sum(one.type == "change_target_branch" for one in entries)
        is_void = (review.stale and self._ignores_stale_approvals(branch)) or (
            is_moved and self._is_known_not_to_review(author, branch)
        )
        return Review(
            author=author,
            approves=approves,
            commit=review.commit_id,
            by_writer=bool(self.is_writer(author)),
            counts=review.official and not (approves and is_void),
            retargetings=retargetings,
            at=reviews.sent_as(review, entries),
        )

    @once_a_round
    def _pull(self, number: int) -> replies.Pull:
        return self._api.get(f"pulls/{number}", replies.Pull)

    @once_a_round
    def _timeline(self, number: int) -> list[replies.TimelineEntry]:
        return timeline.read(self._api, number, lambda: self._pull(number).updated_at)

    def _pull_request(self, pull: replies.Pull) -> PullRequest:
        return PullRequest(
            number=pull.number,
            url=pull.html_url,
            repository=(pull.base.repo and pull.base.repo.full_name) or self._name,
            title=pull.title,
            body=pull.body or "",
            author=pull.user.login,
            state="merged" if pull.merged else pull.state,
            draft=pull.title.upper().startswith(_DRAFT_PREFIXES) if pull.draft is None else pull.draft,
            base=pull.base.label,
            branch=pull.head.label if pull.head.repo_id == pull.base.repo_id else "",
            head=pull.head.sha,
            labels=tuple(label.name for label in pull.labels or ()),
            merge_commit=pull.merge_commit_sha or "",
            changed=f"{pull.updated_at} {pull.comments}",
        )

    def _labels(self) -> list[replies.Label]:
        found = self._api.items("labels", replies.Label)
        with unless(403, 404):
            found += self._api.items(f"/orgs/{self._name.partition('/')[0]}/labels", replies.Label)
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
