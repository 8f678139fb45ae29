"""Calling a server: its token and certificate, its errors, and its restarts.

A request that cannot have been acted on is sent again until the patience runs out. One that may have been is
sent again only if the caller says that is safe. Redirects are never followed, so the token goes to one place.
"""

import json
import os
import random
import ssl
import threading
import time
from collections.abc import Collection, Mapping, Sequence
from queue import SimpleQueue
from typing import Any

import httpx2

from sluice_core.model.reports import Report
from sluiced.system.environment import is_loopback, token_from_environment
from sluiced.system.errors import BadInput, Denied, SluiceError, Unreachable, error_from
from sluiced.system.limits import MAX_HTTP_REQUEST_S, MAX_HTTP_SILENCE_S, MAX_READER_POLL_S, MAX_SERVER_OUTAGE_S
from sluiced.system.urls import canonical, is_same_repository

_FIRST_RETRY_S = 0.05
_NEVER_SENT = (httpx2.ConnectError, httpx2.ConnectTimeout, httpx2.PoolTimeout)


class HttpConnection:
    """For any thread. With a `patience_s` of 0, each request is tried once."""

    def __init__(
        self, url: str, token: str | None = None, ca_file: str | None = None, patience_s: float = MAX_SERVER_OUTAGE_S
    ) -> None:
        address = _address(url)
        self.url, self._patience_s = str(address).rstrip("/"), patience_s
        self._interrupted = threading.Event()
        self._awaited: set[SimpleQueue[httpx2.Response | Exception]] = set()
        self._http = httpx2.Client(
            base_url=address,
            headers={"Authorization": f"Bearer {token}"} if token else {},
            # Loading the system's certificates is slow, and plain HTTP has no use for them.
            verify=_trust(ca_file) if address.scheme == "https" else ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT),
            trust_env=not is_loopback(address.netloc.decode()),
        )

    @classmethod
    def from_environment(cls, patience_s: float = MAX_SERVER_OUTAGE_S) -> "HttpConnection":
        """By SLUICE_SERVER, with SLUICE_TOKEN and SLUICE_CA_FILE."""
        if not (url := os.environ.get("SLUICE_SERVER", "").strip()):
            raise BadInput("no_server", "no server is named", "set SLUICE_SERVER to its URL, and SLUICE_TOKEN")
        return cls(url, token_from_environment(), os.environ.get("SLUICE_CA_FILE"), patience_s)

    def request(
        self,
        method: str,
        path: str,
        *,
        accept: Collection[int] = (),
        repeatable: bool = False,
        timeout_s: float = MAX_HTTP_REQUEST_S,
        **options: Any,
    ) -> httpx2.Response:
        """A success, or a status in `accept`; anything else is raised. `options` are those of httpx2."""
        if "json" in options:  # As ASCII, which also carries an argument that was not UTF-8 to a clear refusal.
            options["content"] = json.dumps(options.pop("json"))
            options["headers"] = {"Content-Type": "application/json", **options.get("headers", {})}
        repeatable, deadline, delay_s = repeatable or method == "GET", None, _FIRST_RETRY_S
        timeout = httpx2.Timeout(timeout_s, connect=min(timeout_s, MAX_HTTP_SILENCE_S))
        self._interrupted.clear()
        while True:
            try:
                response = self._send(method, path, timeout=timeout, **options)
            except httpx2.RequestError as error:
                outage = self._outage(error)
                again = outage.code != "tls" and (repeatable or isinstance(error, _NEVER_SENT))
                again &= not isinstance(error, httpx2.ReadTimeout)
            else:
                if response.is_success or response.status_code in accept:
                    return response
                outage = self._refusal(response)
                is_the_remote = response.status_code == 502 and _error_in(response)
                again = repeatable and response.status_code in (502, 503, 504) and not is_the_remote
            deadline = deadline or time.monotonic() + self._patience_s
            if not again or time.monotonic() >= deadline or self._interrupted.wait(random.uniform(0.5, 1) * delay_s):
                raise outage
            delay_s = min(2 * delay_s, MAX_READER_POLL_S / 2)

    def json(self, method: str, path: str, **options: Any) -> Report:
        return self.decode(self.request(method, path, **options))

    def decode(self, response: httpx2.Response) -> Report:
        if (found := _object_in(response)) is None:
            raise self._stranger(response)
        return found

    def repos(self) -> Report:
        """`repos`, and the caller's `role` and `name`."""
        response = self.request("GET", "/api/repos", accept=(404,), timeout_s=MAX_HTTP_SILENCE_S)
        if "repos" not in (listing := self.decode(response)):
            raise self._stranger(response)
        return listing

    def find(self, url: str, prefix: str | None = None) -> Report:
        """The server's entry for a git remote. `route(entry["name"])` is where its routes begin."""
        return choose(self.repos()["repos"], url, prefix)

    def interrupt(self) -> None:
        """From any thread: make the requests in flight raise `Unreachable`."""
        self._interrupted.set()
        for awaited in list(self._awaited):
            awaited.put(httpx2.ReadTimeout("gave up waiting"))

    def close(self) -> None:
        self._http.close()

    def _send(self, method: str, path: str, **options: Any) -> httpx2.Response:
        """In a thread of its own, since nothing else frees a caller from a server that is frozen."""
        awaited: SimpleQueue[httpx2.Response | Exception] = SimpleQueue()

        def send() -> None:
            try:
                awaited.put(self._http.request(method, path, **options))
            except Exception as error:
                awaited.put(error)

        self._awaited.add(awaited)
        try:
            threading.Thread(target=send, daemon=True).start()
            if isinstance(outcome := awaited.get(), Exception):
                raise outcome
            return outcome
        finally:
            self._awaited.discard(awaited)

    def _outage(self, error: Exception) -> SluiceError:
        if "CERTIFICATE_VERIFY_FAILED" in str(error) or "WRONG_VERSION_NUMBER" in str(error):
            hint = "check SLUICE_SERVER; for a private authority, set SLUICE_CA_FILE to its certificate"
            return Unreachable("tls", f"no trusted connection to {self.url}: {error}", hint)
        message = f"the server at {self.url} does not answer: {str(error) or type(error).__name__}"
        return Unreachable("unreachable", message, "check SLUICE_SERVER, and that its sluiced runs with --listen")

    def _refusal(self, response: httpx2.Response) -> SluiceError:
        if sent := _error_in(response):
            return error_from(sent)
        if response.status_code in (401, 403):
            return Denied("unauthorized", f"{self.url} refused with {response.status_code}", "check SLUICE_TOKEN")
        return self._stranger(response)

    def _stranger(self, response: httpx2.Response) -> Unreachable:
        message = f"{self.url} answered with {response.status_code}, and not as sluiced does"
        return Unreachable("unreachable", message, "check SLUICE_SERVER, and any proxy in front of it")


def choose(repos: Sequence[Report], url: str, prefix: str | None = None) -> Report:
    """The one named by SLUICE_REPO; else the same address, however spelt; else the only one with that path.

    Hosts know one remote by different names, and the server may have as a path what others reach by SSH.
    """
    names = ", ".join(repo["name"] for repo in repos)
    if name := os.environ.get("SLUICE_REPO", "").strip():
        found = [repo for repo in repos if repo["name"] == name]
    else:
        repos = [repo for repo in repos if prefix in (None, repo["ref_prefix"])] or repos
        found = [repo for repo in repos if canonical(repo["url"]) == canonical(url)]
        found = found or [repo for repo in repos if is_same_repository(repo["url"], url)]
    if len(found) != 1:
        message = f"the server has {'more than one' if found else 'no'} repository that is {name or url}"
        raise BadInput("unknown_repo", message, f"add it to the server's config, or set SLUICE_REPO to one of: {names}")
    return found[0]


def _address(url: str) -> httpx2.URL:
    try:
        address = httpx2.URL(url if "://" in url else f"http://{url}")
        if address.scheme in ("http", "https") and address.host and (address.port or 0) <= 65_535:
            path = address.raw_path.partition(b"?")[0].rstrip(b"/")
            return address.copy_with(userinfo=b"", raw_path=path + b"/", fragment=None)
    except (httpx2.InvalidURL, ValueError):
        pass
    raise BadInput("usage", f"{url!r} is not a server's URL", "set SLUICE_SERVER to one like https://HOST:PORT")


def _trust(ca_file: str | None) -> ssl.SSLContext:
    try:
        return ssl.create_default_context(cafile=ca_file or None)
    except OSError as error:
        hint = "set SLUICE_CA_FILE to a certificate in PEM form"
        raise BadInput("usage", f"cannot use {ca_file}: {error.strerror or error}", hint) from None


def _object_in(response: httpx2.Response) -> Report | None:
    try:
        found = response.json()
    except (ValueError, RecursionError):
        return None
    return found if isinstance(found, dict) else None


def _error_in(response: httpx2.Response) -> Mapping[str, Any] | None:
    sent = (_object_in(response) or {}).get("error")
    return sent if isinstance(sent, dict) and "exit_code" in sent else None
