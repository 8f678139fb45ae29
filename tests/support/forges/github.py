"""A stand-in for GitHub's API. With `strict`, its REST requests and replies are held to the published schema."""

import hashlib
import json

import httpx2
import jwt

from tests.support.forges.model import BOT, TRIAGER
from tests.support.forges.standin import Refuse, StandIn, date, route

_REPO = "/repos/{owner}/{repo}"
_EVENTS = {"pushed": "head_ref_force_pushed", "closed": "closed", "retargeted": "base_ref_changed"}
_APP_TOKEN_S = 3600


def _user(name):
    return {"login": name}


class GitHub(StandIn):
    kind, root = "github", "/api/v3"

    def __init__(self, model, page=100, *, strict=False, app_key=None):
        super().__init__(model, page)
        self._strict, self._app_key, self.app_tokens = strict, app_key, {}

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
        etag = f'"{hashlib.sha256(json.dumps([reply, headers]).encode()).hexdigest()}"'
        if request.method == "GET" and request.headers.get("if-none-match") == etag:
            return httpx2.Response(304)
        return super().respond(request, reply, headers | {"ETag": etag})

    @route("GET", "/user", "users.get_authenticated")
    def user(self, call):
        return _user(BOT)

    @route("GET", _REPO + "/installation", "apps.get_repo_installation")
    def installation(self, call):
        rights = {"contents": "write", "pull_requests": "write", "checks": "read", "statuses": "read"}
        return {"id": 9, "app_slug": BOT, "permissions": rights}

    @route("POST", "/app/installations/{installation_id}/access_tokens", "apps.create_installation_access_token")
    def access_token(self, call):
        token = f"ghs_{len(self.app_tokens)}"
        self.app_tokens[token] = self.model.now() + _APP_TOKEN_S
        return {"token": token, "expires_at": date(self.app_tokens[token])}

    @route("GET", _REPO, "repos.get")
    def repository(self, call):
        return {"default_branch": "main", "permissions": {"push": True}}

    @route("GET", _REPO + "/branches/{branch}", "repos.get_branch")
    def branch(self, call):
        if call.branch not in self.model.git.tips():
            raise Refuse(404, "Branch not found")
        rules = self.model.rules if call.branch == "main" else None
        checks = {"enforcement_level": "everyone" if rules else "off", "contexts": rules.statuses if rules else []}
        return {"name": call.branch, "protected": bool(rules), "protection": {"required_status_checks": checks}}

    @route("GET", _REPO + "/rules/branches/{branch}", "repos.get_branch_rules")
    def rules(self, call):
        if not (rules := self.model.rules) or call.branch != "main":
            return []
        reviews = {"required_approving_review_count": rules.approvals, "require_code_owner_review": rules.owners}
        return [{"type": "pull_request", "ruleset_id": 1, "parameters": reviews}]

    @route("GET", _REPO + "/rulesets/{ruleset_id}", "repos.get_repo_ruleset")
    def ruleset(self, call):
        return {"name": "main", "current_user_can_bypass": "always"}

    @route("GET", _REPO + "/collaborators/{username}/permission", "repos.get_collaborator_permission_level")
    def permission(self, call):
        is_writer = self.model.is_writer(call.username)
        role = "write" if is_writer else "triage" if call.username == TRIAGER else "read"
        return {"permission": "write" if is_writer else "read", "role_name": role}

    @route("GET", _REPO + "/pulls", "pulls.list")
    def pulls(self, call):
        return [self._pull(pull) for pull in self.model.pulls.values() if pull.state == "open"]

    @route("GET", _REPO + "/pulls/{pull_number}", "pulls.get")
    def one_pull(self, call):
        return self._pull(self.pull(call.pull_number))

    @route("PATCH", _REPO + "/pulls/{pull_number}", "pulls.update")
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

    @route("GET", _REPO + "/pulls/{pull_number}/reviews", "pulls.list_reviews")
    def reviews(self, call):
        return [
            {"user": _user(one.by), "state": "APPROVED" if one.approves else "CHANGES_REQUESTED", "commit_id": one.head}
            for one in self.pull(call.pull_number).reviews
        ]

    @route("GET", _REPO + "/issues/{issue_number}/timeline", "issues.list_events_for_timeline")
    def timeline(self, call):
        return [self._event(event) for event in self.pull(call.issue_number).events[1:]]

    @route("GET", _REPO + "/labels", "issues.list_labels_for_repo")
    def labels(self, call):
        return [{"name": name} for name in self.model.labels]

    @route("POST", _REPO + "/issues/{issue_number}/labels", "issues.add_labels")
    def add_labels(self, call):
        for name in call.body["labels"]:
            self.model.label(int(call.issue_number), BOT, name)
        return [{"name": name} for name in self.pull(call.issue_number).labels]

    @route("DELETE", _REPO + "/issues/{issue_number}/labels/{name}", "issues.remove_label")
    def remove_label(self, call):
        if call.name not in self.pull(call.issue_number).labels:
            raise Refuse(404, "Label does not exist")
        self.model.unlabel(int(call.issue_number), BOT, call.name)
        return []

    @route("POST", _REPO + "/issues/{issue_number}/comments", "issues.create_comment")
    def comment(self, call):
        return {"id": self.model.say(int(call.issue_number), call.body["body"], BOT)}

    @route("PATCH", _REPO + "/issues/comments/{comment_id}", "issues.update_comment")
    def edit(self, call):
        self.model.edit(int(call.comment_id), call.body["body"])
        return {"id": int(call.comment_id)}

    @route("DELETE", _REPO + "/issues/comments/{comment_id}", "issues.delete_comment")
    def delete_comment(self, call):
        self.model.unsay(int(call.comment_id))

    @route("GET", _REPO + "/commits/{ref}/statuses", "repos.list_commit_statuses_for_ref")
    def statuses(self, call):
        found = (one for one in reversed(self.model.statuses.get(call.ref, [])) if not self._is_check_run(one))
        return [{"id": one.id, "context": one.name, "state": one.state, "creator": _user(one.by)} for one in found]

    @route("GET", _REPO + "/commits/{ref}/check-runs", "checks.list_for_ref")
    def check_runs(self, call):
        runs = [self._check_run(one) for one in self.model.statuses.get(call.ref, []) if self._is_check_run(one)]
        return {"total_count": len(runs), "check_runs": runs}

    @route("GET", _REPO + "/actions/runs", "actions.list_workflow_runs_for_repo")
    def workflow_runs(self, call):
        found = filter(None, [self.model.workflows.get(call.params["head_sha"])])
        runs = [
            {"id": one.id, "workflow_id": 1, "status": "completed" if one.is_over else "in_progress"} for one in found
        ]
        return {"total_count": len(runs), "workflow_runs": runs}

    @route("POST", _REPO + "/actions/runs/{run_id}/cancel", "actions.cancel_workflow_run")
    def cancel(self, call):
        self.model.cancel_workflow(int(call.run_id))
        return {}

    @route("GET", _REPO + "/actions/jobs/{job_id}/logs")
    def job_log(self, call):
        return httpx2.Response(302, headers={"Location": f"{self.root}/blobs/{call.job_id}"})

    @route("GET", "/blobs/{id}")
    def blob(self, call):
        lines = self.model.logs.get(int(call.id), "").splitlines(keepends=True)
        return httpx2.Response(200, text="\ufeff" + "".join(f"2026-01-01T00:00:00.1234567Z {line}" for line in lines))

    @route("POST", "/api/graphql")
    def graphql(self, call):
        pull, rules = self.pull(call.body["variables"]["number"]), self.model.rules
        verdicts = [one for one in self.model.verdicts(pull) if self.model.is_writer(one.by)]
        is_short = sum(one.approves for one in verdicts) < rules.approvals or (rules.owners and pull.owners)
        decision = "REVIEW_REQUIRED" if is_short else "APPROVED" if rules.approvals or rules.owners else None
        state = {
            "reviewDecision": "CHANGES_REQUESTED" if not all(one.approves for one in verdicts) else decision,
            "reviewRequests": {"nodes": [{"asCodeOwner": True} for _ in pull.owners]},
            "reviewThreads": {"nodes": [], "pageInfo": {"hasNextPage": False, "endCursor": None}},
        }
        ref = {"branchProtectionRule": None, "refUpdateRule": None}
        return {"data": {"repository": {"ref": ref, "pullRequest": state}}}

    def _is_check_run(self, status):
        """Those of the CI are check runs. What people post are statuses."""
        return status.by == "ci"

    def _check_run(self, status):
        is_over = status.state not in ("pending", "queued")
        return {
            "id": status.id,
            "name": status.name,
            "status": "completed" if is_over else "queued" if status.state == "queued" else "in_progress",
            "conclusion": status.state if is_over else None,
            "html_url": f"https://github.invalid/runs/{status.id}",
            "app": {"id": 15368, "slug": "github-actions"},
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
        if event.kind in _EVENTS:
            return common | {"event": _EVENTS[event.kind]}
        return common | {"event": "labeled" if event.kind == "labelled" else "unlabeled", "label": {"name": event.text}}
