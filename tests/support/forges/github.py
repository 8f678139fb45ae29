"""A stand-in for GitHub's API. With `strict`, its REST requests and replies are held to the published schema."""

import hashlib
import json

import httpx2
import jwt

from tests.support.forges.github_checks import Checks
from tests.support.forges.github_rules import REPO, Rules
from tests.support.forges.model import BOT
from tests.support.forges.standin import Refuse, StandIn, date, route

_EVENTS = {"closed": "closed", "retargeted": "base_ref_changed"}
_APP_TOKEN_S = 3600


def _user(name):
    return {"login": name}


class GitHub(Rules, Checks, StandIn):
    """A behaviour's source is a page of docs.github.com, or a report on GitHub as `owner/repository number`."""

    kind, root = "github", "/api/v3"

    def __init__(self, model, page=100, *, strict=False, app_key=None):
        super().__init__(model, page)
        self._strict, self._app_key, self.app_tokens = strict, app_key, {}
        self.app_rights = dict.fromkeys(("contents", "pull_requests", "statuses"), "write") | {"checks": "read"}

    def is_known(self, authorization):
        token = (authorization or "").removeprefix("Bearer ")
        if self._app_key and token.count(".") == 2:
            times = {"verify_exp": False, "verify_iat": False}
            claims = jwt.decode(token, self._app_key, ["RS256"], issuer="7", options=times)
            return claims["iat"] <= self.model.now() <= claims["exp"] <= self.model.now() + 600
        return self.app_tokens.get(token, 0) > self.model.now() or super().is_known(authorization)

    def finish(self, request, handler, names, body, reply):
        if self._strict and handler.route.operation:
            from tests.support.forges.github_schema import conform

            return conform(handler.route.operation, request, names, body, reply)
        return reply

    def respond(self, request, reply, headers):
        """The ETag covers the body and not `Link` (app-sre/github-mirror 113)."""
        etag = f'"{hashlib.sha256(json.dumps(reply).encode()).hexdigest()}"'
        if request.method == "GET" and request.headers.get("if-none-match") == etag:
            return httpx2.Response(304)
        return super().respond(request, reply, headers | {"ETag": etag})

    @route("GET", "/user", "users.get_authenticated")
    def user(self, call):
        return _user(BOT)

    @route("GET", REPO + "/installation", "apps.get_repo_installation")
    def installation(self, call):
        if call.owner != "team":
            raise Refuse(404)
        return {"id": 9, "app_slug": BOT, "permissions": self.app_rights}

    @route("POST", "/app/installations/{installation_id}/access_tokens", "apps.create_installation_access_token")
    def access_token(self, call):
        token = f"ghs_{len(self.app_tokens)}"
        self.app_tokens[token] = self.model.now() + _APP_TOKEN_S
        return {"token": token, "expires_at": date(self.app_tokens[token])}

    @route("GET", REPO + "/pulls", "pulls.list")
    def pulls(self, call):
        is_open = call.params.get("state", "open") == "open"
        found = [pull for pull in self.model.pulls.values() if (pull.state == "open") == is_open]
        found.sort(key=lambda pull: pull.updated_at if call.params.get("sort") == "updated" else pull.number)
        return [self._pull(pull) for pull in (found if call.params.get("direction") == "asc" else reversed(found))]

    @route("GET", REPO + "/pulls/{pull_number}", "pulls.get")
    def one_pull(self, call):
        pull = self.pull(call.pull_number)
        return self._pull(pull) | {"mergeable_state": self.merge_state(pull).lower()}

    @route("PATCH", REPO + "/pulls/{pull_number}", "pulls.update")
    def update(self, call):
        pull = self.pull(call.pull_number)
        if pull.state == "merged":
            raise Refuse(422, "Validation Failed")
        if base := call.body.get("base"):
            if self.model.git.contains(self.model.git.tips()[base], pull.head):
                raise Refuse(422, "There are no new commits between the branches")
            self.model.retarget(pull.number, base, BOT)
        if state := call.body.get("state"):
            (self.model.reopen if state == "open" else self.model.close)(pull.number, BOT)
        return self._pull(pull)

    @route("GET", REPO + "/pulls/{pull_number}/reviews", "pulls.list_reviews")
    def reviews(self, call):
        return [self._review(one) for one in self.pull(call.pull_number).reviews]

    @route("GET", REPO + "/issues/{issue_number}/timeline", "issues.list_events_for_timeline")
    def timeline(self, call):
        """Reviews are among the events, and a merge is two (rest/using-the-rest-api/issue-event-types)."""
        pull = self.pull(call.issue_number)
        entries = [self._event(event) for event in pull.events[1:]]
        for one in map(self._review, pull.reviews):
            entries.append(one | {"event": "reviewed", "state": one["state"].lower()})
        entries.sort(key=lambda entry: entry["id"])
        if pull.state == "merged":
            last = entries.pop() if entries and entries[-1]["event"] == "closed" else None
            last = last or {"id": 10**9, "actor": _user(BOT), "created_at": date(pull.updated_at)}
            entries += [last | {"event": "merged"}, last | {"event": "closed", "id": last["id"] + 1}]
        return entries

    @route("GET", REPO + "/labels", "issues.list_labels_for_repo")
    def labels(self, call):
        return [{"name": name} for name in self.model.labels]

    @route("POST", REPO + "/issues/{issue_number}/labels", "issues.add_labels")
    def add_labels(self, call):
        for name in call.body["labels"]:
            self.model.label(int(call.issue_number), BOT, name)
        return [{"name": name} for name in self.pull(call.issue_number).labels]

    @route("DELETE", REPO + "/issues/{issue_number}/labels/{name}", "issues.remove_label")
    def remove_label(self, call):
        if call.name not in self.pull(call.issue_number).labels:
            raise Refuse(404, "Label does not exist")
        self.model.unlabel(int(call.issue_number), BOT, call.name)
        return []

    @route("POST", REPO + "/issues/{issue_number}/comments", "issues.create_comment")
    def comment(self, call):
        return {"id": self.model.say(int(call.issue_number), call.body["body"], BOT)}

    @route("PATCH", REPO + "/issues/comments/{comment_id}", "issues.update_comment")
    def edit(self, call):
        self.model.edit(int(call.comment_id), call.body["body"])
        return {"id": int(call.comment_id)}

    @route("DELETE", REPO + "/issues/comments/{comment_id}", "issues.delete_comment")
    def delete_comment(self, call):
        self.model.unsay(int(call.comment_id))

    def _review(self, review):
        """An approval may be moved to a head with the same diff: set its `moved_to` (kamp-us/phoenix 3769)."""
        return {
            "id": review.id,
            "user": _user(review.by),
            "state": getattr(review, "state", "APPROVED" if review.approves else "CHANGES_REQUESTED"),
            "commit_id": getattr(review, "moved_to", review.head),
            "body": review.text,
            "submitted_at": date(review.at),
        }

    def _pull(self, pull):
        return {
            "number": pull.number,
            "html_url": f"https://github.invalid/team/shop/pull/{pull.number}",
            "title": pull.title,
            "body": pull.body or None,
            "user": _user(pull.author),
            "state": "open" if pull.state == "open" else "closed",
            "merged_at": date(pull.updated_at) if pull.state == "merged" else None,
            "created_at": date(pull.events[0].at),
            "updated_at": date(pull.updated_at),
            "draft": pull.draft,
            "labels": [{"name": name} for name in pull.labels],
            "base": {"ref": pull.base, "sha": "0" * 40, "repo": {"id": 1}},
            "head": {"ref": pull.branch, "sha": pull.head, "repo": {"id": 2 if pull.is_fork else 1}},
        }

    def _event(self, event):
        common = {"id": event.id, "actor": _user(event.by), "created_at": date(event.at)}
        if event.kind == "comment":
            return common | {"event": "commented", "body": event.text, "updated_at": date(event.updated_at)}
        if event.kind == "pushed":  # Each is shown as forced, though GitHub has no event for one that is not.
            return common | {"event": "head_ref_force_pushed", "commit_id": event.text}
        if event.kind in _EVENTS:
            return common | {"event": _EVENTS[event.kind]}
        return common | {"event": "labeled" if event.kind == "labelled" else "unlabeled", "label": {"name": event.text}}
