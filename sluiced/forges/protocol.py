"""What a peer needs of a forge. Any method may raise a `ForgeError`. Every list is read to its end."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Literal, NamedTuple, Protocol

from sluice_core.model.forge import CiReport, Event, Merging, Protection, PullRequest, Readiness, Status
from sluiced.system.errors import redact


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


class Forge(Protocol):
    def account(self) -> str:
        """Whose token it is. Empty if the forge will not say."""

    def git_token(self) -> tuple[str, str]:
        """A user name and a password for git over HTTP, good for some minutes at least."""

    def forget(self) -> None:
        """A new round begins. Rights and settings are asked for once in each."""

    def open_pull_requests(self) -> list[PullRequest]: ...

    def pull_request(self, number: int) -> PullRequest: ...

    def events(self, number: int) -> list[Event]:
        """Oldest first, without `by_writer`."""

    def is_writer(self, account: str) -> bool: ...

    def protection(self, branch: str) -> Protection: ...

    def readiness(self, pull: PullRequest, branch: str) -> Readiness:
        """By the rules of `branch`, which for one in a stack is not its base."""

    def ci_report(self, commit: str) -> CiReport: ...

    def job_log(self, status: Status) -> bytes:
        """For a status that has a `job`."""

    def cancel_ci(self, commit: str) -> None:
        """Stop what the forge's own CI still runs on it, if the forge can."""

    def merging(self) -> Merging: ...

    def head_ref(self, number: int) -> str:
        """Where git can fetch a pull request's head."""

    def add_label(self, number: int, label: str) -> None:
        """The label is made if the repository lacks it."""

    def remove_label(self, number: int, label: str) -> None: ...

    def comment(self, number: int, text: str, replaces: int | None) -> None: ...

    def delete_comment(self, number: int, id: int) -> None: ...

    def retarget(self, number: int, base: str) -> None: ...

    def set_open(self, number: int, is_open: bool) -> None: ...

    def mark_merged(self, number: int, commit: str) -> None:
        """Only where `merging` is "call"."""

    def labels(self) -> list[str]: ...

    def examine(self, branch: str) -> list[Observation]:
        """The token's rights, and each setting that sluice needs. It changes nothing."""


@contextmanager
def unless(*statuses: int) -> Iterator[None]:
    """Go on past a request that the forge declines with one of these."""
    try:
        yield
    except Declined as declined:
        if declined.status not in statuses:
            raise
