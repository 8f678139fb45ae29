"""A stand-in for GitLab's API, with approval rules. No package has GitLab's schema, so nothing validates it.

The sources named are paths in GitLab's repository.
"""

from collections import defaultdict

from tests.support.forges.gitlab_project import PROJECT, GitLabProject, user
from tests.support.forges.model import BOT
from tests.support.forges.standin import Refuse, date, route

REQUEST = PROJECT + "/merge_requests/{iid}"


def at(seconds):
    return date(seconds, "microseconds")


class GitLab(GitLabProject):
    """`lag` is how many readings of a merge request say `checking` after its head or its base has moved."""

    def __init__(self, model, lag=0, **options):
        super().__init__(model, **options)
        self.lag, self.has_graphql, self.note_lag_s = lag, True, 0.0
        self.failing = defaultdict(list)  # By number: conditions for merging that nothing in the model fails.
        self.fields = defaultdict(dict)  # By number: put over its reply.
        self.blocks = defaultdict(list)  # By number: the states of those it depends on. None for a hidden one.
        self.responses = {}  # To the external status checks, by the check's id and the head.
        self.unlisted = set()  # Reviewers who were removed.
        self._reactions, self._checking = {}, {}

    def react(self, note):
        # app/models/award_emoji.rb: it moves the note's `updated_at`.
        self._reactions[note] = self.model.now() + 5

    @route("GET", PROJECT + "/merge_requests")
    def requests_(self, call):
        pulls = [one for one in self.model.pulls.values() if call.params["state"] == "all" or one.state == "open"]
        if call.params.get("order_by") == "updated_at":
            pulls.sort(key=lambda pull: pull.updated_at, reverse=call.params.get("sort") != "asc")
        return list(map(self._request, pulls))

    @route("GET", REQUEST)
    def request(self, call):
        pull = self.pull(call.iid)
        status = self.pipeline_status(pull.head)
        pipeline = {"id": 1, "sha": pull.head, "ref": pull.branch, "status": status} if status else None
        more = {"head_pipeline": pipeline, "detailed_merge_status": self._merge_status(pull)}
        return self._request(pull) | more | self.fields[pull.number]

    @route("PUT", REQUEST)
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

    @route("GET", REQUEST + "/notes")
    def notes(self, call):
        pull = self.pull(call.iid)
        notes = [
            (one.id, one.text, one.by, False, one.at, self._reactions.get(one.id, one.updated_at))
            for one in pull.comments
        ]
        # app/services/system_notes/merge_requests_service.rb. A worker writes that of an approval, so it may be late.
        for one in pull.reviews:
            body, when = (
                "approved this merge request" if one.approves else "requested changes",
                one.at + self.note_lag_s,
            )
            notes.append((one.id, body, one.by, True, when, when))
        for one in (one for one in pull.events if one.kind == "retargeted"):
            body = f"changed target branch from `{one.old}` to `{one.text}`"
            notes.append((one.id, body, one.by, True, one.at, one.at))
        return [
            {
                "id": id,
                "body": body,
                "author": user(by),
                "system": system,
                "created_at": at(first),
                "updated_at": at(last),
            }
            for id, body, by, system, first, last in sorted(notes)
        ]

    @route("POST", REQUEST + "/notes")
    def note(self, call):
        return {"id": self.model.say(int(call.iid), call.body["body"], BOT)}

    @route("PUT", REQUEST + "/notes/{id}")
    def edit(self, call):
        self.model.edit(int(call.id), call.body["body"])
        return {"id": int(call.id)}

    @route("DELETE", REQUEST + "/notes/{id}")
    def delete_note(self, call):
        self.model.unsay(int(call.id))

    @route("GET", REQUEST + "/resource_label_events")
    def label_events(self, call):
        return [
            {
                "id": one.id,
                "created_at": at(one.at),
                "user": user(one.by),
                "label": {"name": one.text},
                "action": action,
            }
            for one in self.pull(call.iid).events
            if (action := {"labelled": "add", "unlabelled": "remove"}.get(one.kind))
        ]

    @route("GET", REQUEST + "/resource_state_events")
    def state_events(self, call):
        # app/models/resource_state_event.rb: a merge is a state of its own.
        pull = self.pull(call.iid)
        closings = (one for one in pull.events if one.kind == "closed")
        found = [{"id": one.id, "created_at": at(one.at), "state": "closed", "user": user(one.by)} for one in closings]
        merge = {"id": pull.events[-1].id + 1, "created_at": at(pull.updated_at), "state": "merged"}
        return found + [merge] * (pull.state == "merged")

    @route("GET", REQUEST + "/versions")
    def versions(self, call):
        # app/models/merge_request.rb, reload_diff_if_branch_changed: a new base makes a version too.
        found, head = [], None
        for one in self.pull(call.iid).events:
            if one.kind in ("pushed", "retargeted"):
                head = one.text if one.kind == "pushed" else head
                found.insert(0, {"id": one.id, "created_at": at(one.at), "head_commit_sha": head})
        return found

    @route("GET", REQUEST + "/approvals")
    def approvals(self, call):
        # doc/api/merge_request_approvals.md
        given = (one for one in self.model.verdicts(self.pull(call.iid)) if one.approves)
        return {"approved_by": [{"user": user(one.by), "approved_at": at(one.at)} for one in given]}

    @route("GET", REQUEST + "/approval_state")
    def approval_state(self, call):
        if not (self.model.rules or self.approval_rules):
            raise Refuse(404)
        return {"rules": self._rules(self.pull(call.iid))}

    @route("GET", REQUEST + "/reviewers")
    def reviewers(self, call):
        verdicts = (one for one in self.model.verdicts(self.pull(call.iid)) if one.by not in self.unlisted)
        return [
            {"user": user(one.by), "state": "approved" if one.approves else "requested_changes"} for one in verdicts
        ]

    @route("GET", REQUEST + "/blocks")
    def dependencies(self, call):
        # doc/api/merge_requests.md: one that the token may not see is left out of its entry.
        return [{"blocking_merge_request": {"state": one}} if one else {} for one in self.blocks[int(call.iid)]]

    @route("GET", REQUEST + "/status_checks")
    def status_checks(self, call):
        # ee/lib/api/status_checks.rb
        if self.checks is None:
            raise Refuse(401, "401 Unauthorized")
        return self._checks(self.pull(call.iid))

    @route("POST", REQUEST + "/status_check_responses")
    def respond_to_check(self, call):
        # ee/lib/api/status_checks.rb
        assert call.body["status"] in ("passed", "failed", "pending")
        if call.body["sha"] != self.pull(call.iid).head:
            raise Refuse(409, "SHA does not match HEAD of source branch")
        self.responses[call.body["external_status_check_id"], call.body["sha"]] = call.body["status"]
        return {}

    @route("POST", "/api/graphql")
    def graphql(self, call):
        if not self.has_graphql:
            return {"errors": [{"message": "The field doesn't exist"}]}
        pull = self.pull(call.body["variables"]["iid"])
        if "mergeabilityChecks" in call.body["query"]:
            # app/graphql/types/merge_request_type.rb: every check is run.
            states = {"not_open": "SUCCESS", "locked_paths": "INACTIVE"} | dict.fromkeys(self._unmet(pull), "FAILED")
            checks = [{"identifier": name.upper(), "status": state} for name, state in states.items()]
            found = {"diffHeadSha": pull.head, "mergeabilityChecks": checks}
        else:
            start = int(call.body["variables"]["after"] or 0)
            info = {"hasNextPage": start + self.page < len(pull.comments), "endCursor": str(start + self.page)}
            found = {"notes": {"nodes": list(map(self._node, pull.comments[start:][: self.page])), "pageInfo": info}}
        return {"data": {"project": {"mergeRequest": found}}}

    def _node(self, note):
        # app/services/notes/update_service.rb: only a change of the text sets the editor.
        is_edited = note.updated_at != note.at
        return {
            "id": f"gid://gitlab/Note/{note.id}",
            "body": note.text,
            "createdAt": at(note.at),
            "lastEditedAt": at(note.updated_at if is_edited else self._reactions.get(note.id, note.at)),
            "lastEditedBy": {"id": "gid://gitlab/User/1"} if is_edited else None,
        }

    def _merge_status(self, pull):
        # app/services/merge_requests/mergeability/detailed_merge_status_service.rb: one reason, and the pipeline last.
        state = pull.number, pull.head, self.model.git.tips().get(pull.base)
        self._checking[state] = self._checking.get(state, 0) + 1
        if self._checking[state] <= self.lag:
            return "checking"
        reason = next(self._unmet(pull), "mergeable")
        is_running = reason == "ci_must_pass" and self.pipeline_status(pull.head) == "running"
        return "ci_still_running" if is_running else reason

    def _unmet(self, pull):
        """In no order that sluice may lean on: GitLab has changed it."""
        project = self.project(None)
        is_checked = project.get("only_allow_merge_if_all_status_checks_passed")
        unmet = {
            "not_open": pull.state != "open",
            "status_checks_must_pass": is_checked and any(one["status"] != "passed" for one in self._checks(pull)),
            "draft_status": pull.draft,
            "merge_request_blocked": set(self.blocks[pull.number]) - {"merged"},
            "requested_changes": any(
                not one.approves and self.model.is_writer(one.by) for one in self.model.verdicts(pull)
            ),
            "not_approved": not all(rule["approved"] for rule in self._rules(pull)),
            "ci_must_pass": project["only_allow_merge_if_pipeline_succeeds"]
            and self.pipeline_status(pull.head) != "success",
        }
        yield from self.failing[pull.number]
        yield from (name for name, is_unmet in unmet.items() if is_unmet)

    def _checks(self, pull):
        return [
            {"id": one["id"], "name": one["name"], "status": self.responses.get((one["id"], pull.head), "pending")}
            for one in self.checks or ()
            if _applies(one, pull)
        ]

    def _rules(self, pull):
        # ee/app/models/approval_wrapped_rule.rb: a rule with too few approvers is approved.
        rules = self.project_rules(None) if self.model.rules or self.approval_rules else []
        wanted = int(pull.base == "main")  # Code owners are asked for only on a protected branch.
        for owner in pull.owners if self.model.rules and self.model.rules.owners else ():
            rules.append(
                {
                    "name": owner,
                    "rule_type": "code_owner",
                    "approvals_required": wanted,
                    "eligible_approvers": [user(owner)],
                }
            )
        found, approvers = [], [one.by for one in self.model.verdicts(pull) if one.approves]
        for rule in (rule for rule in rules if _applies(rule, pull)):
            named, count = rule.get("eligible_approvers"), rule["approvals_required"]
            given = [
                user(one) for one in approvers if (self.model.is_writer(one) if named is None else user(one) in named)
            ]
            is_met = len(given) >= count or (named is not None and len(named) < count)
            found.append(rule | {"approved_by": given, "approved": is_met})
        return found

    def _request(self, pull):
        return {
            "iid": pull.number,
            "web_url": f"https://gitlab.invalid/team/shop/-/merge_requests/{pull.number}",
            "title": pull.title,
            "description": pull.body or None,
            "author": user(pull.author),
            "state": "opened" if pull.state == "open" else pull.state,
            "draft": pull.draft,
            "target_branch": pull.base,
            "source_branch": pull.branch,
            "target_project_id": 1,
            "source_project_id": 2 if pull.is_fork else 1,
            "sha": pull.head,
            "labels": pull.labels,
            "updated_at": at(pull.updated_at),
            "user_notes_count": len(pull.comments),
        }


def _applies(rule, pull):
    return not rule.get("protected_branches") or {"name": pull.base} in rule["protected_branches"]
