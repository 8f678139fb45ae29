"""The parts of GitLab's replies that sluice reads. Many fields exist only in a paid tier or a later version."""

from datetime import datetime

from msgspec import Struct

from sluiced.forges.pulls import Label


class User(Struct):
    id: int
    username: str


class Member(Struct):
    access_level: int
    state: str = "active"


class Token(Struct):
    scopes: list[str]


class Pipeline(Struct):
    id: int
    status: str
    sha: str = ""
    ref: str = ""
    project_id: int | None = None


class MergeRequest(Struct):
    iid: int
    web_url: str
    title: str
    state: str
    target_branch: str
    source_branch: str
    target_project_id: int
    labels: list[str]
    updated_at: str
    author: User | None = None
    source_project_id: int | None = None
    sha: str | None = None
    description: str | None = None
    draft: bool = False
    merge_commit_sha: str | None = None
    squash_commit_sha: str | None = None
    user_notes_count: int = 0
    blocking_discussions_resolved: bool = True
    detailed_merge_status: str | None = None
    merge_after: datetime | None = None
    head_pipeline: Pipeline | None = None


class Blocker(Struct):
    state: str = ""


class Block(Struct):
    blocking_merge_request: Blocker | None = None  # None if the token may not see it.


class Note(Struct):
    id: int
    body: str
    system: bool
    created_at: datetime
    updated_at: datetime
    author: User | None = None

    @property
    def by(self) -> str:
        return self.author.username if self.author else ""


class LabelEvent(Struct):
    id: int
    action: str
    created_at: datetime
    user: User | None = None
    label: Label | None = None


class StateEvent(Struct):
    id: int
    state: str
    created_at: datetime
    user: User | None = None


class Version(Struct):
    id: int
    created_at: datetime
    head_commit_sha: str | None = None


class Approval(Struct):
    user: User
    approved_at: datetime | None = None


class Approvals(Struct):
    approved_by: list[Approval] = []
    approvals_required: int | None = None


class Rule(Struct):
    """An approval rule, of the project or as it stands on one merge request."""

    name: str
    approvals_required: int
    rule_type: str = "regular"
    report_type: str | None = None
    approved: bool = False
    approved_by: list[User] = []
    eligible_approvers: list[User] | None = None
    contains_hidden_groups: bool = False
    protected_branches: list[Label] = []
    applies_to_all_protected_branches: bool = False


class Reviewer(Struct):
    user: User
    state: str


class Job(Struct):
    """A commit status, a job, or a job that starts another pipeline."""

    id: int
    name: str
    status: str
    allow_failure: bool | None = None
    pipeline_id: int | None = None
    target_url: str | None = None
    web_url: str | None = None
    author: User | None = None
    user: User | None = None
    downstream_pipeline: Pipeline | None = None


class ExternalCheck(Struct):
    id: int
    name: str
    status: str = ""
    protected_branches: list[Label] = []


class Branch(Struct):
    protected: bool
    default: bool
    can_push: bool = False
    developers_can_push: bool = False
    developers_can_merge: bool = False


class Access(Struct):
    """A role, unless it names an account, a group or a key."""

    access_level: int | None = None
    user_id: int | None = None
    group_id: int | None = None
    deploy_key_id: int | None = None


class ProtectedBranch(Struct):
    name: str
    merge_access_levels: list[Access] = []
    push_access_levels: list[Access] = []
    code_owner_approval_required: bool | None = None


class PushRule(Struct):
    reject_unsigned_commits: bool | None = None
    commit_committer_check: bool | None = None
    commit_committer_name_check: bool | None = None
    member_check: bool | None = None
    reject_non_dco_commits: bool | None = None
    author_email_regex: str | None = None
    branch_name_regex: str | None = None
    commit_message_regex: str | None = None
    commit_message_negative_regex: str | None = None


class Project(Struct):
    archived: bool | None = None
    merge_requests_access_level: str | None = None
    merge_trains_enabled: bool | None = None
    approvals_before_merge: int | None = None
    only_allow_merge_if_pipeline_succeeds: bool | None = None
    allow_merge_on_skipped_pipeline: bool | None = None
    only_allow_merge_if_all_status_checks_passed: bool | None = None  # None in a tier that has no such checks.
    prevent_merge_without_jira_issue: bool | None = None
    merge_request_title_regex: str | None = None
    security_policy_pipeline_must_succeed: bool | None = None
