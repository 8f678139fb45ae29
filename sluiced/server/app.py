"""The routes, put together. `docs/http.md` describes them."""

from collections.abc import Callable

import anyio
from starlette.applications import Starlette
from starlette.exceptions import HTTPException
from starlette.middleware import Middleware
from starlette.requests import Request
from starlette.responses import Response

from sluiced.config.load import Config
from sluiced.host.repository import Repository
from sluiced.server import page
from sluiced.server.gate import Gate
from sluiced.server.http import HttpError, error_response
from sluiced.server.routes import commands, metrics, queries, records, webhook


def make_app(
    config: Callable[[], Config], repositories: Callable[[], list[Repository]], going: set[anyio.CancelScope]
) -> Starlette:
    app = Starlette(
        routes=[
            *queries.routes(),
            *commands.routes(),
            *records.routes(),
            *metrics.routes(),
            *webhook.routes(),
            *page.routes(),
        ],
        middleware=[Middleware(Gate, config, going)],
        exception_handlers={HTTPException: _no_route},
    )
    app.router.redirect_slashes = False
    app.state.config, app.state.repositories = config, repositories
    return app


async def _no_route(request: Request, error: Exception) -> Response:
    assert isinstance(error, HTTPException)
    message = f"{request.method} {request.scope['path']}: {error.detail.lower()}"
    response = error_response(HttpError(error.status_code, "no_route", message, "see docs/http.md"))
    response.headers.update(error.headers or {})
    return response
