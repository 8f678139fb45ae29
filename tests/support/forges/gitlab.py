"""A stand-in for GitLab's API, with approval rules. No package has GitLab's schema, so nothing validates it."""

from zlib import crc32

import httpx2

from tests.support.forges.model import BOT, STRANGER, TRIAGER, WRITERS
from tests.support.forges.standin import Refuse, StandIn, date, route

_PROJECT = "/projects/{project}"
_REQUEST = _PROJECT + "/merge_requests/{iid}"
_STATES = {"failure": "failed", "cancelled": "canceled", "queued": "pending"}


def _user(name):
    return {"id": crc32(name.encode()), "username": name}


def _at(seconds):
    return date(seconds, "microseconds")


class GitLab(StandIn):
    kind, root = "gitlab", "/api/v4"

    @route("GET", "/user")
    def user(self, call):
        return _user(BOT)

    @route("GET", "/users")
    def users(self, call):
        return [_user(call.params["username"])]

    @route("GET", "/personal_access_tokens/self")
    def token(self, call):
        return {"scopes": ["api"]}

    @route("GET", _PROJECT)
    def project(self, call):
        return {"only_allow_merge_if_pipeline_succeeds": bool(self.model.rules and self.model.rules.statuses)}

    @route("GET", _PROJECT + "/members/all/{id}")
    def member(self, call):
        name = next(name for name in (BOT, TRIAGER, STRANGER, *WRITERS) if _user(name)["id"] == int(call.id))
        if name == STRANGER:
            raise Refuse(404)
        return {"access_level": 30 if self.model.is_writer(name) else 20}

    @route("GET", _PROJECT + "/repository/branches/{branch}")
    def branch(self, call):
        if call.branch not in self.model.git.tips():
            raise Refuse(404)
        is_main = call.branch == "main"
        return {"protected": is_main and bool(self.model.rules), "default": is_main, "can_push": True}

    @route("GET", _PROJECT + "/labels")
    def labels(self, call):
        return [{"name": name} for name in self.model.labels]

    @route("GET", _PROJECT + "/repository/commits/{sha}/statuses")
    def statuses(self, call):
        return [
            {
                "id": one.id,
                "name": one.name,
                "status": _STATES.get(one.state, one.state),
                "author": _user(one.by),
                "target_url": f"https://gitlab.invalid/jobs/{one.id}",
            }
            for one in self.model.statuses.get(call.sha, [])
        ]

    @route("GET", _PROJECT + "/pipelines")
    def pipelines(self, call):
        sha = call.params["sha"]
        found = filter(None, [self.model.workflows.get(sha)])
        return [
            {"id": one.id, "sha": sha, "ref": one.ref, "status": "success" if one.is_over else "running"}
            for one in found
        ]

    @route("POST", _PROJECT + "/pipelines/{id}/cancel")
    def cancel(self, call):
        self.model.cancel_workflow(int(call.id))
        return {}

    @route("GET", _PROJECT + "/jobs/{id}/trace")
    def trace(self, call):
        if int(call.id) not in self.model.logs:
            raise Refuse(404)
        return httpx2.Response(200, text=self.model.logs[int(call.id)])

    @route("GET", _PROJECT + "/merge_requests")
    def requests_(self, call):
        return [self._request(pull) for pull in self.model.pulls.values() if pull.state == "open"]

    @route("GET", _REQUEST)
    def request(self, call):
        pull = self.pull(call.iid)
        states = set({one.name: one.state for one in self.model.statuses.get(pull.head, [])}.values())
        status = "failed" if "failure" in states else "running" if "pending" in states else "success"
        pipeline = {"id": 1, "sha": pull.head, "ref": pull.branch, "status": status} if states else None
        return self._request(pull) | {"head_pipeline": pipeline, "detailed_merge_status": "need_rebase"}

    @route("PUT", _REQUEST)
    def update(self, call):
        pull, body = self.pull(call.iid), call.body
        assert body.keys() <= {"add_labels", "remove_labels", "target_branch", "state_event"}
        if "add_labels" in body:
            self.model.label(pull.number, BOT, body["add_labels"])
        if "remove_labels" in body:
            self.model.unlabel(pull.number, BOT, body["remove_labels"])
        if "target_branch" in body:
            self.model.retarget(pull.number, body["target_branch"], BOT)
        if "state_event" in body and pull.state != "merged":
            {"close": self.model.close, "reopen": self.model.reopen}[body["state_event"]](pull.number, BOT)
        return self._request(pull)

    @route("GET", _REQUEST + "/notes")
    def notes(self, call):
        pull = self.pull(call.iid)
        notes = [(one.id, one.text, one.by, False, one.at, one.updated_at) for one in pull.comments]
        notes += [
            (one.id, "approved this merge request", one.by, True, one.at, one.at)
            for one in pull.reviews
            if one.approves
        ]
        moves = (one for one in pull.events if one.kind == "retargeted")
        notes += [(one.id, f"changed target branch to `{one.text}`", one.by, True, one.at, one.at) for one in moves]
        return [
            {
                "id": id,
                "body": body,
                "author": _user(by),
                "system": system,
                "created_at": _at(at),
                "updated_at": _at(last),
            }
            for id, body, by, system, at, last in sorted(notes)
        ]

    @route("POST", _REQUEST + "/notes")
    def note(self, call):
        return {"id": self.model.say(int(call.iid), call.body["body"], BOT)}

    @route("PUT", _REQUEST + "/notes/{id}")
    def edit(self, call):
        self.model.edit(int(call.id), call.body["body"])
        return {"id": int(call.id)}

    @route("DELETE", _REQUEST + "/notes/{id}")
    def delete_note(self, call):
        self.model.unsay(int(call.id))

    @route("GET", _REQUEST + "/resource_label_events")
    def label_events(self, call):
        return [
            {
                "id": one.id,
                "created_at": _at(one.at),
                "user": _user(one.by),
                "label": {"name": one.text},
                "action": action,
            }
            for one in self.pull(call.iid).events
            if (action := {"labelled": "add", "unlabelled": "remove"}.get(one.kind))
        ]

    @route("GET", _REQUEST + "/resource_state_events")
    def state_events(self, call):
        closings = (one for one in self.pull(call.iid).events if one.kind == "closed")
        return [{"id": one.id, "created_at": _at(one.at), "state": "closed"} for one in closings]

    @route("GET", _REQUEST + "/versions")
    def versions(self, call):
        pushes = (one for one in reversed(self.pull(call.iid).events) if one.kind == "pushed")
        return [{"id": one.id, "created_at": _at(one.at), "head_commit_sha": one.text} for one in pushes]

    @route("GET", _REQUEST + "/approvals")
    def approvals(self, call):
        return {"approved_by": [{"user": user} for user in self._approvers(self.pull(call.iid))]}

    @route("GET", _REQUEST + "/approval_state")
    def approval_state(self, call):
        pull, rules = self.pull(call.iid), self.model.rules
        if not rules:
            raise Refuse(404)
        users = [user for user in self._approvers(pull) if self.model.is_writer(user["username"])]
        found = [{"name": "All members", "approvals_required": rules.approvals, "approved_by": users}]
        owners = [{"name": owner, "approvals_required": 1, "approved_by": []} for owner in pull.owners if rules.owners]
        return {"rules": found + owners}

    @route("GET", _REQUEST + "/reviewers")
    def reviewers(self, call):
        verdicts = self.model.verdicts(self.pull(call.iid))
        return [
            {"user": _user(one.by), "state": "approved" if one.approves else "requested_changes"} for one in verdicts
        ]

    def _approvers(self, pull):
        return [_user(one.by) for one in self.model.verdicts(pull) if one.approves]

    def _request(self, pull):
        return {
            "iid": pull.number,
            "web_url": f"https://gitlab.invalid/team/shop/-/merge_requests/{pull.number}",
            "title": pull.title,
            "description": pull.body or None,
            "author": _user(pull.author),
            "state": "opened" if pull.state == "open" else pull.state,
            "draft": pull.draft,
            "target_branch": pull.base,
            "source_branch": pull.branch,
            "target_project_id": 1,
            "source_project_id": 2 if pull.is_fork else 1,
            "sha": pull.head,
            "labels": pull.labels,
            "updated_at": _at(pull.updated_at),
            "user_notes_count": len(pull.comments),
        }
