"""What every request passes through: the caller is identified, the time is bounded, and any error becomes JSON."""

from collections.abc import Callable

import anyio
import structlog
from starlette.datastructures import MutableHeaders
from starlette.requests import ClientDisconnect, Request
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from sluiced.config.load import Config
from sluiced.server.access import identify
from sluiced.server.http import HttpError, error_response
from sluiced.system.errors import SluiceError, as_known
from sluiced.system.limits import MAX_HTTP_REQUEST_S

# A route may set its own.
_HEADERS = {
    "Cache-Control": "no-store",
    "Content-Security-Policy": "default-src 'none'; frame-ancestors 'none'",
    "Cross-Origin-Resource-Policy": "same-origin",
    "X-Content-Type-Options": "nosniff",
}


class Gate:
    """`going` holds each request in hand, so that a server that stops can end them."""

    def __init__(self, app: ASGIApp, config: Callable[[], Config], going: set[anyio.CancelScope]) -> None:
        self._app, self._config, self._going = app, config, going

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        begun = False

        async def reply(message: Message) -> None:
            nonlocal begun
            if message["type"] == "http.response.start":
                begun, headers = True, MutableHeaders(scope=message)
                for name, value in _HEADERS.items():
                    headers.setdefault(name, value)
            await send(message)

        if (error := await self._serve(scope, receive, reply)) and not begun:
            await error_response(error)(scope, receive, reply)

    async def _serve(self, scope: Scope, receive: Receive, send: Send) -> SluiceError | None:
        with anyio.move_on_after(MAX_HTTP_REQUEST_S) as limit:
            self._going.add(limit)
            try:
                request = Request(scope)
                request.state.caller = identify(request, self._config())
                await self._app(scope, receive, send)
            except ClientDisconnect:
                return HttpError(400, "usage", "the request was cut short")
            except Exception as error:
                if not isinstance(error, SluiceError):
                    structlog.get_logger().error("could not answer a request", path=scope["path"], exc_info=True)
                return as_known(error)
            finally:
                self._going.discard(limit)
            return None
        return HttpError(503, "unreachable", "the server is stopping, or too slow", "try again")
