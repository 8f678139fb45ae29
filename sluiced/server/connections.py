"""uvicorn on the daemon's event loop, with bounds on connections that it lacks.

A connection is *idle* while it has no whole request in hand. One that stays idle, or stops reading its reply, is
dropped. When all are taken, the one that has been idle longest makes room, so slow clients keep nobody out.
"""

import asyncio
import logging
import socket
import ssl
import time
from typing import cast

import anyio
import uvicorn
from starlette.applications import Starlette
from uvicorn.protocols.http.h11_impl import H11Protocol
from uvicorn.server import ServerState

from sluice_core.base.limits import KIB
from sluiced.system.limits import MAX_HTTP_SILENCE_S

MAX_HTTP_HEAD_BYTES = 16 * KIB


class _Connection(H11Protocol):
    idle_since = 0.0
    _unsent = 0

    def __init__(self, settings: uvicorn.Config, state: ServerState, limit: int) -> None:
        super().__init__(settings, state, {})
        self._limit = limit

    def connection_made(self, transport: asyncio.Transport) -> None:  # type: ignore[override]
        super().connection_made(transport)
        self.idle_since = time.monotonic()
        if len(self.connections) > self._limit:
            everyone = cast(set[_Connection], self.connections)
            slow = [one for one in everyone if one.is_idle or one.transport.get_write_buffer_size()]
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


class HttpServer:
    """In place of `uvicorn.Server`, which takes the signals and bounds no TLS handshake."""

    def __init__(self, app: Starlette, max_connections: int, tls: ssl.SSLContext | None = None) -> None:
        self._app, self._limit, self._tls = app, max_connections, tls
        self._state = ServerState()
        self._settings = uvicorn.Config(
            app,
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

    async def serve(self, bound: socket.socket, *, task_status: anyio.abc.TaskStatus[None]) -> None:
        """Answer on that socket until cancelled."""
        server = await asyncio.get_running_loop().create_server(
            lambda: _Connection(self._settings, self._state, self._limit),
            sock=bound,
            backlog=self._limit,
            ssl=self._tls,
            ssl_handshake_timeout=MAX_HTTP_SILENCE_S if self._tls else None,
        )
        task_status.started()
        try:
            while True:
                await anyio.sleep(MAX_HTTP_SILENCE_S / 4)
                for connection in self._connections():
                    connection.drop_if_slow()
        finally:
            server.close()
            for request in self._app.state.going:
                request.cancel()
            if self._state.tasks:
                with anyio.move_on_after(1, shield=True):
                    await asyncio.wait(self._state.tasks)
            for connection in self._connections():
                connection.drop()

    def _connections(self) -> list[_Connection]:
        return cast(list[_Connection], list(self._state.connections))
