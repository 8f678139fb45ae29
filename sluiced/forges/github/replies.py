"""The parts of GitHub's replies that sluice reads."""

from typing import Any, Literal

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
    body: str | None = None
    user: User | None = None
    merged_at: str | None = None
    draft: bool = False


class TimelineEntry(Struct):
    event: str = ""
    id: int | None = None
    actor: User | None = None
    label: Label | None = None
    body: str | None = None
    created_at: str | None = None
    updated_at: str | None = None


class Review(Struct):
    state: str
    commit_id: str | None = None
    user: User | None = None


class Status(Struct):
    id: int
    context: str
    state: str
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


class RequiredCheck(Struct):
    context: str
    app_id: int | None = None  # In a branch's protection.
    integration_id: int | None = None  # The same, in a ruleset.


class RequiredChecks(Struct):
    enforcement_level: str = ""
    contexts: list[str] = []
    checks: list[RequiredCheck] = []


class BranchProtection(Struct):
    required_status_checks: RequiredChecks | None = None


class Branch(Struct):
    protected: bool
    protection: BranchProtection | None = None


class Parameters(Struct):
    required_approving_review_count: int = 0
    require_code_owner_review: bool = False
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


class Repository(Struct):
    default_branch: str
    permissions: Rights | None = None


class Installation(Struct):
    id: int
    app_slug: str
    permissions: dict[str, str]


class ReviewRule(Struct, rename="camel"):
    required_approving_review_count: int | None = None
    requires_code_owner_reviews: bool = False
    requires_conversation_resolution: bool = False


class Ref(Struct, rename="camel"):
    branch_protection_rule: ReviewRule | None = None
    ref_update_rule: ReviewRule | None = None


class PageInfo(Struct, rename="camel"):
    has_next_page: bool
    end_cursor: str | None = None


class Nodes(Struct, rename="camel"):
    nodes: list[dict[str, bool] | None]
    page_info: PageInfo | None = None


class ReviewState(Struct, rename="camel"):
    review_requests: Nodes
    review_threads: Nodes
    review_decision: str | None = None


class Reviewing(Struct, rename="camel"):
    pull_request: ReviewState
    ref: Ref | None = None


class Data(Struct):
    repository: Reviewing | None = None
    viewer: User | None = None


class Answer(Struct):
    data: Data | None = None
    errors: list[dict[str, Any]] = []
