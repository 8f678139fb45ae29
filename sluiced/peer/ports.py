"""What a round needs of its host, besides the remote and the store. The simulator stands in for all of it."""

from collections.abc import Callable, Mapping
from typing import Protocol

from msgspec import Struct
from structlog.typing import FilteringBoundLogger

from sluice_core.model.cards import Card, Finished
from sluice_core.model.records import Records
from sluice_core.model.step_io import Ended, Job, Remembered
from sluiced.forges.protocol import Forge, ForgePace, TokenSource
from sluiced.git.pace import Pace
from sluiced.git.protocol import Remote
from sluiced.records.protocol import Store


class Clock(Protocol):
    def monotonic(self) -> float: ...

    def time(self) -> float: ...

    def sleep(self, seconds: float, /) -> None: ...


class WorkerState(Struct, frozen=True, kw_only=True):
    """One branch's work on this host, at one moment."""

    free_slots: int = 0
    is_needed_elsewhere: bool = False
    running: Mapping[str, Job] = {}
    finished: tuple[Finished, ...] = ()
    callbacks_done: Mapping[str, str] = {}
    not_yet: Mapping[str, str] = {}
    busy_with_callbacks: bool = False


class Log(Struct, frozen=True):
    run: str
    output: bytes
    has_passed: bool = False  # A repair's is kept as a failure's is.
    listed: bytes = b""  # Its list of tests, if its result names one.


class Workers(Protocol):
    """Does one repository's runs and callbacks in the background, and wakes the round as each ends."""

    def state(self, branch: str) -> WorkerState: ...

    def start(self, job: Job) -> None: ...

    def end(self, run: str) -> None:
        """Cancel a run that is going. Its result is dropped, unless it passes before it stops."""

    def report(self, job: Job, ended: Ended) -> None:
        """A run that took no worker has ended. Its result is signed and kept like any other."""

    def forget(self, run: str) -> None:
        """The records have this finished run. Until now it was kept on disk."""

    def set_hungry(self, branch: str, hungry: bool) -> None: ...

    def set_callbacks(self, records: Records, ids: tuple[str, ...]) -> None:
        """Do these callbacks of the records, and forget the branch's others."""

    def take_logs(self) -> list[Log]:
        """The output of the runs that have ended since the last call."""

    def log_so_far(self, run: str) -> bytes:
        """The output of a run that is going."""


class RecordsBackup(Protocol):
    """This peer's copy of each branch's last sound records, by which it can tell that they were lost."""

    def branches(self) -> list[str]: ...

    def recall(self, branch: str) -> Remembered | None: ...

    def keep(self, records: Records, files: Mapping[str, bytes]) -> None: ...


class ForgePort(Struct, frozen=True):
    forge: Forge
    pace: ForgePace
    hears_webhooks: bool = False
    source: TokenSource = TokenSource()


class Ports(Struct, frozen=True, kw_only=True):
    remote: Remote
    store: Store
    workers: Workers
    backup: RecordsBackup
    clock: Clock
    log: FilteringBoundLogger
    pace: Callable[[], Pace]
    describe: Callable[[], Card]  # This host as it is now. Its incarnation and renewal are filled in later.
    jitter: Callable[[], float]  # From 0 to 1.
    forge: Callable[[], ForgePort | None] = lambda: None  # The same one, until the config changes.
