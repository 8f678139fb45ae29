"""Answers that are asked for once in a round, such as an account's rights."""

from collections.abc import Callable
from functools import wraps
from typing import Any, Concatenate, ParamSpec, TypeVar, cast

T = TypeVar("T")
P = ParamSpec("P")
Owner = TypeVar("Owner", bound="Remembering")


class Remembering:
    def __init__(self) -> None:
        self.answers: dict[tuple[object, ...], Any] = {}

    def forget(self) -> None:
        self.answers = {}


def once_a_round(method: Callable[Concatenate[Owner, P], T]) -> Callable[Concatenate[Owner, P], T]:
    @wraps(method)
    def remembered(owner: Owner, /, *args: P.args, **kwargs: P.kwargs) -> T:
        if (key := (method.__name__, *args)) not in owner.answers:
            owner.answers[key] = method(owner, *args, **kwargs)
        return cast(T, owner.answers[key])

    return remembered
