"""Reaching a project on GitLab."""

from functools import lru_cache

from sluiced.forges.api import Api, part
from sluiced.forges.gitlab.ci import Pipelines
from sluiced.forges.gitlab.graphql import GraphQl
from sluiced.forges.gitlab.pulls import MergeRequests
from sluiced.forges.protocol import Forge, ForgeConfig

_KEPT_PROJECTS = 16


class GitLab(Forge):
    def __init__(self, config: ForgeConfig) -> None:
        self._url, self._token = config.url, config.token
        self._api = self._connect(config.repository)
        self._other = lru_cache(_KEPT_PROJECTS)(lambda name: self._merge_requests(self._connect(name), name))
        super().__init__(self._merge_requests(self._api, config.repository), Pipelines(self._api))

    def account(self) -> str:
        return self._api.field("/user", "username", str)

    def git_token(self) -> tuple[str, str]:
        return "oauth2", self._token

    def _connect(self, project: str) -> Api:
        return Api(f"{self._url}/api/v4", f"/projects/{part(project)}", lambda: f"Bearer {self._token}")

    def _merge_requests(self, api: Api, project: str) -> MergeRequests:
        return MergeRequests(api, project, GraphQl(api, f"{self._url}/api/graphql", project), self._other)
