"""A cache of git's answers, and the loop that calls the core again until it has every answer that it needs."""

from collections.abc import Callable, Mapping
from typing import Any, TypeVar

from sluice_core.model.facts import Answer, Facts, Need, Query

MAX_KNOWN_FACTS = 2_000

T = TypeVar("T")
Answers = Mapping[Query[Any], Answer]


class _Generation(dict[Query[Any], Answer]):
    """Answers that were used lately. One that is used again moves up from the generation before."""

    def __init__(self, before: Answers) -> None:
        self._before = before

    def __missing__(self, query: Query[Any]) -> Answer:
        self[query] = answer = self._before[query]
        return answer

    def __contains__(self, query: object) -> bool:
        return super().__contains__(query) or query in self._before


class FactCache:
    def __init__(self, answer: Callable[[Query[Any]], Answer]) -> None:
        self._answer = answer
        self._answers = _Generation({})

    def settle(self, decide: Callable[[Answers], T | Need]) -> T:
        if len(self._answers) > MAX_KNOWN_FACTS:
            self._answers = _Generation(dict(self._answers))
        while isinstance(result := decide(self._answers), Need):
            for query in result.queries:
                self._answers[query] = self._answer(query)
        return result

    def work_out(self, rule: Callable[[Facts], T]) -> T:
        """For a rule of the core that raises its `Need`."""

        def attempt(answers: Answers) -> T | Need:
            try:
                return rule(Facts(answers))
            except Need as need:
                return need

        return self.settle(attempt)

    def forget(self) -> None:
        """The commits that answers name may be gone from the private repository."""
        self._answers = _Generation({})
