"""Reaching a project on GitLab."""

from sluiced.forges.api import Api, part
from sluiced.forges.gitlab.ci import Pipelines
from sluiced.forges.gitlab.pulls import MergeRequests
from sluiced.forges.protocol import Forge, ForgeConfig


class GitLab(Forge):
    def __init__(self, config: ForgeConfig) -> None:
        self._token = config.token
        self._api = Api(f"{config.url}/api/v4", f"/projects/{part(config.repository)}", lambda: f"Bearer {self._token}")
        pipelines = Pipelines(self._api)
        super().__init__(MergeRequests(self._api, pipelines), pipelines)

    def account(self) -> str:
        return self._api.field("/user", "username", str)

    def git_token(self) -> tuple[str, str]:
        return "oauth2", self._token
