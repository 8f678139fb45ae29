"""Who is calling, and whether they may.

A server with tokens trusts only the `Authorization` header, which no browser sends by itself. One without listens
on loopback and trusts every local program, so it turns away whatever a browser sends on behalf of another site.
"""

from starlette.requests import Request

from sluiced.config.load import Config
from sluiced.config.tokens import Caller, Role, holder
from sluiced.server.http import HttpError
from sluiced.server.routes import webhook
from sluiced.system.environment import is_loopback

_GUARDED = ("/api", "/metrics")


def identify(request: Request, config: Config) -> Caller | None:
    """Run before every route. None is anybody, who is given only the page's files and `/healthz`."""
    if request.scope["path"] == webhook.PATH:  # It comes under a public name, and has a signature of its own.
        return None
    is_guarded = request.scope["path"].startswith(_GUARDED)
    if not config.tokens and is_loopback(config.listen or ""):
        _refuse_other_sites(request, is_guarded)
        return Caller("owner")
    if not is_guarded:
        return None
    scheme, _, token = request.headers.get("authorization", "").partition(" ")
    if scheme.lower() == "bearer" and (caller := holder(config.tokens, token.strip())):
        return caller
    message = "the server does not know this token" if token else "the server needs a token"
    raise HttpError(401, "unauthorized", message, "set SLUICE_TOKEN to one from the server's config")


def require(request: Request, *roles: Role) -> Caller:
    """The caller, who must have one of `roles`. Every token is a reader's too."""
    return require_role(request.state.caller, *roles)


def require_role(caller: Caller | None, *roles: Role) -> Caller:
    if caller is None or not caller.has(*roles):
        message = f"this needs the role {' or '.join(roles)}, and the token's is {caller.role if caller else 'none'}"
        raise HttpError(403, "forbidden", message, "set SLUICE_TOKEN to a token with that role")
    return caller


def require_name(caller: Caller, submitter: str) -> None:
    """A submitter's token acts under its own name alone."""
    if caller.role == "submitter" and submitter != caller.name:
        message = f"this token acts for {caller.name}, and not for {submitter}"
        raise HttpError(403, "forbidden", message, "use that submitter's token or an operator's")


def _refuse_other_sites(request: Request, is_guarded: bool) -> None:
    headers = request.headers
    host = headers.get("host", "localhost")
    if not is_loopback(host):  # Another site's name, which its DNS has pointed here.
        message = "a server with no token answers only to localhost or a loopback address"
        raise HttpError(403, "bad_host", message, "give it a token to reach it by name or through a proxy")
    is_own = headers.get("origin") in (None, f"{request.scope['scheme']}://{host}")
    if is_guarded and not (is_own and headers.get("sec-fetch-site", "none") in ("none", "same-origin")):
        raise HttpError(403, "cross_site", "another site may not use this server", "open the page itself")
