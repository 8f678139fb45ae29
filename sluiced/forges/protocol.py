"""What a peer needs of a forge. Any method may raise a `ForgeError`. Every list is read to its end."""

from abc import ABC, abstractmethod
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Literal, NamedTuple, Protocol

from msgspec import Struct

from sluice_core.model.forge import (
    ApiTask,
    CiReport,
    Event,
    Merging,
    OwnStatus,
    Protection,
    PullRequest,
    Readiness,
    Rewrite,
    Status,
)
from sluiced.system.errors import redact

MAX_CLOSED_WATCHED = 50


class TokenSource(NamedTuple):
    """Where the token, or an App's key, comes from."""

    name: str = "the token"  # Such as "the token in $FORGE_TOKEN".
    hint: str = ""  # How to replace it.
    file: Path | None = None


class ForgeConfig(Struct, frozen=True, kw_only=True):
    kind: str
    url: str  # Of the web site, with no slash at the end.
    repository: str  # Such as `team/shop`.
    token: str = ""
    app_id: str = ""
    private_key: str = ""
    webhook_secret: str = ""
    source: TokenSource = TokenSource()

    def __repr__(self) -> str:
        return f"<{self.kind} {self.url}/{self.repository}>"


class ForgePace(NamedTuple):
    """How hard a forge's API is used."""

    write_gap_s: float
    minor_gap_s: float  # Between edits that only show progress.
    wake_gap_s: float  # Between listings that a webhook or a new submission asks for.
    routine_reads: int  # Pull requests that are read at each listing, to see if their gates have opened.
    standby_reads: int  # Pull requests that a peer other than the talker reads at each of its listings.


UNRATIONED = ForgePace(write_gap_s=0.0, minor_gap_s=0.0, wake_gap_s=0.2, routine_reads=10, standby_reads=50)
# Within the strictest limits known, GitHub's: 500 comments, edits and labels an hour, a second apart.
RATIONED = ForgePace(write_gap_s=1.0, minor_gap_s=30.0, wake_gap_s=3.0, routine_reads=4, standby_reads=3)


class ForgeError(Exception):
    """One request went wrong, and may go right another time."""

    def __init__(self, words: str) -> None:
        self.words = redact(words)
        super().__init__(self.words)


class Outage(ForgeError):
    """No request will work for now: the forge is down, does not know the token, or limits its rate."""

    def __init__(self, words: str, retry_after_s: float = 0.0) -> None:
        super().__init__(words)
        self.retry_after_s = retry_after_s


class TokenRefused(Outage):
    """It was revoked, has expired, or is mistyped."""


class Declined(ForgeError):
    """The forge understood the request, and said no."""

    def __init__(self, words: str, status: int) -> None:
        super().__init__(words)
        self.status = status


class Observation(NamedTuple):
    """Something that `doctor` should say of the forge's settings."""

    status: Literal["ok", "warn", "fail"]
    message: str
    hint: str = ""


def takes_only_signed(branch: str) -> Observation:
    hint = "give the peers a signing_key, and the policy a committer whose account has that key"
    return Observation("warn", f"{branch} takes only signed commits", hint)


def unprotected(branch: str) -> Observation:
    hint = "protect it, and let only the token's account push and merge"
    return Observation("warn", f"{branch} has no protection, so any writer can go past the queue", hint)


class PullRequests(Protocol):
    sigil: str  # What comes before a number to make a link to a pull request.

    def forget(self) -> None:
        """Forget the rights and settings that were read, which are asked for once in each round."""

    def open_pull_requests(self) -> list[PullRequest]: ...

    def closed_lately(self) -> list[PullRequest]:
        """The `MAX_CLOSED_WATCHED` that changed last, of those that are merged or closed. It takes one request."""

    def pull_request(self, number: int) -> PullRequest: ...

    def of_repository(self, name: str) -> "PullRequests":
        """Those of another repository on this forge, to be read only."""

    def events(self, number: int) -> list[Event]:
        """Oldest first, without `by_writer`. A merge is a closing."""

    def rewrites(self, pull: PullRequest) -> list[Rewrite]:
        """Every moment at which its branch may have lost commits: its opening, a force-push or a reopening."""

    def is_writer(self, account: str) -> bool | None:
        """None if the token cannot tell."""

    def may_merge(self, account: str, branch: str) -> bool:
        """Whether a writer has the right to merge there. If no person has it, as when only sluice does, all do."""

    def may_review(self, account: str, branch: str) -> bool:
        """Whether the branch's protection heeds a writer's approval."""

    def is_long_lived(self, branch: str) -> bool:
        """Whether it is protected, or the default branch."""

    def protection(self, branch: str) -> Protection:
        """Where the token cannot read a setting, it has the strictest value that can be evaluated."""

    def last_head(self, pull: PullRequest) -> str:
        """Its head; or, once it has ended, the one that it had then. Empty if that is not known."""

    def own_status(self, pull: PullRequest) -> OwnStatus | None:
        """None if it cannot be shown there."""

    def readiness(self, pull: PullRequest, branch: str) -> Readiness:
        """By the rules of `branch`, which for one in a stack is not its base."""

    def merging(self) -> Merging: ...

    def head_ref(self, number: int) -> str:
        """Where git can fetch a pull request's head."""

    def do(self, number: int, task: ApiTask) -> None:
        """Change a pull request. A label is made if the repository lacks it."""

    def labels(self) -> list[str]: ...

    def examine(self, branch: str) -> Iterable[Observation]:
        """The token's rights, and each setting that sluice needs. It changes nothing."""


class Ci(Protocol):
    def report(self, commit: str) -> CiReport: ...

    def log(self, status: Status) -> bytes:
        """The output of a status that has a `job`."""

    def cancel(self, commit: str) -> None:
        """Stop what the forge's own CI still runs on it, if the forge can."""


class Forge(ABC):
    """One repository on a forge, which offers pull requests, a CI or both. Asking for one that it lacks is declined."""

    def __init__(self, pulls: PullRequests | None, ci: Ci | None) -> None:
        self._pulls, self._ci = pulls, ci

    @abstractmethod
    def account(self) -> str:
        """Whose token it is. Empty if the forge will not say."""

    @abstractmethod
    def git_token(self) -> tuple[str, str]:
        """A user name and a password for git over HTTP, good for some minutes at least."""

    def begin_round(self) -> None:
        if self._pulls:
            self._pulls.forget()

    @property
    def pulls(self) -> PullRequests:
        if self._pulls is None:
            raise Declined("this kind of forge has no pull requests", 404)
        return self._pulls

    @property
    def ci(self) -> Ci:
        if self._ci is None:
            raise Declined("this kind of forge has no CI", 404)
        return self._ci


@contextmanager
def unless(*statuses: int) -> Iterator[None]:
    """Go on past a request that the forge declines with one of these."""
    try:
        yield
    except Declined as declined:
        if declined.status not in statuses:
            raise
