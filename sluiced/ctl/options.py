"""The options and value types that commands share."""

from collections.abc import Callable
from pathlib import Path
from typing import Any, TypeVar

import click

from sluice_core.base.limits import MAX_PRIORITY
from sluiced.client.session import Session

F = TypeVar("F", bound=Callable[..., Any])


def _remember(ctx: click.Context, option: click.Parameter, value: Any) -> None:
    session = ctx.ensure_object(Session)
    if option.name == "directory":
        session.directory = session.directory.joinpath(*value)  # Each is relative to the last, as with git.
    elif option.name == "remote" and value is not None:
        session.remote = value


def shared_options(function: F) -> F:
    """`--json`, `-C` and `--remote`, which may come before or after the command."""
    common: dict[str, Any] = {"expose_value": False, "callback": _remember}
    for option in (
        click.option("--json", is_flag=True, help="Print JSON, errors included.", expose_value=False),
        click.option("--remote", metavar="NAME", help="The remote to talk to.  [default: origin]", **common),
        click.option("-C", "directory", type=Path, multiple=True, metavar="DIR", help="Run in DIR.", **common),
    ):
        function = option(function)
    return function


def with_session(function: Callable[..., Any]) -> Callable[..., Any]:
    """Give a command the shared options, and as its first argument the `Session` that they describe."""
    return shared_options(click.pass_obj(function))


def _seconds(ctx: click.Context, option: click.Parameter, value: str | None) -> float | None:
    if value is None:
        return None
    from sluice_core.base.units import parse_duration

    try:
        return parse_duration(value)
    except ValueError as error:
        raise click.BadParameter(str(error)) from None


class _Priority(click.IntRange):
    name = "whole number"  # Click's errors use it.


def priority_option(default: int | None) -> Callable[[F], F]:
    kind = _Priority(-MAX_PRIORITY, MAX_PRIORITY)
    return click.option("--priority", type=kind, default=default, metavar="N", help="Higher goes first.")


def timeout_option(help: str, default: str = "9m") -> Callable[[F], F]:
    return click.option("--timeout", "timeout_s", metavar="T", callback=_seconds, help=f"{help}  [default: {default}]")


branch_option = click.option("--to", "branch", metavar="BRANCH", help="The branch.  [default: the remote's default]")


def moment_option(name: str, help: str) -> Callable[[F], F]:
    def read(ctx: click.Context, option: click.Parameter, value: str | None) -> float | None:
        from sluiced.system.clock import parse_moment

        try:
            return None if value is None else parse_moment(value, is_ahead=False)
        except ValueError as error:
            raise click.BadParameter(str(error)) from None

    return click.option(name, metavar="WHEN", callback=read, help=f"{help}: 12h, 17:00 or 2030-01-31T17:00.")


def name_option(help: str) -> Callable[[F], F]:
    return click.option("--as", "name", metavar="NAME", help=f"{help}  [default: SLUICE_AGENT, or the git e-mail]")
