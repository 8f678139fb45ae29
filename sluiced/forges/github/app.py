"""A GitHub App's token for one repository. It lasts an hour, and is renewed well before that."""

from collections.abc import Callable

import jwt
from msgspec.structs import replace

from sluiced.forges.api import Api
from sluiced.forges.github import replies
from sluiced.forges.protocol import Declined, ForgeConfig, Outage, unless

_RENEW_AFTER_S = 40 * 60


class App:
    def __init__(self, config: ForgeConfig, api: Api, clock: Callable[[], float]) -> None:
        self._config, self._api, self._clock = config, api, clock
        self._token, self._made_at, self._refusals = "", float("-inf"), 0

    def installation(self) -> replies.Installation:
        try:
            return self._api.call("GET", "installation", authorization=self._proof()).read(replies.Installation)
        except Declined as declined:
            raise Outage(f"the App is not installed on {self._config.repository} ({declined.words})") from None

    def token(self) -> str:
        """The token in hand, or a new one if that is old or GitHub has since refused it."""
        if self._refusals != self._api.refusals or not 0 <= self._clock() - self._made_at < _RENEW_AFTER_S:
            began = self._clock()
            self._token = self._new_token()
            self._made_at, self._refusals = began, self._api.refusals
        return self._token

    def reader(self, repository: str) -> Api:
        """The way to another repository's pull requests."""
        api = self._api.beside(f"/repos/{repository}", lambda: f"Bearer {visitor.token() or self.token()}")
        visitor: App = _Visitor(replace(self._config, repository=repository), api, self._clock)
        return api

    def _new_token(self) -> str:
        return self._grant(self.installation())

    def _grant(self, installation: replies.Installation, **limits: object) -> str:
        path = f"/app/installations/{installation.id}/access_tokens"
        only = {"repositories": [self._config.repository.partition("/")[2]], **limits}
        return self._api.call("POST", path, only, authorization=self._proof()).read(str, "token")

    def _proof(self) -> str:
        """Dated a minute back, since GitHub refuses one from the future."""
        now = int(self._clock())
        claims = {"iat": now - 60, "exp": now + 8 * 60, "iss": self._config.app_id}
        return f"Bearer {jwt.encode(claims, self._config.private_key, 'RS256')}"


class _Visitor(App):
    """Its token only reads pull requests. Where the App is not installed it has none, and a public one needs none."""

    def _new_token(self) -> str:
        with unless(403, 404, 422):
            found = self._api.call("GET", "installation", authorization=self._proof()).read(replies.Installation)
            return self._grant(found, permissions={"pull_requests": "read"})
        return ""
