"""A forge's webhook. It only wakes the round, which then asks the forge: nothing that it says is believed."""

import hmac

from starlette.requests import Request
from starlette.responses import Response
from starlette.routing import Route

from sluice_core.base.limits import MIB
from sluiced.forges.protocol import ForgeConfig
from sluiced.forges.registry import BY_KIND
from sluiced.server.http import HttpError, json_response, read_body, repositories_of

MAX_WEBHOOK_BYTES = 25 * MIB

PATH = "/webhook"


def routes() -> list[Route]:
    return [Route(PATH, _webhook, methods=["POST"])]


async def _webhook(request: Request) -> Response:
    """Wake the repositories whose secret it was signed with."""
    hearing = [(one, forge) for one in repositories_of(request) if (forge := one.repo.forge) and forge.webhook_secret]
    body = await read_body(request, MAX_WEBHOOK_BYTES) if hearing else b""
    if not (meant := [repository for repository, forge in hearing if _is_signed(request, body, forge)]):
        hint = "give the forge the webhook_secret from this repository's forge table"
        raise HttpError(403, "forbidden", "the webhook's signature does not hold", hint)
    for repository in meant:
        repository.round.wake_forge()
        repository.wakeup.ring()
    return json_response({})


def _is_signed(request: Request, body: bytes, forge: ForgeConfig) -> bool:
    signature = hmac.new(forge.webhook_secret.encode(), body, "sha256").hexdigest()
    for name, form in BY_KIND[forge.kind].webhook_headers.items():
        expected = form.format(signature=signature, secret=forge.webhook_secret)
        if hmac.compare_digest(request.headers.get(name, "").encode("latin-1"), expected.encode()):
            return True
    return False
