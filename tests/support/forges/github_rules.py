"""The GitHub stand-in's rights, rules and verdicts. The model's protection of main is shown as a ruleset."""

from itertools import pairwise

from tests.support.forges.model import BOT, TRIAGER
from tests.support.forges.standin import Refuse, route

REPO = "/repos/{owner}/{repo}"


class Rules:
    def __init__(self, *args):
        super().__init__(*args)
        self.more_rules, self.review_parameters, self.bypass = [], {}, "always"  # Of the ruleset.
        self.classic, self.classic_checks = None, []  # Its fields as GraphQL has them, and the checks it requires.
        self.may_read_classic = True
        self.roles, self.teams = {}, {}
        self.threads = {}  # By number, whether each is resolved.
        self.says = {}  # By number, fields that GraphQL gives in place of the true ones, as when it lags.

    @route("GET", REPO, "repos.get")
    def repository(self, call):
        return {"default_branch": "main", "permissions": {"push": True}}

    @route("GET", REPO + "/branches/{branch}", "repos.get_branch")
    def branch(self, call):
        """A ruleset makes it `protected`, and the rest is only of a classic protection (rest/branches/branches)."""
        if call.branch not in self.model.git.tips():
            raise Refuse(404, "Branch not found")
        is_classic = call.branch == "main" and self.classic is not None
        contexts = self.classic_checks if is_classic else []
        checks = {"enforcement_level": "everyone" if contexts else "off", "contexts": contexts}
        protection = {"enabled": is_classic, "required_status_checks": checks}
        return {
            "name": call.branch,
            "protected": is_classic or bool(self._rules(call.branch)),
            "protection": protection,
        }

    @route("GET", REPO + "/rules/branches/{branch}", "repos.get_branch_rules")
    def rules(self, call):
        return self._rules(call.branch)

    @route("GET", REPO + "/rulesets/{ruleset_id}", "repos.get_repo_ruleset")
    def ruleset(self, call):
        return {"name": "main", "current_user_can_bypass": self.bypass}

    @route("GET", REPO + "/collaborators/{username}/permission", "repos.get_collaborator_permission_level")
    def permission(self, call):
        """Maintain is given as write, and triage as read (rest/collaborators/collaborators)."""
        is_writer = self.model.is_writer(call.username)
        role = "write" if is_writer else "triage" if call.username == TRIAGER else "read"
        return {"permission": "write" if is_writer else "read", "role_name": self.roles.get(call.username, role)}

    @route("GET", "/orgs/{org}/teams/{team_slug}/memberships/{username}", "teams.get_membership_for_user_in_org")
    def membership(self, call):
        if call.username not in self.teams.get(call.team_slug, ()):
            raise Refuse(404)
        return {"state": "active"}

    @route("POST", "/api/graphql")
    def graphql(self, call):
        """The fields are those of octokit/graphql-schema. A hidden one is null, with an error beside the data."""
        query, variables = call.body["query"], call.body["variables"]
        classic = self.classic if variables.get("ref") == "refs/heads/main" else None
        is_hidden = classic is not None and not self.may_read_classic
        repository = {"ref": {"branchProtectionRule": None if is_hidden else classic, "refUpdateRule": None}}
        if "number" in variables:
            pull = self.pull(variables["number"])
            state = self._retargetings(pull) if "BASE_REF_CHANGED" in query else self._state(pull, variables["after"])
            state |= {"reviews": {"nodes": list(map(self._edit, pull.reviews))}} if "lastEditedAt" in query else {}
            repository["pullRequest"] = {name: value for name, value in state.items() if name in query}
        errors = [{"type": "FORBIDDEN", "path": ["repository", "ref", "branchProtectionRule"], "message": "Hidden"}]
        return {"data": {"viewer": {"login": BOT}, "repository": repository}} | (
            {"errors": errors} if is_hidden else {}
        )

    def _edit(self, review):
        return {"fullDatabaseId": str(review.id), "lastEditedAt": getattr(review, "edited_at", None)}

    def merge_state(self, pull):
        """graphql/reference/enums, MergeStateStatus. An `update` rule blocks all (ibis-coordination/Harmonic 541)."""
        if said := self.says.get(pull.number, {}).get("mergeStateStatus"):
            return said
        states = {one.name: one.state for one in self.model.statuses.get(pull.head, [])}
        required = self.model.rules.statuses if self.model.rules and pull.base == "main" else []
        is_red = any(states.get(name) not in ("success", "skipped") for name in required)
        is_shut = any(rule["type"] == "update" for rule in self._rules(pull.base))
        if is_red or is_shut or self._decision(pull) not in (None, "APPROVED"):
            return "BLOCKED"
        return "CLEAN" if set(states.values()) <= {"success", "skipped"} else "UNSTABLE"

    def _rules(self, branch):
        found, rules = list(self.more_rules), self.model.rules
        if rules:
            reviews = {"required_approving_review_count": rules.approvals, "require_code_owner_review": rules.owners}
            found.append({"type": "pull_request", "parameters": reviews | self.review_parameters})
        if rules and rules.statuses:
            checks = [{"context": name} for name in rules.statuses]
            found.append({"type": "required_status_checks", "parameters": {"required_status_checks": checks}})
        return [{"ruleset_id": 1} | rule for rule in found if branch == "main"]

    def _decision(self, pull):
        """Null where its base needs no review (graphql/reference/enums, PullRequestReviewDecision)."""
        rules = self.model.rules
        if not rules or pull.base != "main":
            return None
        verdicts = [one for one in self.model.verdicts(pull) if self.model.is_writer(one.by)]
        if not all(one.approves for one in verdicts):
            return "CHANGES_REQUESTED"
        if len(verdicts) < rules.approvals or (rules.owners and pull.owners):
            return "REVIEW_REQUIRED"
        return "APPROVED" if rules.approvals or rules.owners else None

    def _state(self, pull, after):
        threads, start = self.threads.get(pull.number, []), int(after or 0)
        end, heads = start + self.page, [{"oid": event.text} for event in pull.events if event.kind == "pushed"]
        return {
            "headRefOid": pull.head,
            "baseRefName": pull.base,
            "mergeStateStatus": self.merge_state(pull),
            "reviewDecision": self._decision(pull),
            "reviewRequests": {"nodes": [{"asCodeOwner": True} for _ in pull.owners]},
            "reviewThreads": {
                "nodes": [{"isResolved": one} for one in threads[start:end]],
                "pageInfo": {"hasNextPage": end < len(threads), "endCursor": str(end)},
            },
            "timelineItems": {"nodes": [{"beforeCommit": old, "afterCommit": new} for old, new in pairwise(heads)]},
        } | self.says.get(pull.number, {})

    def _retargetings(self, pull):
        found = (event for event in pull.events if event.kind == "retargeted")
        return {"timelineItems": {"nodes": [{"previousRefName": one.old, "currentRefName": one.text} for one in found]}}
