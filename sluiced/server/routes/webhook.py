"""A forge's webhook. It only wakes the round, which then asks the forge: nothing that it says is believed."""

import hashlib
import hmac

from starlette.requests import Request
from starlette.responses import Response
from starlette.routing import Route

from sluice_core.base.limits import MIB
from sluiced.server.http import HttpError, json_response, read_body, repositories_of

MAX_WEBHOOK_BYTES = 25 * MIB

PATH = "/webhook"


def routes() -> list[Route]:
    return [Route(PATH, _webhook, methods=["POST"])]


async def _webhook(request: Request) -> Response:
    """The secret says which repositories it is for."""
    secrets = [(one, one.repo.forge.webhook_secret) for one in repositories_of(request) if one.repo.forge]
    body = await read_body(request, MAX_WEBHOOK_BYTES) if any(secret for _, secret in secrets) else b""
    if not (meant := [repository for repository, secret in secrets if secret and _is_signed(request, body, secret)]):
        hint = "give the forge the webhook_secret from this repository's forge table"
        raise HttpError(403, "forbidden", "the webhook's signature does not hold", hint)
    for repository in meant:
        repository.round.wake_forge()
        repository.wakeup.ring()
    return json_response({})


def _is_signed(request: Request, body: bytes, secret: str) -> bool:
    """GitHub and Gitea sign the body. GitLab sends the secret itself."""
    signature = hmac.new(secret.encode(), body, hashlib.sha256).hexdigest()
    expected = {"x-hub-signature-256": f"sha256={signature}", "x-gitea-signature": signature, "x-gitlab-token": secret}
    given = ((request.headers.get(name, "").encode("latin-1"), value.encode()) for name, value in expected.items())
    return any(hmac.compare_digest(*pair) for pair in given)
