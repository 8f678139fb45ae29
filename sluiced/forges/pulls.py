"""What the forges' `PullRequests` share: answers that are asked for once in a round, such as the settings."""

from collections.abc import Callable
from functools import wraps
from typing import Any, Concatenate, Generic, ParamSpec, TypeVar, cast

from msgspec import Struct

from sluice_core.model.forge import Merging, PullRequest
from sluiced.forges.api import Api, part

T = TypeVar("T")
P = ParamSpec("P")
Owner = TypeVar("Owner", bound="BasePulls[Any, Any]")
Repository = TypeVar("Repository")
Branch = TypeVar("Branch")


class Label(Struct):
    name: str


def once_a_round(method: Callable[Concatenate[Owner, P], T]) -> Callable[Concatenate[Owner, P], T]:
    @wraps(method)
    def remembered(owner: Owner, /, *args: P.args, **kwargs: P.kwargs) -> T:
        if (key := (method.__name__, *args)) not in owner.answers:
            owner.answers[key] = method(owner, *args, **kwargs)
        return cast(T, owner.answers[key])

    return remembered


class BasePulls(Generic[Repository, Branch]):
    """It is given the types of the forge's replies about the repository and about a branch, and the branches' path."""

    def __init__(self, api: Api, repository: type[Repository], branch: type[Branch], branches: str) -> None:
        self._api, self._repository_type, self._branch_type, self._branches = api, repository, branch, branches
        self.answers: dict[tuple[object, ...], Any] = {}

    def forget(self) -> None:
        self.answers = {}

    def merging(self) -> Merging:
        return "detected"

    def last_head(self, pull: PullRequest) -> str:
        return pull.head

    def labels(self) -> list[str]:
        return [label.name for label in self._api.items("labels", Label)]

    @once_a_round
    def _repository(self) -> Repository:
        return self._api.get("", self._repository_type)

    @once_a_round
    def _branch(self, branch: str) -> Branch:
        return self._api.get(f"{self._branches}/{part(branch)}", self._branch_type)
