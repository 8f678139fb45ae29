"""The parts of GitHub's GraphQL answers that sluice reads. A field that the token may not see is null."""

from typing import Any, Generic, TypeVar

from msgspec import Struct, field

T = TypeVar("T")


class PageInfo(Struct, rename="camel"):
    has_next_page: bool = False
    end_cursor: str | None = None


class Page(Struct, Generic[T], rename="camel"):
    nodes: list[T | None] | None = None
    page_info: PageInfo = field(default_factory=PageInfo)

    @property
    def found(self) -> list[T | None]:
        return self.nodes or []


class Actor(Struct):
    """A user has a login, a team a slug, and an App neither."""

    login: str = ""
    slug: str = ""
    kind: str = field(default="", name="__typename")


class Allowance(Struct):
    actor: Actor | None = None


class ClassicRule(Struct, rename="camel"):
    required_approving_review_count: int | None = None
    requires_code_owner_reviews: bool = False
    requires_conversation_resolution: bool = False
    require_last_push_approval: bool = False
    requires_deployments: bool = False
    lock_branch: bool = False
    restricts_pushes: bool = False
    push_allowances: Page[Allowance] | None = None
    requires_linear_history: bool = False
    requires_signatures: bool = False
    viewer_can_push: bool = True


class Ref(Struct, rename="camel"):
    branch_protection_rule: ClassicRule | None = None  # Shown only to those who may read the administration.
    ref_update_rule: ClassicRule | None = None  # The part of it that binds the viewer.


class Classic(Struct):
    """A branch's classic protection, and who is looking at it."""

    ref: Ref = field(default_factory=Ref)
    viewer: str = ""


class Request(Struct, rename="camel"):
    as_code_owner: bool = True


class Thread(Struct, rename="camel"):
    is_resolved: bool = False


class Commit(Struct):
    oid: str


class ForcedPush(Struct, rename="camel"):
    before_commit: Commit | None = None
    after_commit: Commit | None = None


class Retargeting(Struct, rename="camel"):
    previous_ref_name: str = ""
    current_ref_name: str = ""
    old_base: str = ""  # These two are of one that GitHub made by itself.
    new_base: str = ""


class State(Struct, rename="camel"):
    head_ref_oid: str | None = None
    base_ref_name: str | None = None
    merge_state_status: str | None = None
    review_decision: str | None = None
    review_requests: Page[Request] | None = None
    review_threads: Page[Thread] | None = None
    timeline_items: Page[ForcedPush] | None = None

    @property
    def forced_pushes(self) -> list[ForcedPush | None]:
        return self.timeline_items.found if self.timeline_items else []


class Retargetings(Struct, rename="camel"):
    timeline_items: Page[Retargeting] | None = None


class Review(Struct, rename="camel"):
    full_database_id: str | int | None = None
    last_edited_at: str | None = None


class Reviews(Struct):
    reviews: Page[Review] | None = None


class Repository(Struct, Generic[T], rename="camel"):
    pull_request: T | None = None
    ref: Ref | None = None


class Data(Struct, Generic[T]):
    repository: Repository[T] | None = None
    viewer: Actor | None = None


class Answer(Struct, Generic[T]):
    data: Data[T] | None = None
    errors: list[dict[str, Any]] = []
