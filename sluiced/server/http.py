"""What every route needs of a request and gives in reply. A route just raises a `SluiceError` to refuse."""

from typing import TypeVar

import anyio
import msgspec
from starlette.requests import Request
from starlette.responses import Response

from sluice_core.base.limits import MAX_NAME_CHARS, MAX_REASON_CHARS
from sluice_core.base.text import one_line
from sluiced.host.repository import Repository
from sluiced.system.errors import BadInput, Denied, SluiceError, Unreachable, error_to
from sluiced.system.limits import MAX_HTTP_SILENCE_S, MAX_REQUEST_BYTES

T = TypeVar("T")

_STATUSES = {BadInput.exit_code: 400, Denied.exit_code: 409, Unreachable.exit_code: 502}
_EXIT_CODES = dict.fromkeys((401, 403, 412), Denied.exit_code) | dict.fromkeys((408, 503), Unreachable.exit_code)
_HEADERS = {401: {"WWW-Authenticate": "Bearer"}, 408: {"Connection": "close"}, 503: {"Retry-After": "1"}}


class HttpError(SluiceError):
    """An error with a status of its own. 503 tells a client to try again."""

    def __init__(self, status: int, code: str, message: str, hint: str = "") -> None:
        super().__init__(code, message, hint)
        self.status, self.exit_code = status, _EXIT_CODES.get(status, BadInput.exit_code)


def json_response(value: object, status: int = 200, headers: dict[str, str] | None = None) -> Response:
    return Response(msgspec.json.encode(value), status, headers, "application/json")


def error_response(error: SluiceError) -> Response:
    status = 404 if error.code.startswith("unknown_") else _STATUSES.get(error.exit_code, 500)
    status = error.status if isinstance(error, HttpError) else status
    return json_response({"error": error_to(error)}, status, _HEADERS.get(status))


def repositories_of(request: Request) -> list[Repository]:
    repositories: list[Repository] = request.app.state.repositories()
    return repositories


def repository_of(request: Request) -> Repository:
    """The one that `{repo}` names."""
    name = request.path_params["repo"]
    for repository in repositories_of(request):
        if repository.repo.name == name:
            return repository
    message = f"the server has no repository {one_line(name, MAX_NAME_CHARS)!r}"
    raise BadInput("unknown_repo", message, "GET /api/repos lists them")


async def read_body(request: Request, limit: int = MAX_REQUEST_BYTES) -> bytes:
    too_large = HttpError(413, "too_large", f"the body is larger than {limit} bytes", "send less")
    if int(request.headers.get("content-length", 0)) > limit:
        raise too_large
    body, chunks = bytearray(), request.stream()
    while True:
        with anyio.move_on_after(MAX_HTTP_SILENCE_S) as silence:
            chunk = await anext(chunks, None)
        if silence.cancelled_caught:
            raise HttpError(408, "too_slow", f"nothing of the body came for {MAX_HTTP_SILENCE_S}s", "send it again")
        if chunk is None:
            return bytes(body)
        body += chunk
        if len(body) > limit:
            raise too_large


async def read_json(request: Request, kind: type[T], limit: int = MAX_REQUEST_BYTES) -> T:
    """No form on another site can send this content type."""
    if request.headers.get("content-type", "").partition(";")[0].strip().lower() != "application/json":
        raise HttpError(415, "not_json", "the body must be JSON", "send Content-Type: application/json")
    body = await read_body(request, limit)
    try:
        return msgspec.json.decode(body.removeprefix(b"\xef\xbb\xbf"), type=kind)
    except (msgspec.DecodeError, ValueError, RecursionError) as error:
        raise bad_request(error) from None


def bad_request(why: object) -> BadInput:
    return BadInput("usage", f"bad request: {one_line(str(why), MAX_REASON_CHARS)}", "see docs/http.md")
