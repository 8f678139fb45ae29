"""The parts of GitHub's replies that sluice reads."""

from typing import Literal

from msgspec import Struct

from sluiced.forges.pulls import Label


class User(Struct):
    login: str


class Numbered(Struct):
    id: int


class Side(Struct):
    ref: str
    sha: str
    repo: Numbered | None = None


class Pull(Struct):
    number: int
    html_url: str
    title: str
    state: Literal["open", "closed"]
    base: Side
    head: Side
    labels: list[Label]
    updated_at: str
    created_at: str | None = None
    body: str | None = None
    user: User | None = None
    merged_at: str | None = None
    merge_commit_sha: str | None = None  # Until it is merged, that of a trial.
    draft: bool = False
    mergeable_state: str | None = None  # Not in a listing.


class Signature(Struct):
    date: str | None = None


class Parent(Struct):
    sha: str


class TimelineEntry(Struct):
    event: str = ""
    id: int | None = None
    actor: User | None = None
    label: Label | None = None
    body: str | None = None
    created_at: str | None = None
    updated_at: str | None = None
    user: User | None = None  # This and the next are of a review.
    submitted_at: str | None = None
    commit_id: str | None = None  # Of a forced push: the new head.
    sha: str | None = None  # This and the rest are of a commit.
    committer: Signature | None = None
    parents: list[Parent] = []


class Review(Struct):
    state: str
    id: int | None = None
    submitted_at: str | None = None
    commit_id: str | None = None
    user: User | None = None


class Status(Struct):
    id: int
    context: str
    state: str
    description: str | None = None
    target_url: str | None = None
    creator: User | None = None


class App(Struct):
    id: int
    slug: str = ""


class CheckRun(Struct):
    id: int
    name: str
    status: str
    conclusion: str | None = None
    html_url: str | None = None
    app: App | None = None
    check_suite: Numbered | None = None


class WorkflowRun(Struct):
    id: int
    workflow_id: int
    status: str | None = None
    check_suite_id: int | None = None
    conclusion: str | None = None
    event: str = ""
    run_attempt: int = 1
    name: str | None = None
    html_url: str = ""


class RequiredCheck(Struct):
    context: str
    app_id: int | None = None  # In a branch's protection.
    integration_id: int | None = None  # The same, in a ruleset.


class RequiredChecks(Struct):
    enforcement_level: str = ""
    contexts: list[str] = []
    checks: list[RequiredCheck] = []


class BranchProtection(Struct):
    enabled: bool | None = None
    required_status_checks: RequiredChecks | None = None


class Branch(Struct):
    protected: bool
    protection: BranchProtection | None = None


class RequiredTeam(Struct):
    minimum_approvals: int = 1


class Parameters(Struct):
    required_approving_review_count: int = 0
    require_code_owner_review: bool = False
    require_last_push_approval: bool = False
    required_reviewers: list[RequiredTeam] = []
    required_review_thread_resolution: bool = False
    required_status_checks: list[RequiredCheck] = []


class Rule(Struct):
    type: str
    ruleset_id: int = 0
    parameters: Parameters | None = None


class Ruleset(Struct):
    name: str
    current_user_can_bypass: str = ""


class Rights(Struct):
    push: bool = False
    admin: bool = False


class Permission(Struct):
    permission: str
    role_name: str | None = None


class Repository(Struct):
    default_branch: str
    archived: bool = False
    permissions: Rights | None = None


class Installation(Struct):
    id: int
    app_slug: str
    permissions: dict[str, str]
