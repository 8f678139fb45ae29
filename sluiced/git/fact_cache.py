"""Git's answers to the core's queries, kept for as long as they go on being used."""

from collections.abc import Callable
from typing import Any, TypeVar, cast

from sluice_core.model.facts import Answer, Query

MAX_KNOWN_FACTS = 2_000

A = TypeVar("A")


class FactCache:
    """The core's `Facts`."""

    def __init__(self, answer: Callable[[Query[Any]], Answer]) -> None:
        self._answer = answer
        self._recent: dict[Query[Any], Answer] = {}
        self._older: dict[Query[Any], Answer] = {}

    def __call__(self, query: Query[A], /) -> A:
        if query not in self._recent:
            self._recent[query] = self._older[query] if query in self._older else self._answer(query)
        return cast(A, self._recent[query])

    def age(self) -> None:
        """Between rounds: once there are many answers, drop those that were not used since the last time."""
        if len(self._recent) > MAX_KNOWN_FACTS:
            self._recent, self._older = {}, self._recent

    def forget(self) -> None:
        """The commits that answers name may be gone from the private repository."""
        self._recent, self._older = {}, {}
