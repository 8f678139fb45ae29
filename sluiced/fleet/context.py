"""What one run of `sluice-fleet` works on, and the options that every command takes to say so."""

from collections.abc import Callable, Sequence
from functools import cached_property
from typing import Any, TypeVar

import click

from sluiced.fleet.discover import discover
from sluiced.fleet.project import Project
from sluiced.system.environment import absolute

F = TypeVar("F", bound=Callable[..., Any])


class Fleet:
    """The projects are found once, when first needed, so a server makes a new one for each call."""

    def __init__(self, roots: Sequence[str] = (), *, json: bool = False) -> None:
        self.roots, self.json = list(roots), json

    @cached_property
    def projects(self) -> list[Project]:
        return discover(self.roots)


def _remember(ctx: click.Context, option: click.Parameter, roots: Sequence[str]) -> None:
    ctx.ensure_object(Fleet).roots += [str(absolute(root)) for root in roots]


def shared_options(function: F) -> F:
    """`--json` and `--root`, which may come before or after the command."""
    about = "Read the projects at or below DIR; may be repeated.  [default: the registry]"
    root = click.option("--root", multiple=True, metavar="DIR", help=about, expose_value=False, callback=_remember)
    return root(click.option("--json", is_flag=True, help="Print JSON, errors included.", expose_value=False)(function))


def with_fleet(function: Callable[..., Any]) -> Callable[..., Any]:
    """Give a command the shared options, and as its first argument the `Fleet` that they describe."""
    return shared_options(click.pass_obj(function))
