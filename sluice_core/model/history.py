"""Changes to the branch, and the events that the records keep in order to explain themselves."""

from msgspec import Struct

from sluice_core.model.states import EventKind

OUTSIDE_ID_CHARS = 12


class LandedChange(Struct, frozen=True):
    """What a landed submission did to the branch: the change from `before` to `commit`."""

    id: str
    before: str
    commit: str

    @property
    def is_outside(self) -> bool:
        """Whether it is a commit from outside the queue, which goes by the start of its hash."""
        return self.id == self.commit[:OUTSIDE_ID_CHARS]


class BranchChange(Struct, frozen=True, kw_only=True, omit_defaults=True):
    """One step along the branch: a submission that landed, or with no `id`, a commit from outside the queue."""

    commit: str
    before: str
    id: str = ""
    subject: str = ""
    by: str = ""
    at: float = 0.0

    @property
    def work(self) -> LandedChange:
        return LandedChange(self.id or self.commit[:OUTSIDE_ID_CHARS], self.before, self.commit)


class NotedCommit(Struct, frozen=True, array_like=True, omit_defaults=True):
    """The branch has had this commit, or its change. With no `id`, it came from outside the queue."""

    commit: str
    stamp: str  # What its copies have in common with it.
    id: str = ""
    landing: str = ""  # The commit that ended that submission's landing.


class Event(Struct, frozen=True, kw_only=True, omit_defaults=True):
    at: float
    event: EventKind
    by: str = ""
    kind: str = ""  # Of a hold; or a run's verdict, which may also be "cancelled".
    reason: str = ""
    until: float = 0.0  # When a run ended, or a pause is to.
    host: str = ""
    commit: str = ""  # One that was pushed, or that a hold names; or the base of a run that only explains.
    run: str = ""
    check: str = ""
    numbers: tuple[tuple[int, int], ...] = ()  # The first and last `number` of each stretch of a run's members.
    files: int = 0  # Of a run that had only a share.
    flaked: bool = False  # This pass showed a failure to have been a flake.
