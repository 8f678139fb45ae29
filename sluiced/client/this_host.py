"""Calling this host's daemon, on the socket in its state directory. One that does not answer is no error."""

import json
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple
from urllib.parse import urlencode

from sluice_core.model.reports import Report
from sluiced.system import environment, unix_http
from sluiced.system.errors import SluiceError, Unreachable, error_from
from sluiced.system.limits import MAX_SOCKET_SILENCE_S
from sluiced.system.urls import canonical, route


class Answer(NamedTuple):
    report: Report
    edition: str | None


class CutOff(NamedTuple):
    """This host's daemon cannot reach the remote, so its card there cannot say so."""

    host: str
    why: str


class Served(NamedTuple):
    """A repository of the daemon on that socket."""

    socket: Path
    name: str
    cut_off: CutOff | None = None

    def call(self, method: str, action: str, held_s: float = 0, body: Report | None = None, **params: object) -> Answer:
        """Call one of its routes, which may take `held_s`. Raises the daemon's error, or `Unreachable`."""
        target = route(self.name, action) + "?" + urlencode(params, errors="replace")
        return _call(self.socket, method, target, held_s, body)


def listings() -> Iterator[tuple[Path, list[Report]]]:
    """The socket and the repositories of each daemon that answers."""
    for socket in _sockets():
        with suppress(SluiceError):
            yield socket, _call(socket, "GET", "/api/repos").report["repos"]


def find(url: str, prefix: str, profile: str | None = None) -> Served | None:
    for socket, repos in listings():
        for repo in repos:
            is_same = canonical(repo["url"]) == canonical(url) and repo["ref_prefix"] == prefix
            if is_same and profile in (None, repo["profile"]):
                cut_off = CutOff(repo["host"], repo["problem"]) if repo.get("cut_off") else None
                return Served(socket, repo["name"], cut_off)
    return None


def wake_daemon(url: str) -> None:
    """Tell this host's daemon, if there is one, that the repository has changed. It never waits."""
    target = "/api/wake?" + urlencode({"url": url}, errors="replace")
    for socket in _sockets():
        with suppress(OSError), unix_http.send(socket, "POST", target, 0):
            pass


def _sockets() -> list[Path]:
    return [state_dir / environment.SOCKET_NAME for state_dir in environment.known_state_dirs()]


def _call(socket: Path, method: str, target: str, held_s: float = 0, body: Report | None = None) -> Answer:
    try:
        sent = json.dumps(body).encode() if body else b""
        reply = unix_http.request(socket, method, target, held_s + MAX_SOCKET_SILENCE_S, sent)
        report = json.loads(reply.body)
    except (OSError, ValueError):
        raise Unreachable("unreachable", "this host's sluiced is slow to answer") from None
    if reply.status != 200:
        raise error_from(report["error"])
    return Answer(report, reply.headers.get("sluice-edition"))
