"""The parts of Gitea's replies that sluice reads."""

from typing import Literal

from msgspec import Struct


class User(Struct):
    login: str


class Label(Struct):
    id: int
    name: str


class Side(Struct):
    label: str  # The branch's name. It is empty for a pull request that was made by a push to `refs/for/`.
    sha: str
    repo_id: int


class Pull(Struct):
    number: int
    html_url: str
    title: str
    body: str
    user: User
    state: Literal["open", "closed"]
    merged: bool
    base: Side
    head: Side
    updated_at: str
    comments: int
    labels: list[Label] | None = None
    draft: bool = False


class Team(Struct):
    id: int
    name: str
    permission: str = ""
    units_map: dict[str, str] | None = None


class TimelineEntry(Struct):
    id: int
    type: str
    body: str
    created_at: str
    updated_at: str
    user: User | None = None
    label: Label | None = None
    assignee: User | None = None
    removed_assignee: bool = False


class Review(Struct):
    id: int
    state: str
    commit_id: str
    official: bool
    dismissed: bool
    user: User | None = None
    team: Team | None = None


class Status(Struct):
    id: int
    context: str
    status: str
    description: str = ""
    target_url: str = ""
    creator: User | None = None


class Branch(Struct):
    protected: bool
    required_approvals: int
    enable_status_check: bool
    user_can_push: bool
    user_can_merge: bool
    status_check_contexts: list[str] | None = None
    effective_branch_protection_name: str = ""


class Rule(Struct):
    block_on_official_review_requests: bool
    require_signed_commits: bool


class Rights(Struct):
    admin: bool = False
    push: bool = False


class Repository(Struct):
    default_branch: str
    permissions: Rights
    allow_manual_merge: bool = False
    autodetect_manual_merge: bool = False


class Task(Struct):
    name: str
    head_sha: str
    run_number: int


class Run(Struct):
    id: int


class Job(Struct):
    id: int
    html_url: str
