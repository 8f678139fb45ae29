"""The `server` profile: another host's `files`, over HTTP.

The profile ref is read from the git remote and never from the server, so a server that does not have the records
which it names is refused. A write is sent once: if no answer comes, it is `Unknown`.
"""

import threading
from collections.abc import Callable, Mapping
from contextlib import suppress
from functools import partial
from typing import TypeVar

import httpx2
import msgspec

from sluice_core.model.cards import Card
from sluiced.git.protocol import Lost, Refused, Unknown, Won, Written
from sluiced.git.remote import GitRemote
from sluiced.records.file_backend import Survey
from sluiced.records.file_store import BackendStore
from sluiced.records.prefixes import require_prefix
from sluiced.records.profile import Profile, ProfileRef, elsewhere
from sluiced.records.protocol import Change, Stored, flat
from sluiced.records.versioned_dir import Files
from sluiced.records.wire import MARKER_HEADER, Edit, Holdings, Version
from sluiced.system.errors import Denied, SluiceError, Unreachable
from sluiced.system.http_client import HttpConnection
from sluiced.system.limits import (
    MAX_HTTP_SILENCE_S,
    MAX_HTTP_WAIT_S,
    MAX_LOG_BYTES,
    MAX_READER_POLL_S,
    MAX_SERVER_OUTAGE_S,
)
from sluiced.system.urls import route

T = TypeVar("T")


class ServerBackend:
    """For any thread."""

    def __init__(self, client: HttpConnection, url: str, prefix: str) -> None:
        self.client, self._url, self._prefix = client, url, prefix
        self.profile = Profile("files")  # What the server said of its records at the last survey.
        self._repo: str | None = None

    @classmethod
    def from_environment(cls, remote: GitRemote, *, patient: bool) -> "ServerBackend":
        """A daemon needs no patience here, since its rounds try again."""
        client = HttpConnection.from_environment(patience_s=MAX_SERVER_OUTAGE_S if patient else 0)
        return cls(client, remote.url, remote.prefix)

    def survey(self) -> Survey:
        try:
            holdings = self._decode(self._get("records"), Holdings)
        except SluiceError:
            self._repo = None  # It may come back with the repository under another name.
            raise
        self.profile = holdings.profile
        return holdings

    def read(self, name: str) -> Stored | None:
        if (response := self._get("records", name, accept=(404,))).status_code == 404:
            return None
        version = self._decode(response, Version)
        return Stored(_version_of(response), Files(version.files, version.archive, partial(self._load, name)))

    def write(self, name: str, version: str | None, files: Mapping[str, bytes | None]) -> Written:
        return self._send("PUT", ("records", name), _leased(version), msgspec.json.encode(Edit(dict(files))))

    def write_card(self, card: Card, version: str | None) -> Written:
        return self._send("PUT", ("cards", flat(card.host)), _leased(version), msgspec.json.encode(card))

    def remove_card(self, host: str, version: str | None) -> Written:
        return self._send("DELETE", ("cards", flat(host)), _leased(version), b"")

    def write_log(self, host: str, run: str, log: bytes) -> Written:
        return self._send("PUT", ("logs", flat(host), flat(run)), {"Content-Type": "text/plain"}, log[-MAX_LOG_BYTES:])

    def read_log(self, host: str, run: str) -> bytes | None:
        response = self._get("logs", flat(host), flat(run), accept=(404,))
        return None if response.status_code == 404 else response.content

    def logged_runs(self, host: str) -> list[str]:
        return self._decode(self._get("logs", flat(host)), list[str])

    def wake(self) -> None:
        """Have the server read the remote now. It may well refuse, if the records have just left it."""
        with suppress(SluiceError):
            self.client.request("GET", self._route("status"), params={"fresh": 1}, accept=(502, 503))

    def watch(self, changed: Callable[[], None], stopped: threading.Event) -> None:
        """Call `changed` at each change on the server, and when it is back after an outage."""
        edition = None
        while not stopped.is_set():
            try:
                params = {"edition": edition or 0, "timeout": MAX_HTTP_WAIT_S}
                timeout_s = MAX_HTTP_WAIT_S + MAX_HTTP_SILENCE_S
                seen = self.client.json("GET", self._route("changes"), params=params, timeout_s=timeout_s)
            except SluiceError:  # The rounds meet the same trouble, and report it.
                seen = {}
            if not seen.get("edition"):
                stopped.wait(MAX_READER_POLL_S)
            elif seen["edition"] != edition and not stopped.is_set():
                changed()
            edition = seen.get("edition")

    def _route(self, *parts: str) -> str:
        repo = self._repo = self._repo or self.client.find(self._url, self._prefix)["name"]
        return route(repo, *parts)

    def _get(self, *parts: str, accept: tuple[int, ...] = ()) -> httpx2.Response:
        return self.client.request("GET", self._route(*parts), accept=accept, timeout_s=MAX_HTTP_SILENCE_S)

    def _load(self, name: str, hash: str) -> bytes:
        return self._get("records", name, "files", hash).content

    def _send(self, method: str, parts: tuple[str, ...], headers: Mapping[str, str], body: bytes) -> Written:
        headers = {"Content-Type": "application/json", MARKER_HEADER: self.profile.marker, **headers}
        try:
            response = self.client.request(
                method, self._route(*parts), accept=(412,), timeout_s=MAX_HTTP_WAIT_S, headers=headers, content=body
            )
        except Unreachable as error:
            return Unknown(error.message)
        except SluiceError as error:
            if error.code in ("forbidden", "unauthorized"):
                raise
            return Unknown(error.message) if error.exit_code == SluiceError.exit_code else Refused(error.message)
        return Lost() if response.status_code == 412 else Won(_version_of(response))

    def _decode(self, response: httpx2.Response, kind: type[T]) -> T:
        try:
            return msgspec.json.decode(response.content, type=kind)
        except (ValueError, msgspec.DecodeError, RecursionError) as error:
            message = f"{self.client.url} did not answer as sluiced does: {error}"
            raise Unreachable("unreachable", message, "check SLUICE_SERVER, and any proxy in front of it") from None


class ServerStore(BackendStore):
    def __init__(self, remote: GitRemote, backend: ServerBackend) -> None:
        super().__init__(backend)
        self.backend, self._remote, self._profile = backend, remote, ProfileRef(remote)

    def refresh(self) -> None:
        require_prefix(self._remote)
        if (found := self._profile.read()) and found.name != "files":
            raise elsewhere(found)
        survey = self.backend.survey()
        if not self._is_served(found):  # The server may have claimed the ref since the fetch.
            found, survey = self._profile.read_afresh(), self.backend.survey()
        if not self._is_served(found):
            raise self._stranger(found)
        self._take_in(survey)

    def write(self, name: str, version: str | None, change: Change) -> Written:
        return self._profile.guard(version, partial(super().write, name, version, change))

    def _is_served(self, found: Profile | None) -> bool:
        return found is not None and (found.name, found.marker) == ("files", self.backend.profile.marker)

    def _stranger(self, found: Profile | None) -> SluiceError:
        url = self.backend.client.url
        if found is None:
            message = f"{url} has not claimed this repository's records"
            return Unreachable("unreachable", message, "check that it serves the same git remote, and see its log")
        refusal = elsewhere(found)
        return Denied(refusal.code, f"{url} does not have the records: {refusal.message}", refusal.hint)


def _leased(version: str | None) -> dict[str, str]:
    return {"If-Match": f'"{version}"'} if version else {"If-None-Match": "*"}


def _version_of(response: httpx2.Response) -> str:
    """A proxy that compresses makes an ETag weak."""
    return response.headers.get("etag", "").removeprefix("W/").strip('"')
