"""What a peer has read on the forge, and what it is to do there. Every forge is described in these terms."""

from collections.abc import Mapping
from typing import Literal

from msgspec import Struct

StatusState = Literal["passed", "failed", "waiting", "pending", "skipped", "cancelled"]  # Waiting: for a runner.
# How a pull request comes to show as merged: by a call; once its head is on the branch; or not at all.
Merging = Literal["call", "detected", "never"]
OWN_STATUS = "sluice"


class PullRequest(Struct, frozen=True, kw_only=True):
    number: int
    url: str
    repository: str = ""  # That which it is made to, such as `team/shop`.
    title: str
    body: str = ""
    author: str
    state: Literal["open", "closed", "merged"] = "open"
    draft: bool = False
    base: str
    branch: str  # Empty if its head is on no branch of the repository itself, as with a fork.
    head: str
    merge_commit: str = ""  # Of one that is merged, if the forge says.
    labels: tuple[str, ...] = ()
    changed: str = ""  # It differs after each new comment.

    def has(self, label: str) -> bool:
        return label.casefold() in map(str.casefold, self.labels)


class Event(Struct, frozen=True, kw_only=True):
    """Something that happened on a pull request. Among events of one kind, ids rise."""

    id: int
    kind: Literal["labelled", "unlabelled", "comment", "review", "pushed", "closed", "retargeted"]
    actor: str = ""
    by_writer: bool = False
    is_in_doubt: bool = False  # The token cannot tell whether its actor may write.
    text: str = ""  # A comment's or a review's text, or the label's name.
    edited: bool = False
    bases: tuple[str, ...] = ()  # Of a retargeting: the old base and the new, as far as the forge tells.


class Heard(Struct, frozen=True, omit_defaults=True):
    """How far a pull request's commands have been read: the id of the newest of each kind of event."""

    comment: int = 0
    review: int | None = 0  # None if reviews were not being read, so that none which is there now is new.
    cancels: tuple[int, ...] = ()  # Each that was heard to cancel, since an edit can make any older text do so.

    def lacks(self, command: Event) -> bool:
        newest = self.review if command.kind == "review" else self.comment
        return newest is not None and command.id > newest


class Review(Struct, frozen=True, kw_only=True):
    """A reviewer's latest verdict, unless it was dismissed."""

    author: str
    approves: bool
    commit: str  # The head that the reviewer was really shown. Empty if that cannot be told.
    by_writer: bool
    counts: bool  # Whether the branch's protection heeds this reviewer, and still heeds this review.
    retargetings: int = 0  # How many of the pull request's retargetings are known to have come before it.
    at: float = 0.0  # When it was given, or 0 if that cannot be told. It is compared only with the time of a `Rewrite`.


class Rewrite(Struct, frozen=True):
    """A moment at which a pull request's branch may have lost commits. Before it was opened, nothing is known."""

    at: float  # By the forge's own clock, or by any other count of the forge's that only rises.
    replaced: str = ""  # The head that it had until then. Empty unless this tells all that it may have lost.


class Reviewers(Struct, frozen=True):
    """The forge wants `count` approvals from a group, such as code owners. `accounts` are members of it."""

    name: str
    count: int = 1
    accounts: tuple[str, ...] = ()


class Status(Struct, frozen=True, kw_only=True):
    """One report of a commit status, a check run or a job."""

    name: str
    state: StatusState
    id: int = 0
    reporter: str = ""
    url: str = ""
    series: str = ""  # Reports of one name in different series, such as two workflows, do not replace each other.
    job: str = ""  # By which the forge gives its log, if it does.


class OwnStatus(Struct, frozen=True):
    """What the status named `sluice` says of a pull request's head."""

    state: Literal["absent", "pending", "passed", "failed"]
    description: str = ""  # With `url`, empty where the forge keeps only the state.
    url: str = ""


class CiReport(Struct, frozen=True):
    """What has been reported on one commit."""

    statuses: tuple[Status, ...]
    is_busy: bool = False  # The forge's own CI has a workflow or a pipeline on it that is not over.
    done: str = ""  # The reporter that the forge's own CI is, if it is known to have made all its jobs.


class Protection(Struct, frozen=True, kw_only=True):
    """The forge's rules for a branch."""

    approvals: int = 0
    statuses: tuple[str, ...] = ()  # Names or globs.
    wants_owners: bool = False  # A code owner's approval, so an undo needs at least one.
    restricts_merging: bool = False  # Some writers may not merge.
    opaque_rules: tuple[str, ...] = ()  # The names of those that exist, and that sluice cannot evaluate.


class Allowed(Struct, frozen=True, tag="allowed"):
    """The forge says that all its rules are met."""


class Blocked(Struct, frozen=True, tag="blocked"):
    """The forge says that a rule is not met, or says something that sluice has never seen."""

    what: str  # In words that follow "waits for".
    is_vague: bool = False  # It does not say which rule.


class Undecided(Struct, frozen=True, tag="undecided"):
    """The forge does not know yet, or its word is about another head."""


# None if it gives none for this branch, or if being behind, a conflict or sluice's own status may have masked it.
ForgeVerdict = Allowed | Blocked | Undecided | None


class Readiness(Struct, frozen=True, kw_only=True):
    """All that the gates are judged by."""

    verdict: ForgeVerdict = None
    protection: Protection = Protection()
    reviews: tuple[Review, ...] = ()
    reviewers: tuple[Reviewers, ...] = ()
    statuses: tuple[Status, ...] = ()
    obstacles: tuple[str, ...] = ()  # Whatever else the forge waits for, in words that follow "waits for".


class Reference(Struct, frozen=True, array_like=True):
    """A pull request, as another one names it."""

    repository: str  # In lower case. Empty for this one.
    number: int

    def __str__(self) -> str:
        return f"{self.repository}#{self.number}"


class Dependency(Struct, frozen=True):
    """Where a pull request stands that another one depends on, and what it depends on in turn."""

    state: Literal["open", "closed", "merged", "unreadable"]
    needs: tuple[Reference, ...] = ()
    status: OwnStatus | None = None  # Once it is no longer open, if the forge can show it.
    base: str = ""  # Once it is no longer open.
    comments: tuple[Event, ...] = ()  # Those that look like sluice's own, where the status does not tell enough.


class Seen(Struct, frozen=True, kw_only=True):
    """One reading of a pull request. Its events were read after its head."""

    pull: PullRequest
    events: tuple[Event, ...] = ()  # Oldest first.
    readiness: Readiness | None = None  # Read only if it may be queued.
    dependencies: Mapping[Reference, Dependency] = {}  # Likewise. Those of its dependencies are here too.
    # If it has an approval: those of each branch that is or was its base. One whose past is not known is left out.
    rewrites: Mapping[str, tuple[Rewrite, ...]] = {}
    status: OwnStatus | None = None  # None if it was not read, or the forge cannot show it.
    last_head: str = ""  # Which that status is of. Once it has ended, the head that it had then.
    # Of the writers who have asked for anything or approved: who may merge, and whose approval the protection heeds.
    mergers: frozenset[str] = frozenset()
    reviewers: frozenset[str] = frozenset()
    between_queues: frozenset[int] = frozenset()  # The retargetings from one branch that work lands on to another.
    merging: Merging = "never"
    may_change_branch: bool = False  # Its branch is in the repository, short-lived, and no other's head.
    given_up: "frozenset[type[Task]]" = frozenset()  # The kinds of task that the forge keeps refusing.
    is_for_landing: bool = False  # It was read because its submission is about to land.
    is_deleted: bool = False
    read_in: int = 0  # The version of the records that was read before it.


class ForgeView(Struct, frozen=True, kw_only=True):
    """What this peer knows of the pull requests of one branch."""

    prefix: str
    sigil: str = "#"  # What makes a number a link to a pull request.
    listed: Mapping[int, PullRequest] | None = None  # The open ones. None if they have not been listed.
    listed_in: int = 0  # The version of the records that was read before that.
    # For each listed one, those under it, nearest first. None if one of them was closed without landing.
    under: Mapping[int, tuple[int, ...] | None] = {}
    unserved: Mapping[int, str] = {}  # Labelled ones that no queue takes, each with the branch that it is for.
    seen: Mapping[int, Seen] = {}
    at_hand: frozenset[str] = frozenset()  # Those of the heads, past and present, that this peer has.
    reviews_needed: int | None = None  # By the branch's protection, if that was asked for and has been read.
    unread: Mapping[int, str] = {}  # Why some could not be read.


class AddLabel(Struct, frozen=True):
    label: str


class RemoveLabel(Struct, frozen=True):
    label: str


class Comment(Struct, frozen=True):
    text: str
    replaces: int | None = None
    is_minor: bool = False  # Only its place in the queue has changed, so this may be put off.


class DeleteComment(Struct, frozen=True):
    id: int


class Retarget(Struct, frozen=True):
    base: str
    number: int | None = None  # Of a pull request that is stacked on this one, if it is for that.


class MoveBranch(Struct, frozen=True):
    """A push that is leased on `old`. With no `new`, it deletes the branch."""

    branch: str
    old: str
    new: str | None


class SetStatus(Struct, frozen=True):
    head: str
    status: OwnStatus


class MarkMerged(Struct, frozen=True):
    head: str  # Nothing is done unless the pull request still has this head.
    commit: str


class Close(Struct, frozen=True):
    head: str  # Likewise.


class Reopen(Struct, frozen=True):
    pass


class FetchHead(Struct, frozen=True):
    head: str


ApiTask = AddLabel | RemoveLabel | Comment | DeleteComment | Retarget | SetStatus | MarkMerged | Close | Reopen
Task = ApiTask | MoveBranch | FetchHead


class Interest(Struct, frozen=True, kw_only=True):
    """Why a pull request matters to the queue. It is read again whenever this changes."""

    standing: str  # A digest of what the pull request should show.
    progress: str = ""  # Its place in the queue, which may be shown late.
    gates: bool | None = None  # Whether to read its reviews and statuses. None: only if someone has asked to queue it.
    # The forge does not say when a status or a review comes, so these are read again from time to time, or at once.
    watch: Literal["", "slowly", "closely"] = ""


class ForgeWork(Struct, frozen=True, kw_only=True):
    """What a step asks of its peer. Tasks are done only by the talker: for any other they show what is undone."""

    label: str
    is_talker: bool = False
    has_talker: bool = False
    interests: Mapping[int, Interest] = {}
    tasks: Mapping[int, tuple[Task, ...]] = {}  # For each pull request that was seen and is not as it should be.
    about_to_land: tuple[int, ...] = ()  # To be read once more, before the landing is decided.
    relist: bool = False
    asks_reviews_needed: bool = False
