"""uvicorn on the daemon's event loop, with bounds on connections that it lacks.

A connection is *idle* while it has no whole request in hand. One that stays idle, or stops reading its reply, is
dropped. When all are taken, the one that has been idle longest makes room, so slow clients keep nobody out.
"""

import asyncio
import logging
import socket
import ssl
import time
from collections.abc import Callable
from typing import cast

import anyio
import structlog
import uvicorn
from uvicorn.protocols.http.h11_impl import H11Protocol
from uvicorn.server import ServerState

from sluice_core.base.limits import KIB
from sluiced.config.load import Config
from sluiced.host.repository import Repository
from sluiced.server.app import make_app
from sluiced.system.errors import BadInput
from sluiced.system.limits import MAX_HTTP_SILENCE_S

MAX_HTTP_CONNECTIONS = 768
MAX_HTTP_HEAD_BYTES = 16 * KIB


class _Connection(H11Protocol):
    idle_since = 0.0
    _unsent = 0

    def connection_made(self, transport: asyncio.Transport) -> None:  # type: ignore[override]
        super().connection_made(transport)
        self.idle_since = time.monotonic()
        if len(self.connections) > MAX_HTTP_CONNECTIONS:
            everyone = cast(set[_Connection], self.connections)
            slow = [
                connection
                for connection in everyone
                if connection.is_idle or connection.transport.get_write_buffer_size()
            ]
            min(slow, key=lambda connection: connection.idle_since).drop()

    def on_response_complete(self) -> None:
        self.idle_since = time.monotonic()
        super().on_response_complete()

    @property
    def is_idle(self) -> bool:
        return self.cycle is None or self.cycle.response_complete

    def drop_if_slow(self) -> None:
        unsent, now = self.transport.get_write_buffer_size(), time.monotonic()
        if unsent != self._unsent or not (unsent or self.is_idle):
            self._unsent, self.idle_since = unsent, now
        elif now - self.idle_since > MAX_HTTP_SILENCE_S:
            self.drop()

    def drop(self) -> None:
        self.connections.discard(self)
        self.transport.abort()


class Listener:
    """Making one binds the port, so that a fault shows before any work begins."""

    def __init__(self, config: Callable[[], Config], repositories: Callable[[], list[Repository]]) -> None:
        self._config, self._repositories = config, repositories
        self._tls = tls_context(config())
        self._socket = _bind(config().listen or "")
        self._going: set[anyio.CancelScope] = set()
        self._state = ServerState()
        self._settings = uvicorn.Config(
            make_app(config, repositories, self._going),
            http=_Connection,
            ws="none",
            lifespan="off",
            log_config=None,
            access_log=False,
            proxy_headers=False,
            timeout_keep_alive=MAX_HTTP_SILENCE_S,
            h11_max_incomplete_event_size=MAX_HTTP_HEAD_BYTES,
        )
        self._settings.load()
        logging.getLogger("uvicorn.error").setLevel(logging.ERROR)  # Or any stranger could fill the log.

    def reload(self) -> None:
        """Take up a renewed certificate. A bad one raises, and the old one stays."""
        if self._tls and (renewed := tls_context(self._config())):
            self._tls.sni_callback = lambda connection, _name, _context: setattr(connection, "context", renewed)

    async def serve(self, *, task_status: anyio.abc.TaskStatus[None] = anyio.TASK_STATUS_IGNORED) -> None:
        """Until cancelled. `uvicorn.Server` is not used, since it takes the signals and bounds no TLS handshake."""
        server = await asyncio.get_running_loop().create_server(
            lambda: _Connection(self._settings, self._state, {}),
            sock=self._socket,
            backlog=MAX_HTTP_CONNECTIONS,
            ssl=self._tls,
            ssl_handshake_timeout=MAX_HTTP_SILENCE_S if self._tls else None,
        )
        host, port = (self._config().listen or "").rpartition(":")[0], self._socket.getsockname()[1]
        structlog.get_logger().info("listening", url=f"{'https' if self._tls else 'http'}://{host}:{port}")
        task_status.started()
        try:
            while True:
                await anyio.sleep(MAX_HTTP_SILENCE_S / 4)
                for connection in self._connections():
                    connection.drop_if_slow()
        finally:
            server.close()
            with anyio.move_on_after(1, shield=True):
                await self._end_requests()
            for connection in self._connections():
                connection.drop()

    async def _end_requests(self) -> None:
        for request in self._going:
            request.cancel()
        for repository in self._repositories():
            repository.serial_writer.interrupt()
        if self._state.tasks:
            await asyncio.wait(self._state.tasks)

    def _connections(self) -> list[_Connection]:
        return cast(list[_Connection], list(self._state.connections))


def _bind(address: str) -> socket.socket:
    host, _, port = address.rpartition(":")
    try:
        family = socket.AF_INET6 if host.startswith("[") else socket.AF_INET
        # asyncio turns Nagle's delay off only for a socket that names its protocol.
        bound = socket.create_server((host.strip("[]"), int(port)), family=family, dualstack_ipv6=host == "[::]")
        return socket.socket(family, socket.SOCK_STREAM, socket.IPPROTO_TCP, bound.detach())
    except (OSError, TypeError, ValueError) as error:
        why = (getattr(error, "strerror", None) or str(error)).partition(" (while")[0]
        hint = "stop what is using it, or give --listen another address or port"
        raise BadInput("listen", f"cannot listen on {address}: {why}", hint) from None


def tls_context(config: Config) -> ssl.SSLContext | None:
    if not config.tls_cert:
        return None
    context = ssl.create_default_context(ssl.Purpose.CLIENT_AUTH)
    try:
        context.load_cert_chain(config.tls_cert, config.tls_key, password="")
    except OSError as error:
        files = " and ".join(str(path) for path in (config.tls_cert, config.tls_key) if path)
        hint = "give tls_cert a certificate chain and tls_key its key, in PEM form and with no passphrase"
        raise BadInput("tls", f"cannot serve TLS from {files}: {error.strerror or error}", hint) from None
    return context
