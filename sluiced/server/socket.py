"""The daemon's routes on the Unix socket in its state directory.

The socket's mode admits the daemon's user and group, who need no token. So it has no route that changes a queue or
gives a whole log.
"""

import socket
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path

import anyio
import structlog
from starlette.requests import Request
from starlette.responses import Response
from starlette.routing import Route

from sluiced.config.tokens import Caller
from sluiced.host.repository import Repository
from sluiced.server.app import make_app
from sluiced.server.connections import HttpServer
from sluiced.server.http import bad_request, json_response, repositories_of, repository_of
from sluiced.server.routes import queries
from sluiced.system.environment import SOCKET_NAME
from sluiced.system.unix_http import address_of
from sluiced.system.urls import canonical

MAX_SOCKET_CLIENTS = 512


class SocketServer:
    def __init__(self, state_dir: Path, repositories: Callable[[], list[Repository]]) -> None:
        self._path = state_dir / SOCKET_NAME
        routes = [
            *queries.routes(),
            Route("/api/repos/{repo}/copy", _copy),
            Route("/api/repos/{repo}/wake", _wake, methods=["POST"]),
            Route("/api/wake", _wake_by_url, methods=["POST"]),
        ]
        self.app = make_app(routes, repositories, lambda _: Caller("reader"))

    async def serve(self, *, task_status: anyio.abc.TaskStatus[None] = anyio.TASK_STATUS_IGNORED) -> None:
        """Listen until cancelled, and listen anew if the socket is removed. Without one, the queue still works."""
        try:
            while True:
                async with anyio.create_task_group() as tasks:
                    if bound := self._bind():
                        await tasks.start(HttpServer(self.app, MAX_SOCKET_CLIENTS).serve, bound)
                    task_status.started()
                    task_status = anyio.TASK_STATUS_IGNORED
                    await anyio.sleep(5 if bound else 300)
                    while self._path.exists():
                        await anyio.sleep(5)
                    tasks.cancel_scope.cancel()
        finally:
            with suppress(OSError):
                self._path.unlink()

    def _bind(self) -> socket.socket | None:
        bound = socket.socket(socket.AF_UNIX)
        try:
            self._path.unlink(missing_ok=True)
            with address_of(self._path) as address:
                bound.bind(address)
            self._path.chmod(0o660)  # Nobody can connect before it listens.
        except OSError as error:
            bound.close()
            structlog.get_logger().warning("no socket, so sluicectl will go to the remote", why=str(error))
            return None
        return bound


async def _copy(request: Request) -> Response:
    """The files of the last records of a branch that this peer saw."""
    files = repository_of(request).backup.copy(request.query_params.get("branch", ""))
    return json_response({"files": {path: files[path].decode(errors="replace") for path in files}})


async def _wake(request: Request) -> Response:
    repository_of(request).snapshots.note_write()
    return json_response({})


async def _wake_by_url(request: Request) -> Response:
    """For a caller who will not wait to learn the repository's name."""
    if "\0" in (url := request.query_params.get("url", "")):
        raise bad_request("the url holds a NUL")
    for repository in repositories_of(request):
        if canonical(repository.repo.url) == canonical(url):
            repository.snapshots.note_write()
    return json_response({})
