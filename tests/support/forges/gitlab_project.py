"""The settings and the CI of the stand-in for GitLab. The sources named are paths in GitLab's repository."""

from types import SimpleNamespace
from zlib import crc32

import httpx2

from tests.support.forges.model import BOT, TRIAGER, WRITERS
from tests.support.forges.standin import Refuse, StandIn, route

PROJECT = "/projects/{project}"
_STATES = {"failure": "failed", "cancelled": "canceled", "queued": "pending", "pending": "running"}


def user(name):
    return {"id": crc32(name.encode()), "username": name}


class GitLabProject(StandIn):
    kind, root = "gitlab", "/api/v4"

    def __init__(self, model, **options):
        super().__init__(model, **options)
        self.roles = {TRIAGER: 20, BOT: 40} | dict.fromkeys(WRITERS, 30)
        self.groups = {}  # The names of each one's members, by its id.
        self.settings, self.push_rule, self.scopes = {}, None, ["api"]
        self.protections = None  # In place of the one that the model's rules make.
        self.approval_rules = []  # Besides the model's.
        self.checks = None  # The external status checks. None in a tier that has none.
        self.children = []

    def start_child(self, commit, trigger, *, parent=None, status="running", project_id=1, **more):
        """Its `jobs` are dictionaries, as the API gives them. `more` goes on the job that starts it."""
        id = self.model.status(parent.id if parent else commit, trigger, "success", "ci", **more)
        parent_id = parent.id if parent else self.model.workflows[commit].id
        child = SimpleNamespace(id=10_000 + id, sha=commit, status=status, project_id=project_id, jobs=[])
        child.parent_id, child.trigger = parent_id, {"id": id, "name": trigger, "status": "success", **more}
        self.children.append(child)
        return child

    @route("GET", "/user")
    def own_account(self, call):
        return user(BOT)

    @route("GET", "/users")
    def users(self, call):
        return [user(call.params["username"])]

    @route("GET", "/personal_access_tokens/self")
    def token(self, call):
        return {"scopes": self.scopes}

    @route("GET", PROJECT)
    def project(self, call):
        # ee/lib/ee/api/entities/project.rb: a setting shows only in a tier that has it.
        checks = {} if self.checks is None else {"only_allow_merge_if_all_status_checks_passed": True}
        wants_pipeline = bool(self.model.rules and self.model.rules.statuses)
        return {"only_allow_merge_if_pipeline_succeeds": wants_pipeline} | checks | self.settings

    @route("GET", PROJECT + "/members/all/{id}")
    def member(self, call):
        return _member(self.roles, call.id)

    @route("GET", "/groups/{group}/members/{id}")
    def group_member(self, call):
        return _member(dict.fromkeys(self.groups.get(int(call.group), ()), 30), call.id)

    @route("GET", PROJECT + "/repository/branches/{branch}")
    def branch(self, call):
        if call.branch not in self.model.git.tips():
            raise Refuse(404)
        is_main = call.branch == "main"
        return {"protected": is_main and bool(self.protected_branches(call)), "default": is_main, "can_push": True}

    @route("GET", PROJECT + "/protected_branches")
    def protected_branches(self, call):
        # doc/api/protected_branches.md: a grant to one account has a level as well.
        if self.protections is not None or not self.model.rules:
            return self.protections or []
        merging, pushing = [{"access_level": 30}], [{"access_level": 40, "user_id": user(BOT)["id"]}]
        levels = {"merge_access_levels": merging, "push_access_levels": pushing}
        return [{"name": "main", "code_owner_approval_required": self.model.rules.owners} | levels]

    @route("GET", PROJECT + "/approval_rules")
    def project_rules(self, call):
        # doc/api/merge_request_approvals.md: the free edition has no such route.
        if not (self.model.rules or self.approval_rules):
            raise Refuse(404)
        count = self.model.rules.approvals if self.model.rules else 0
        anyone = {"name": "All Members", "rule_type": "any_approver", "approvals_required": count}
        return [anyone | {"protected_branches": [{"name": "main"}]}] * bool(count) + self.approval_rules

    @route("GET", PROJECT + "/external_status_checks")
    def check_services(self, call):
        # ee/lib/api/status_checks.rb: 401 for want of the tier, and for want of the role.
        if self.checks is None or self.roles[BOT] < 40:
            raise Refuse(401, "401 Unauthorized")
        return self.checks

    @route("GET", PROJECT + "/push_rule")
    def get_push_rule(self, call):
        # doc/api/project_push_rules.md: null if there is none.
        return self.push_rule or httpx2.Response(200, text="null")

    @route("GET", PROJECT + "/labels")
    def labels(self, call):
        return [{"name": name} for name in self.model.labels]

    @route("GET", PROJECT + "/repository/commits/{sha}/statuses")
    def statuses(self, call):
        # lib/api/commit_statuses.rb: no job of a child pipeline, and in older versions no order.
        return [
            {
                "id": one.id,
                "name": one.name,
                "status": _STATES.get(one.state, one.state),
                "allow_failure": getattr(one, "allow_failure", False),
                "author": user(one.by),
                "target_url": f"https://gitlab.invalid/jobs/{one.id}",
            }
            for one in reversed(self.model.statuses.get(call.sha, []))
        ]

    @route("GET", PROJECT + "/pipelines")
    def pipelines(self, call):
        # app/finders/ci/pipelines_finder.rb: no child pipelines.
        sha = call.params["sha"]
        if not (one := self.model.workflows.get(sha)):
            return []
        status = (self.pipeline_status(sha) or "success") if one.is_over else "running"
        return [{"id": one.id, "sha": sha, "ref": one.ref, "status": status, "project_id": 1}]

    @route("GET", PROJECT + "/pipelines/{id}/bridges")
    def bridges(self, call):
        # doc/api/jobs.md
        return [
            one.trigger
            | {"downstream_pipeline": {key: vars(one)[key] for key in ("id", "sha", "status", "project_id")}}
            for one in self.children
            if one.parent_id == int(call.id)
        ]

    @route("GET", PROJECT + "/pipelines/{id}/jobs")
    def jobs(self, call):
        # doc/api/jobs.md: the newest first, and a pipeline of another project is not found.
        for child in self.children:
            if (child.id, child.project_id) == (int(call.id), 1):
                return [{"user": user("ci")} | job for job in reversed(child.jobs)]
        raise Refuse(404)

    @route("POST", PROJECT + "/pipelines/{id}/cancel")
    def cancel(self, call):
        if child := next((one for one in self.children if one.id == int(call.id)), None):
            child.status = "canceled"
        else:
            self.model.cancel_workflow(int(call.id))
        return {}

    @route("GET", PROJECT + "/jobs/{id}/trace")
    def trace(self, call):
        if int(call.id) not in self.model.logs:
            raise Refuse(404)
        return httpx2.Response(200, text=self.model.logs[int(call.id)])

    def pipeline_status(self, commit):
        # lib/gitlab/ci/status/composite.rb: a job that may fail decides nothing once it has ended.
        jobs = {one.name: one for one in self.model.statuses.get(commit, [])}.values()
        states = {one.state for one in jobs if one.state == "pending" or not getattr(one, "allow_failure", False)}
        worst = next((one for one in ("pending", "queued", "failure", "cancelled", "manual") if one in states), None)
        return _STATES.get(worst, worst or "success") if jobs else None


def _member(roles, id):
    for name, level in roles.items():
        if user(name)["id"] == int(id):
            return {"access_level": level, "state": "active"}
    raise Refuse(404)
