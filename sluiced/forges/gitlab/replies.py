"""The parts of GitLab's replies that sluice reads."""

from datetime import datetime

from msgspec import Struct

from sluiced.forges.pulls import Label


class User(Struct):
    id: int
    username: str


class Pipeline(Struct):
    id: int
    sha: str
    ref: str
    status: str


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
    user_notes_count: int = 0
    blocking_discussions_resolved: bool = True
    detailed_merge_status: str = ""
    head_pipeline: Pipeline | None = None


class Note(Struct):
    id: int
    body: str
    author: User
    system: bool
    created_at: datetime
    updated_at: datetime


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


class Version(Struct):
    id: int
    created_at: datetime
    head_commit_sha: str | None = None


class Approval(Struct):
    user: User


class Approvals(Struct):
    approved_by: list[Approval]
    approvals_required: int = 0


class Rule(Struct):
    name: str
    approvals_required: int
    approved_by: list[User]


class Reviewer(Struct):
    user: User
    state: str


class Status(Struct):
    id: int
    name: str
    status: str
    target_url: str | None = None
    author: User | None = None


class Branch(Struct):
    protected: bool
    default: bool
    can_push: bool = False


class Project(Struct):
    only_allow_merge_if_pipeline_succeeds: bool | None = None
    allow_merge_on_skipped_pipeline: bool | None = None
