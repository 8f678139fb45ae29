"""Reaching a repository on GitHub, with a token or as an App."""

import time
from collections.abc import Callable
from urllib.parse import urlsplit

import httpx2

from sluiced.forges.api import Api
from sluiced.forges.github import replies
from sluiced.forges.github.app import App
from sluiced.forges.github.ci import Checks
from sluiced.forges.github.graphql import GraphQl
from sluiced.forges.github.pulls import Pulls
from sluiced.forges.protocol import Forge, ForgeConfig, unless


class GitHub(Forge):
    def __init__(
        self, config: ForgeConfig, transport: httpx2.BaseTransport | None = None, clock: Callable[[], float] = time.time
    ) -> None:
        host = urlsplit(config.url).netloc
        root = f"https://api.{host}" if host == "github.com" or host.endswith(".ghe.com") else f"{config.url}/api/v3"
        self._api = Api(root, f"/repos/{config.repository}", lambda: f"Bearer {self.git_token()[1]}", transport)
        self._graphql = GraphQl(self._api, f"{root.removesuffix('/v3')}/graphql", config.repository)
        self._token, self._app = config.token, App(config, self._api, clock) if config.app_id else None
        checks = Checks(self._api)
        super().__init__(Pulls(self._api, self._graphql, checks, self._app, config.repository), checks)

    def account(self) -> str:
        if self._app:
            return f"{self._app.installation().app_slug}[bot]"
        with unless(403):
            return self._api.get("/user", replies.User).login
        return self._graphql.viewer()  # It is an App's token, made by someone else.

    def git_token(self) -> tuple[str, str]:
        return "x-access-token", self._app.token() if self._app else self._token
