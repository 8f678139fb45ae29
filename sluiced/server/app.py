"""What every request passes through: the caller is identified, the time is bounded, and any error becomes JSON."""

from collections.abc import Callable

import anyio
import structlog
from starlette.applications import Starlette
from starlette.datastructures import MutableHeaders
from starlette.exceptions import HTTPException
from starlette.middleware import Middleware
from starlette.requests import ClientDisconnect, Request
from starlette.responses import Response
from starlette.routing import Route
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from sluiced.config.tokens import Caller
from sluiced.host.repository import Repository
from sluiced.server.http import HttpError, error_response
from sluiced.system.errors import SluiceError, as_known
from sluiced.system.limits import MAX_HTTP_REQUEST_S

Identify = Callable[[Request], Caller | None]

# A route may set its own.
_HEADERS = {
    "Cache-Control": "no-store",
    "Content-Security-Policy": "default-src 'none'; frame-ancestors 'none'",
    "Cross-Origin-Resource-Policy": "same-origin",
    "X-Content-Type-Options": "nosniff",
}


def make_app(routes: list[Route], repositories: Callable[[], list[Repository]], identify: Identify) -> Starlette:
    going: set[anyio.CancelScope] = set()  # Each request in hand, so that a server that stops can end them.
    app = Starlette(
        routes=routes, middleware=[Middleware(_Gate, identify, going)], exception_handlers={HTTPException: _no_route}
    )
    app.router.redirect_slashes = False
    app.state.repositories, app.state.going, app.state.waiters = repositories, going, set()
    return app


class _Gate:
    def __init__(self, app: ASGIApp, identify: Identify, going: set[anyio.CancelScope]) -> None:
        self._app, self._identify, self._going = app, identify, going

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
                request.state.caller = self._identify(request)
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


async def _no_route(request: Request, error: Exception) -> Response:
    assert isinstance(error, HTTPException)
    message = f"{request.method} {request.scope['path']}: {error.detail.lower()}"
    response = error_response(HttpError(error.status_code, "no_route", message, "see docs/http.md"))
    response.headers.update(error.headers or {})
    return response
