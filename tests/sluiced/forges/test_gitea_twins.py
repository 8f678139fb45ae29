"""sluice against Gitea's own merge call, over every setting of a branch's protection.

Each case has two branches under one rule. If a pull request is ready, sluice's account pushes it to the one. If that is
taken, Gitea must merge its twin into the other, for whoever asked.
"""

from collections.abc import Callable
from typing import NamedTuple

import httpx2
import pytest

from sluice_core.policy.model import PullRequestRules
from sluice_core.pulls import gates
from sluiced.forges.gitea.forge import Gitea
from sluiced.forges.protocol import ForgeConfig
from tests.support.forges.model import BOT, STRANGER
from tests.support.forges.projects import OnGitea
from tests.support.waiting import until

pytestmark = [pytest.mark.slow, pytest.mark.long]

WRITER, ADMINISTRATOR, ASKER = BOT, "agent", "dev"
BOTH, NEITHER = {WRITER, ADMINISTRATOR}, set()
PUSHERS = {"enable_push": True, "enable_push_whitelist": True, "push_whitelist_usernames": [WRITER, ADMINISTRATOR]}


class Twin:
    def __init__(self, project, name, head):
        self.project, self.name, self.head = project, name, head
        self.base, self.number = f"{name}/merged", project.open(f"topic-{name}", base=f"{name}/merged")

    def approve(self, by="lead"):
        self.project.review(self.number, by)
        return self

    def reject(self):
        self.project.review(self.number, approves=False)
        return self

    def ask(self):
        self.project.ask_owner(self.number, "lead")
        return self

    def dismiss(self):
        review = self._reviews()[-1]["id"]
        self.project.call("POST", f"pulls/{self.number}/reviews/{review}/dismissals", message="No")

    def report(self, *states, name="ci/{}"):
        for index, state in enumerate(states):
            self.project.status(self.head, name.format(index), state)

    def depend(self):
        self.project.depend(self.number, self.project.call("POST", "issues", title="First")["number"])

    def change(self):
        clone = self.project.remote.owner
        self.head = clone.branch(start=self.head).commit({"more": self.name})
        clone.git("push", "--quiet", "origin", f"HEAD:refs/heads/topic-{self.name}")
        until(lambda: all(review["stale"] for review in self._reviews()))

    def fall_behind(self):
        self.project.call("POST", "contents/ahead", branch=self.base, content="")

    def refusal(self, by):
        """Why Gitea will not merge it for this account. Empty if it has."""

        def answer():
            reply = self.project.send("POST", f"pulls/{self.number}/merge", by, Do="merge")
            return "try again later" not in reply.text and reply

        return "" if (reply := until(answer)).is_success else f"{reply.status_code} {reply.text}"

    def _reviews(self):
        return self.project.call("GET", f"pulls/{self.number}/reviews")


class Case(NamedTuple):
    lands_for: set
    rule: dict
    prepare: Callable = lambda twin: None


def statuses(*patterns):
    return {"enable_status_check": True, "status_check_contexts": list(patterns)}


def reviewers(*accounts):
    return {"enable_approvals_whitelist": True, "approvals_whitelist_username": list(accounts)} | ONE


def mergers(*accounts):
    return {"enable_merge_whitelist": True, "merge_whitelist_usernames": list(accounts)}


ONE, REQUESTS = {"required_approvals": 1}, {"block_on_official_review_requests": True}
FORCING = {"enable_force_push": True, "enable_force_push_allowlist": True, "force_push_allowlist_usernames": [BOT]}
STRICT = REQUESTS | FORCING | reviewers("lead") | mergers(WRITER, ADMINISTRATOR, ASKER) | statuses("ci/*")
STRICT |= dict.fromkeys(("block_on_rejected_reviews", "dismiss_stale_approvals", "block_admin_merge_override"), True)
STRICT |= {"protected_file_patterns": "secret", "unprotected_file_patterns": "notes", "priority": 1}
CASES = {
    "plain": Case(BOTH, ONE, Twin.approve),
    "all-met": Case(BOTH, STRICT, lambda twin: twin.reject().ask().approve().report("success", "skipped")),
    "too-few": Case(NEITHER, {"required_approvals": 2}, lambda twin: twin.approve().approve(STRANGER)),
    "unlisted-reviewer": Case(NEITHER, reviewers("agent"), Twin.approve),
    "dismissed": Case(NEITHER, ONE, lambda twin: twin.approve().dismiss()),
    "asked-again": Case(NEITHER, ONE, lambda twin: twin.approve().ask()),
    "stale-dismissed": Case(NEITHER, ONE | {"dismiss_stale_approvals": True}, lambda twin: twin.approve().change()),
    "stale-ignored": Case(NEITHER, ONE | {"ignore_stale_approvals": True}, lambda twin: twin.approve().change()),
    "rejected": Case(NEITHER, {"block_on_rejected_reviews": True}, lambda twin: twin.approve("agent").reject()),
    "asked": Case(NEITHER, REQUESTS, Twin.ask),
    "asked-freely": Case({ADMINISTRATOR}, {}, Twin.ask),
    "status-missing": Case(NEITHER, statuses("ci/0", "ci/1"), lambda twin: twin.report("success")),
    "status-failed": Case(NEITHER, statuses("ci/*"), lambda twin: twin.report("error", "success")),
    "status-escaped": Case(BOTH, statuses(r"ci \[0\]"), lambda twin: twin.report("success", name="ci [{}]")),
    "any-status-pending": Case(NEITHER, statuses(), lambda twin: twin.report("success", "pending")),
    "no-status": Case(NEITHER, statuses()),
    "unlisted-merger": Case(NEITHER, mergers("lead")),
    # A writer who is on the allowlist cannot tell that there is one. Its own merge call would be taken.
    "hidden-allowlist": Case({WRITER}, mergers(WRITER, "lead")),
    "unlisted-pusher": Case(NEITHER, {"push_whitelist_usernames": ["lead"]}),
    "protected-file": Case(NEITHER, {"protected_file_patterns": "file-*"}),
    "unsigned": Case(NEITHER, {"require_signed_commits": True}),
    "behind": Case(BOTH, {"block_on_outdated_branch": True}, Twin.fall_behind),
    "dependent": Case(NEITHER, {}, Twin.depend),
    "draft": Case(NEITHER, {}, lambda twin: twin.project.set_draft(twin.number, True)),
}
# Teams and deploy keys are other ways to be on an allowlist.
NO_RULES = ("rule_name", "branch_name", "_teams", "_deploy_keys")


def is_ready(pulls, number, branch):
    pull = pulls.pull_request(number)
    readiness = pulls.readiness(pull, branch)
    return pulls.may_merge(ASKER, branch) and not gates.unmet(pull, readiness, PullRequestRules())


def lands(twin, account):
    project = twin.project
    config = ForgeConfig(
        kind="gitea", url=project.site, repository=project.repository, token=project.gitea.tokens[account]
    )
    if not is_ready(Gitea(config).pulls, twin.number, twin.base):
        return False
    push = ("git", "push", "--quiet", project.url_for(account), f"{twin.head}:refs/heads/{twin.name}/{account}")
    return project.world.run(*push, cwd=project.remote.owner.path, code=None).returncode == 0


def test_every_setting_has_a_case(gitea):
    schema = httpx2.get(f"http://127.0.0.1:{gitea.port}/swagger.v1.json", trust_env=False, timeout=60).json()
    settings = schema["definitions"]["CreateBranchProtectionOption"]["properties"]
    tried = set(PUSHERS).union(*(case.rule for case in CASES.values()))
    assert [name for name in settings if name not in tried and not name.endswith(NO_RULES)] == []


def test_nothing_lands_that_gitea_would_not_merge(world, gitea):
    project = OnGitea(world, gitea, {"README": "A shop\n"})
    clone, start = project.remote.owner, project.remote.tip()
    heads = {name: clone.branch(f"topic-{name}", start).commit({f"file-{name}": "1\n"}) for name in CASES}
    bases = [f"{start}:refs/heads/{name}/{end}" for name in CASES for end in ("merged", *BOTH)]
    clone.git("push", "--quiet", "origin", *bases, *(f"topic-{name}" for name in CASES))

    landed, refused = {}, {}
    for name, case in CASES.items():
        project.call("POST", "branch_protections", rule_name=f"{name}/*", **PUSHERS | case.rule)
        case.prepare(twin := Twin(project, name, heads[name]))
        landed[name] = {account for account in BOTH if lands(twin, account)}
        if name == "behind":  # sluice lands what the twin becomes by "Update branch".
            project.call("POST", f"pulls/{twin.number}/update")
            until(lambda twin=twin: not twin.refusal(ASKER))
        elif refusal := twin.refusal(WRITER if name == "hidden-allowlist" else ASKER):
            refused[name] = refusal
    assert {name: why for name, why in refused.items() if landed[name]} == {}
    assert landed == {name: case.lands_for for name, case in CASES.items()}
    assert {name for name in CASES if not landed[name] and name not in refused} == {"unlisted-pusher"}
