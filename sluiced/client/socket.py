"""The client that reads from this host's daemon, over the Unix socket in its state directory.

The socket only reads and wakes. Writes go to the remote with the user's own credentials, and so does every
reading that the daemon does not answer promptly. A call is one line of JSON each way; while the daemon works
on it, it sends blank lines, so that a slow remote can be told from a frozen daemon.
"""

import json
import os
import socket
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import TYPE_CHECKING, cast

from sluice_core.model.reports import Report, SubmissionReport, Submitted
from sluiced.client.delegate import DelegatingClient
from sluiced.client.local import LocalClient
from sluiced.git.clone import Clone
from sluiced.system import environment
from sluiced.system.errors import error_from
from sluiced.system.limits import MAX_SOCKET_SILENCE_S

if TYPE_CHECKING:
    from sluice_core.commands import Command
    from sluice_core.model.envelope import Envelope
    from sluiced.client.direct import DirectClient

SOCKET_NAME = "sluiced.sock"


@contextmanager
def socket_address(state_dir: Path) -> Iterator[str]:
    """A socket's path may have about a hundred bytes, so a long one goes by way of an open directory."""
    path = str(state_dir / SOCKET_NAME)
    if len(os.fsencode(path)) < 100:
        yield path
        return
    handle = os.open(state_dir, os.O_RDONLY)
    try:
        yield f"/proc/self/fd/{handle}/{SOCKET_NAME}"
    finally:
        os.close(handle)


def call(request: Report, *, listen: bool = True) -> Report | None:
    """The answer of the first daemon that has one. An error that it reports is raised."""
    for state_dir in environment.known_state_dirs():
        with suppress(OSError, ValueError), socket.socket(socket.AF_UNIX) as line:
            line.settimeout(MAX_SOCKET_SILENCE_S if listen else 0)
            with socket_address(state_dir) as address:
                line.connect(address)
            line.sendall(json.dumps(request).encode() + b"\n")
            reply: Report = json.loads(line.makefile("rb").read()) if listen else {}
            if "error" in reply:
                raise error_from(reply["error"])
            if "answer" in reply:
                return reply
    return None


def wake_daemon(url: str) -> None:
    """Tell this host's daemon, if there is one, that the repository has changed. It never waits."""
    call({"op": "wake", "url": url}, listen=False)


class SocketClient(DelegatingClient, LocalClient):
    """A `Client`. Once the daemon fails to answer, it is not asked again."""

    def __init__(self, clone: Clone, profile: str, direct: Callable[[], "DirectClient"]) -> None:
        super().__init__(clone, direct)
        self._repository: Report | None = {"url": clone.url, "prefix": clone.prefix, "profile": profile}
        self._edition = 0

    def ask(self, question: Report, *, fresh: bool = False) -> Report:
        reply = self._call("ask", question=question, fresh=fresh)
        return self.direct.ask(question, fresh=fresh) if reply is None else reply

    def wait(self, timeout_s: float) -> None:
        if self._call("wait", edition=self._edition, timeout_s=timeout_s) is None:
            self.direct.wait(timeout_s)

    def do(self, branch: str, command: "Command") -> None:
        self.direct.do(branch, command)
        self._wake()

    def submit(self, branch: str, head: str, envelope: "Envelope") -> SubmissionReport:
        from sluiced.client import sending

        if self._repository is None:
            report = self.direct.submit(branch, head, envelope)
            self._wake()
            return report
        arrival = sending.prepare(self._clone, branch, head, envelope)
        self._deliver(branch, arrival)
        question = sending.preview_question(self._clone.remote_name, branch, arrival)
        return cast(SubmissionReport, self._call("ask", question=question, wake=True) or self.direct.ask(question))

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
        if self._call("wake") is None:
            wake_daemon(self._clone.url)

    def _call(self, op: str, **details: object) -> Report | None:
        reply = call({"op": op, **self._repository, **details}) if self._repository else None
        if reply is None:
            self._repository = None
            return None
        if op == "ask":
            self._edition = reply["edition"]
        answer: Report = reply["answer"]
        return answer
