"""The client that reads from this host's daemon.

The socket only reads and wakes. Writes go to the remote with the user's own credentials, and so does every
reading that the daemon does not answer promptly.
"""

from collections.abc import Callable
from contextlib import suppress
from functools import cached_property
from typing import TYPE_CHECKING, cast

from sluice_core.model.reports import Report, SubmissionReport, Submitted
from sluiced.client import this_host
from sluiced.client.daemon import DaemonClient
from sluiced.git.clone import Clone
from sluiced.system.errors import SluiceError

if TYPE_CHECKING:
    from sluice_core.commands import Command
    from sluice_core.model.envelope import Envelope
    from sluiced.client.direct import DirectClient

MAX_SOCKET_WAIT_S = 30
MAX_SOCKET_LAG_S = 5

# The remote would give the same errors. Any other may be the daemon's own, with its credentials or its disk.
_ASKERS_FAULTS = ("unknown_id", "ambiguous_id", "forgotten_id", "unknown_branch")


class SocketClient(DaemonClient):
    """A `Client`. Once the daemon fails to answer, it is not asked again."""

    def __init__(self, clone: Clone, profile: str, direct: Callable[[], "DirectClient"]) -> None:
        super().__init__(clone, direct)
        self._wanted = (clone.url, clone.prefix, profile)

    @cached_property
    def _found(self) -> this_host.Served | None:
        return this_host.find(*self._wanted)

    @cached_property
    def _served(self) -> this_host.Served | None:
        return self._found

    @property
    def cut_off(self) -> this_host.CutOff | None:
        """As it was when the daemon was first asked."""
        return self._found.cut_off if self._found else None

    def ask(self, question: Report, *, fresh: bool = False) -> Report:
        if self._served:
            try:
                asked = self._served.call("POST", "ask", MAX_SOCKET_LAG_S, question, fresh=fresh, lag=MAX_SOCKET_LAG_S)
                self._edition = asked.edition
                return asked.report
            except SluiceError as error:
                if error.code in _ASKERS_FAULTS:
                    raise
                self._served = None
        return self.direct.ask(question, fresh=fresh)

    def wait(self, timeout_s: float) -> None:
        if self._served:
            with suppress(SluiceError):
                held_s = min(timeout_s, MAX_SOCKET_WAIT_S)
                self._served.call("GET", "changes", held_s, edition=self._edition or 0, timeout=held_s)
                return
            self._served = None
        self.direct.wait(timeout_s)

    def do(self, branch: str, command: "Command") -> None:
        self.direct.do(branch, command)
        self._wake()

    def submit(self, branch: str, head: str, envelope: "Envelope") -> SubmissionReport:
        from sluiced.client import sending

        try:
            if not self._served:
                return self.direct.submit(branch, head, envelope)
            arrival = sending.prepare(self._clone, branch, head, envelope)
            self._deliver(branch, arrival)
            # Asked before the daemon is woken, after which an answer would wait for its next round.
            return cast(SubmissionReport, self.ask(sending.preview_question(self._clone.remote_name, branch, arrival)))
        finally:
            self._wake()

    def retry(self, id: str) -> Submitted:
        report = self.direct.retry(id)
        self._wake()
        return report

    def read_log(self, host: str, run: str) -> bytes | None:
        return self.direct.read_log(host, run)

    def forget(self, host: str) -> None:
        self.direct.forget(host)
        self._wake()

    def _wake(self) -> None:
        """Heard before this returns, if the daemon answers, so that the next reading shows the write."""
        if self._served:
            with suppress(SluiceError):
                self._served.call("POST", "wake")
                return
            self._served = None
        this_host.wake_daemon(self._clone.url)
