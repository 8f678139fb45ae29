"""Reaching a repository on Gitea. A writer's token will do, though an administrator's can read more of the rules."""

import httpx2

from sluiced.forges.gitea.api import GiteaApi
from sluiced.forges.gitea.ci import Actions
from sluiced.forges.gitea.pulls import Pulls
from sluiced.forges.protocol import Forge, ForgeConfig, unless


class Gitea(Forge):
    def __init__(self, config: ForgeConfig, transport: httpx2.BaseTransport | None = None) -> None:
        self._token = config.token
        root, repository = f"{config.url}/api/v1", f"/repos/{config.repository}"
        self._api = GiteaApi(root, repository, lambda: f"token {config.token}", transport)
        super().__init__(Pulls(self._api, config.url, config.repository), Actions(self._api, config.url))

    def account(self) -> str:
        with unless(403):  # The token lacks the scope read:user.
            return self._api.field("/user", "login", str)
        return ""

    def git_token(self) -> tuple[str, str]:
        return "sluice", self._token
