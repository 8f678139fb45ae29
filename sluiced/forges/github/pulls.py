"""Pull requests on GitHub. It has no call to mark one as merged: it does so once the head is on the base."""

import re
from collections.abc import Iterator
from datetime import datetime
from functools import cache

from sluice_core.model import forge as model
from sluice_core.model.forge import OWN_STATUS, Event, OwnStatus, Protection, PullRequest, Readiness, Rewrite
from sluiced.forges.api import Api, part
from sluiced.forges.github import gates, issues, nodes, replies, timeline
from sluiced.forges.github.app import App
from sluiced.forges.github.ci import Checks
from sluiced.forges.github.examine import of_the_branch, of_the_token
from sluiced.forges.github.graphql import GraphQl
from sluiced.forges.github.rules import JUDGES_COMMITS, UNREADABLE, Rules, has_classic
from sluiced.forges.protocol import MAX_CLOSED_WATCHED, Declined, Observation, unless
from sluiced.forges.pulls import BasePulls, once_a_round
from sluiced.git.cache import Cache

_SETTLES_IN_S = 2  # Times are in whole seconds, so a comment may follow a listing and leave the time as it was.
_KEPT_REPOSITORIES = 64
_REPOSITORY = re.compile(r"[\w-]+/(?!\.\.?$)[\w.-]+", re.ASCII)
_BINDING = ("never", "pull_requests_only")
_OWN_STATES = {"pending": "pending", "passed": "success", "failed": "failure"}


class Pulls(BasePulls[replies.Repository, replies.Branch]):
    sigil = "#"

    def __init__(self, api: Api, graphql: GraphQl, checks: Checks, app: App | None, name: str) -> None:
        super().__init__(api, replies.Repository, replies.Branch, "branches")
        self._graphql, self._checks, self._app, self._name = graphql, checks, app, name
        self._others: Cache[str, Pulls] = Cache(_KEPT_REPOSITORIES)
        self._bases: Cache[tuple[int, int], list[tuple[str, ...]]] = Cache()
        self._edited: Cache[tuple[int, int], bool] = Cache()

    def open_pull_requests(self) -> list[PullRequest]:
        pulls = self._api.items("pulls", replies.Pull, state="open", sort="created", direction="asc")
        return list(map(self._pull_request, pulls))

    def closed_lately(self) -> list[PullRequest]:
        pulls = self._api.get(
            "pulls", list[replies.Pull], state="closed", sort="updated", direction="desc", per_page=MAX_CLOSED_WATCHED
        )
        return list(map(self._pull_request, pulls))

    def pull_request(self, number: int) -> PullRequest:
        return self._pull_request(self._api.get(f"pulls/{number}", replies.Pull))

    def of_repository(self, name: str) -> "Pulls":
        if name.casefold() == self._name.casefold():
            return self
        if not _REPOSITORY.fullmatch(name):
            raise Declined("a repository on GitHub is named as OWNER/NAME", 404)

        def connect() -> Pulls:
            api = self._app.reader(name) if self._app else self._api.beside(f"/repos/{name}")
            return Pulls(api, GraphQl(api, self._graphql.url, name), Checks(api), None, name)

        (other := self._others.get(name, connect)).forget()
        return other

    def events(self, number: int) -> list[Event]:
        entries = self._timeline(number)
        count = sum(entry.event in timeline.RETARGETINGS for entry in entries)
        bases = self._bases.find((number, count)) or (self._graphql.bases(number) if count else [])
        if len(bases) != count:  # One of the two APIs is behind, so they cannot be matched.
            bases = []
        elif bases:
            self._bases.put((number, count), bases)
        edits = cache(lambda: self._graphql.review_edits(number))

        def is_edited(id: int, text: str) -> bool:
            """GraphQL is asked once for each text, after that was read. If it does not say, it may have been."""
            if self._edited.find((id, hash(text))) is None and id in edits():
                self._edited.put((id, hash(text)), edits()[id])
            return self._edited.find((id, hash(text))) is not False

        return list(timeline.events(entries, bases, is_edited))

    def rewrites(self, pull: PullRequest) -> list[Rewrite]:
        entries = self._timeline(pull.number)
        is_forced = any(entry.event == timeline.FORCED for entry in entries)
        state = self._graphql.state(pull.number, pull.base)[0] if is_forced else None
        history = timeline.History(entries, state.forced_pushes if state else [], pull)
        return history.rewrites(self._api.get(f"pulls/{pull.number}", replies.Pull).created_at)

    def is_writer(self, account: str) -> bool:
        """Someone with the triage role can add labels, and counts as a reader here."""
        return self._permission(account).permission in ("write", "maintain", "admin")

    def may_merge(self, account: str, branch: str) -> bool:
        """A classic protection may list who can push, and so merge. Maintainers and administrators always can."""
        pushers = self._rules(branch).pushers
        if not pushers or any(one.login.casefold() == account.casefold() for one in pushers):
            return True
        permission = self._permission(account)
        if {permission.permission, permission.role_name} & {"admin", "maintain"}:
            return True
        return any(self._is_member(account, one.slug) for one in pushers if one.slug)

    def may_review(self, account: str, branch: str) -> bool:
        return self.is_writer(account)

    def is_long_lived(self, branch: str) -> bool:
        if branch == self._repository().default_branch or self._branch(branch).protected:
            return True
        return any(rule.type == "pull_request" for rule in self._active_rules(branch))

    def protection(self, branch: str) -> Protection:
        return self._rules(branch).protection()

    def own_status(self, pull: PullRequest) -> OwnStatus | None:
        with unless(403, 404):
            found = (one for one in self._checks.commit_statuses(pull.head) if one.context == OWN_STATUS)
            if not (newest := max(found, key=lambda one: one.id, default=None)):
                return OwnStatus("absent")
            said = newest.description or "", newest.target_url or ""
            if newest.state == "pending":
                return OwnStatus("pending", *said)
            return OwnStatus("passed" if newest.state == "success" else "failed", *said)
        return None

    def readiness(self, pull: PullRequest, branch: str) -> Readiness:
        """The reviews are read first, so that any push which moved one is in what is read next."""
        reviews = gates.standing(self._api.items(f"pulls/{pull.number}/reviews", replies.Review))
        entries = self._timeline(pull.number) if reviews else []
        state, classic = self._graphql.state(pull.number, branch)
        rules = self._rules_with(branch, classic)
        self.answers.setdefault((self._rules.__name__, branch), rules)  # Which saves a query in this round.
        verdict = gates.verdict(pull, state if state and state.merge_state_status else self._state(pull), branch, rules)
        history = timeline.History(entries, state.forced_pushes if state else [], pull)
        is_allowed = isinstance(verdict, model.Allowed)
        statuses = self._checks.on_head(pull.head, rules.required_checks(), is_allowed=is_allowed)
        reviewed = [history.review(one, by_writer=self.is_writer(author)) for author, one in reviews.items()]
        return gates.readiness(verdict, rules, state, reviewed, statuses)

    def head_ref(self, number: int) -> str:
        return f"refs/pull/{number}/head"

    def do(self, number: int, task: model.ApiTask) -> None:
        match task:
            case model.AddLabel(label):
                self._api.call("POST", f"issues/{number}/labels", {"labels": [label]})
            case model.RemoveLabel(label):
                with unless(404):
                    self._api.call("DELETE", f"issues/{number}/labels/{part(label)}")
            case model.SetStatus(head, status):
                if status.state not in _OWN_STATES:
                    raise Declined("GitHub cannot take a status back", 405)
                body = {"context": OWN_STATUS, "state": _OWN_STATES[status.state], "description": status.description}
                self._api.call("POST", f"statuses/{head}", body | ({"target_url": status.url} if status.url else {}))
            case model.MarkMerged():
                raise Declined("GitHub has no call to mark a pull request as merged", 405)
            case _:
                issues.do(self._api, number, task)

    def examine(self, branch: str) -> Iterator[Observation]:
        rules, repository = self._rules(branch), self._repository()
        yield from of_the_token(self._api, repository, self._app.installation() if self._app else None, branch)
        rulesets = {rule.ruleset_id: self._ruleset(rule.ruleset_id) for rule in rules.active if rule.type != UNREADABLE}
        yield from of_the_branch(branch, rules, rulesets, repository)

    def _pull_request(self, pull: replies.Pull) -> PullRequest:
        is_recent = self._api.forge_time - datetime.fromisoformat(pull.updated_at).timestamp() < _SETTLES_IN_S
        return PullRequest(
            number=pull.number,
            url=pull.html_url,
            repository=self._name,
            title=pull.title,
            body=pull.body or "",
            author=pull.user.login if pull.user else "ghost",
            state="merged" if pull.merged_at else pull.state,
            draft=pull.draft,
            base=pull.base.ref,
            branch=pull.head.ref if pull.head.repo and pull.head.repo == pull.base.repo else "",
            head=pull.head.sha,
            labels=tuple(label.name for label in pull.labels),
            merge_commit=(pull.merged_at and pull.merge_commit_sha) or "",
            changed=f"{pull.updated_at} just now" if is_recent else pull.updated_at,
        )

    def _timeline(self, number: int) -> list[replies.TimelineEntry]:
        return self._api.items(f"issues/{number}/timeline", replies.TimelineEntry)

    def _state(self, pull: PullRequest) -> nodes.State:
        """The verdict as the REST API gives it."""
        found = self._api.get(f"pulls/{pull.number}", replies.Pull)
        word = (found.mergeable_state or "").upper()
        return nodes.State(merge_state_status=word, head_ref_oid=found.head.sha, base_ref_name=found.base.ref)

    @once_a_round
    def _permission(self, account: str) -> replies.Permission:
        with unless(404):
            return self._api.get(f"collaborators/{part(account)}/permission", replies.Permission)
        return replies.Permission("none")

    @once_a_round
    def _is_member(self, account: str, team: str) -> bool:
        path = f"/orgs/{self._name.partition('/')[0]}/teams/{part(team)}/memberships/{part(account)}"
        with unless(403, 404):
            return self._api.field(path, "state", str) == "active"
        return False

    @once_a_round
    def _rules(self, branch: str) -> Rules:
        is_classic = has_classic(self._branch(branch), self._active_rules(branch))
        return self._rules_with(branch, self._graphql.classic(branch) if is_classic else nodes.Classic())

    def _rules_with(self, branch: str, classic: nodes.Classic) -> Rules:
        active = self._active_rules(branch)
        rulesets = {one.ruleset_id: self._ruleset(one.ruleset_id) for one in active if one.type in JUDGES_COMMITS}
        binding = {id for id, one in rulesets.items() if one and one.current_user_can_bypass in _BINDING}
        return Rules(self._branch(branch), active, classic, frozenset(binding))

    @once_a_round
    def _ruleset(self, id: int) -> replies.Ruleset | None:
        with unless(403, 404):
            return self._api.get(f"rulesets/{id}", replies.Ruleset)
        return None

    @once_a_round
    def _active_rules(self, branch: str) -> list[replies.Rule]:
        try:
            return self._api.items(f"rules/branches/{part(branch)}", replies.Rule)
        except Declined as declined:
            if declined.status == 404 or "upgrade" in declined.words.lower():  # This version or plan has no rulesets.
                return []
            if declined.status == 403:
                return [replies.Rule(UNREADABLE)]
            raise
