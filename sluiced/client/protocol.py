"""What a command needs in order to read and change a queue. It must stay quick to import.

Questions and answers are plain JSON, so that a client can be a socket or a server. `sluice_core.report.queries` lists
the questions. Any of them may give `remote`, the asker's name for the remote.
"""

from typing import TYPE_CHECKING, Protocol

from sluice_core.model.reports import Report, SubmissionReport, Submitted

if TYPE_CHECKING:
    from sluice_core.commands import Command
    from sluice_core.model.envelope import Envelope


class Client(Protocol):
    """Any method may raise a `SluiceError`."""

    def ask(self, question: Report, *, fresh: bool = False) -> Report:
        """Answer from what the client knows, which `wait` renews. If `fresh`, read the remote first."""

    def wait(self, timeout_s: float) -> None:
        """Return when an answer may have changed, and at the latest after `timeout_s`."""

    def do(self, branch: str, command: "Command") -> None:
        """Put a command through `apply`, and return once its effect is in the records."""

    def submit(self, branch: str, head: str, envelope: "Envelope") -> SubmissionReport:
        """Return the submission once the remote holds it."""

    def retry(self, id: str) -> Submitted:
        """Return a new submission of that one's head, once the remote holds it."""

    def read_log(self, host: str, run: str) -> bytes | None: ...

    def forget(self, host: str) -> None:
        """Remove a host's card and logs."""

    def interrupt(self) -> None:
        """From any thread: make the call in flight raise `Unreachable`."""
