"""The parts of Gitea's replies that sluice reads."""

from typing import Literal

from msgspec import Struct


class User(Struct):
    login: str
    id: int = 0


class Label(Struct):
    id: int
    name: str


class RepositoryName(Struct):
    full_name: str = ""


class Side(Struct):
    label: str  # The branch's name. It is empty for a pull request that was made by a push to `refs/for/`.
    sha: str
    repo_id: int
    repo: RepositoryName | None = None


class Pull(Struct):
    number: int
    html_url: str
    title: str
    user: User
    state: Literal["open", "closed"]
    merged: bool
    base: Side
    head: Side
    updated_at: str
    comments: int = 0
    body: str | None = None
    labels: list[Label] | None = None
    draft: bool | None = None
    merge_commit_sha: str | None = None


class Issue(Struct):
    id: int = 0
    number: int = 0
    state: str = ""
    repository: RepositoryName | None = None


class Team(Struct):
    id: int
    name: str
    permission: str = ""
    units_map: dict[str, str] | None = None


class Target(Struct):
    sha: str


class Ref(Struct):
    ref: str
    object: Target


class Push(Struct):
    """The body of a push's entry in the timeline."""

    is_force_push: bool = True
    commit_ids: list[str] | None = None  # The new head is the last.


class TimelineEntry(Struct):
    id: int
    type: str
    created_at: str
    updated_at: str
    body: str = ""
    user: User | None = None
    label: Label | None = None
    assignee: User | None = None
    removed_assignee: bool = False
    old_ref: str = ""
    new_ref: str = ""
    review_id: int = 0
    dependent_issue: Issue | None = None


class Review(Struct):
    id: int
    state: str
    official: bool
    dismissed: bool
    commit_id: str = ""
    stale: bool = False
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
    block_on_official_review_requests: bool = True
    dismiss_stale_approvals: bool = False
    ignore_stale_approvals: bool = False
    require_signed_commits: bool = False
    protected_file_patterns: str = ""
    enable_merge_whitelist: bool = False
    merge_whitelist_usernames: list[str] | None = None
    merge_whitelist_teams: list[str] | None = None
    enable_approvals_whitelist: bool = False
    approvals_whitelist_username: list[str] | None = None
    approvals_whitelist_teams: list[str] | None = None


class Rights(Struct):
    admin: bool = False
    push: bool = False


class Repository(Struct):
    default_branch: str
    permissions: Rights
    archived: bool = False
    mirror: bool = False
    has_pull_requests: bool = True
    allow_manual_merge: bool | None = None  # Forgejo does not say.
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
