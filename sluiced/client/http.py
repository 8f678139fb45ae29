"""The client of a `sluiced --listen`, which reads and changes the queue on the caller's behalf.

Commits never pass through the server. A submission is pushed to the git remote as usual, once the server has said that
this token may make it. Merges are made here, from records that the server gives.
"""

import time
from contextlib import suppress
from functools import cached_property
from typing import TYPE_CHECKING, Any, cast

import msgspec

from sluice_core.model.reports import Report, SubmissionReport, Submitted
from sluiced.client.daemon import DaemonClient
from sluiced.git.clone import Clone
from sluiced.system.errors import BadInput, SluiceError, Unreachable
from sluiced.system.http_client import HttpConnection, choose
from sluiced.system.limits import MAX_HTTP_SILENCE_S, MAX_HTTP_WAIT_S, MAX_READER_POLL_S
from sluiced.system.urls import canonical, route

if TYPE_CHECKING:
    from sluice_core.commands import Command
    from sluice_core.model.envelope import Envelope
    from sluiced.client.direct import DirectClient


class HttpClient(DaemonClient):
    """A `Client`. Each request is safe to repeat, so all of them ride out a restart."""

    def __init__(self, clone: Clone) -> None:
        super().__init__(clone, self._direct_client)
        self.client = HttpConnection.from_environment()
        self._permitted: str | None = None

    @cached_property
    def listing(self) -> Report:
        return self.client.repos()

    @cached_property
    def repo(self) -> Report:
        clone = self._clone
        repo = choose(self.listing["repos"], clone.url, clone.prefix if clone.chosen_prefix else None)
        clone.prefix = repo["ref_prefix"]
        return repo

    @property
    def bound_name(self) -> str | None:
        """The one name that the token may submit under, if it has one."""
        return str(self.listing["name"]) if self.listing["role"] == "submitter" else None

    @property
    def profile(self) -> str:
        """The way to the records themselves."""
        return "refs" if self.repo["profile"] == "refs" else "server"

    def ask(self, question: Report, *, fresh: bool = False) -> Report:
        self._edition = None
        path, params = self._route("ask"), {"fresh": int(fresh)}
        response = self.client.request("POST", path, json=question, params=params, repeatable=True)
        self._edition = response.headers.get("Sluice-Edition")
        return self.client.decode(response)

    def wait(self, timeout_s: float) -> None:
        if self._edition:
            with suppress(Unreachable):
                held_s = min(timeout_s, MAX_HTTP_WAIT_S)
                params = {"edition": self._edition, "timeout": held_s}
                self.client.request("GET", self._route("changes"), params=params, timeout_s=held_s + MAX_HTTP_SILENCE_S)
            return
        time.sleep(min(timeout_s, MAX_READER_POLL_S))

    def do(self, branch: str, command: "Command") -> None:
        self._post("commands", branch=branch, command=msgspec.to_builtins(command))

    def restore(self, branch: str) -> None:
        """Bring lost records back from the server's copy."""
        self._post("commands", branch=branch, command={"type": "restore"})

    def permit(self, submitter: str) -> None:
        """Raises `Denied` unless the token may submit under that name."""
        if submitter != self._permitted:
            self._post("permit", submitter=submitter)
            self._permitted = submitter

    def submit(self, branch: str, head: str, envelope: "Envelope") -> SubmissionReport:
        from sluiced.client import sending

        self.permit(envelope.submitter)
        arrival = sending.prepare(self._clone, branch, head, envelope)
        # Asked first, since the push acknowledges it, whatever then becomes of the server.
        report = cast(SubmissionReport, self.ask(sending.preview_question(self._clone.remote_name, branch, arrival)))
        self._deliver(branch, arrival)
        with suppress(Unreachable):
            self._post("wake")
            if canonical(self.repo["url"]) != canonical(self._clone.url):
                self._require_seen(envelope.id)
        return report

    def retry(self, id: str) -> Submitted:
        try:
            return cast(Submitted, self._post("retry", id=id, remote=self._clone.remote_name))
        except SluiceError as error:
            if error.code != "head_gone":
                raise
        report = self.direct.retry(id)  # The server has allowed it, and this clone may still have the head.
        with suppress(Unreachable):
            self._post("wake")
        return report

    def read_log(self, host: str, run: str) -> bytes | None:
        response = self.client.request("GET", self._route("logs", host, run), accept=(404,))
        return response.content if response.is_success else None

    def forget(self, host: str) -> None:
        self.client.request("DELETE", self._route("hosts", host))

    def interrupt(self) -> None:
        self.client.interrupt()
        super().interrupt()

    def _direct_client(self) -> "DirectClient":
        from sluiced.client.direct import DirectClient

        return DirectClient(self._clone, self.profile)

    def _require_seen(self, id: str) -> None:
        """A fork or a mirror may look like the server's remote, and what is pushed there would wait for ever."""
        try:
            self.ask({"about": "submission", "id": id})
        except BadInput:
            message = f"{id} was pushed to {self._clone.url}, but the server reads {self.repo['url']} and cannot see it"
            raise BadInput("other_remote", message, "submit to the server's remote, with --remote") from None

    def _route(self, *parts: str) -> str:
        return route(self.repo["name"], *parts)

    def _post(self, name: str, /, **body: Any) -> Report:
        return self.client.json("POST", self._route(name), json=body, repeatable=True)
