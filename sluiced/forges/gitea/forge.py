"""Reaching a repository on Gitea. A writer's token will do, though an administrator's can read more of the rules."""

from typing import TypeVar

from sluiced.forges.api import Api
from sluiced.forges.gitea.ci import PAGE_SIZE, Actions
from sluiced.forges.gitea.pulls import Pulls
from sluiced.forges.protocol import Forge, ForgeConfig, unless

T = TypeVar("T")


class Gitea(Forge):
    def __init__(self, config: ForgeConfig) -> None:
        self._token = config.token
        self._api = _Api(f"{config.url}/api/v1", f"/repos/{config.repository}", lambda: f"token {config.token}")
        actions = Actions(self._api, config.url)
        super().__init__(Pulls(self._api, actions, config.repository.partition("/")[0]), actions)

    def account(self) -> str:
        with unless(403):  # The token lacks the scope read:user.
            return self._api.field("/user", "login", str)
        return ""

    def git_token(self) -> tuple[str, str]:
        return "sluice", self._token


class _Api(Api):
    def items(self, path: str, kind: type[T], under: str = "", **params: str | int) -> list[T]:
        """Read a list to its count, or to an empty page. Gitea's links to a next page cannot be relied on."""
        found: list[T] = []
        for reply in self.pages(path, limit=PAGE_SIZE, **params):
            page = reply.read_list(kind, under)
            found += page
            total = reply.headers.get("x-total-count", "")
            if not page or (total.isdecimal() and len(found) >= int(total)):
                break
        return found
