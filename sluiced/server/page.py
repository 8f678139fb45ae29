"""The page's files. They hold nothing of any queue, so they need no token.

Only what is in `static/` when the daemon starts is served, by exact name. The policy lets the page load those files
and call its own origin, and nothing else: no inline script or style, no markup built from a string, no framing.
"""

import hashlib
from importlib.resources import files
from pathlib import PurePosixPath

from starlette.requests import Request
from starlette.responses import Response
from starlette.routing import Route

POLICY = (
    "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; connect-src 'self'; "
    "base-uri 'none'; form-action 'none'; frame-ancestors 'none'; "
    "require-trusted-types-for 'script'; trusted-types 'none'"
)

# On top of those that `app.py` gives every reply.
_HEADERS = {
    "Content-Security-Policy": POLICY,
    "Referrer-Policy": "no-referrer",
    "Cross-Origin-Opener-Policy": "same-origin",
    "Cache-Control": "no-cache",
}
_TYPES = {".html": "text/html", ".js": "text/javascript", ".css": "text/css", ".svg": "image/svg+xml"}


def routes() -> list[Route]:
    return [
        _route("/" if file.name == "index.html" else f"/static/{file.name}", file.read_bytes(), media_type)
        for file in (files("sluiced.server") / "static").iterdir()
        if (media_type := _TYPES.get(PurePosixPath(file.name).suffix))
    ]


def _route(path: str, body: bytes, media_type: str) -> Route:
    headers = _HEADERS | {"ETag": f'"{hashlib.sha256(body).hexdigest()[:16]}"'}

    async def serve(request: Request) -> Response:
        if request.headers.get("If-None-Match") == headers["ETag"]:
            return Response(status_code=304, headers=headers)
        return Response(body, headers=headers, media_type=media_type)

    return Route(path, serve)
