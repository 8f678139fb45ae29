"""`sluicectl completion`: the script that teaches a shell the commands, their options, ids and branches."""

import threading
from collections.abc import Callable
from contextlib import suppress

import click
from click.shell_completion import CompletionItem, get_completion_class

from sluice_core.base.limits import MAX_SUBJECT_CHARS
from sluice_core.base.text import one_line
from sluiced.client.session import Session
from sluiced.ctl.options import shared_options
from sluiced.system.errors import SluiceError
from sluiced.terminal import output

MAX_COMPLETION_S = 2


def _ids(session: Session) -> list[CompletionItem]:
    alarm = threading.Timer(MAX_COMPLETION_S, session.client.interrupt)
    alarm.start()
    try:
        branches = session.ask("status")["branches"]
    finally:
        alarm.cancel()
    return [
        CompletionItem(report["id"], help=one_line(f"{report['state']}: {report['subject']}", MAX_SUBJECT_CHARS))
        for branch in branches
        for report in (*branch["submissions"], *branch["recent"])
    ]


def _names_under(session: Session, folder: str) -> list[CompletionItem]:
    refs = session.clone.git.run("for-each-ref", "--format=%(refname)", folder).text.splitlines()
    return [CompletionItem(ref.removeprefix(folder)) for ref in refs if ref != f"{folder}HEAD"]


def _targets(session: Session) -> list[CompletionItem]:
    return _names_under(session, f"refs/remotes/{session.clone.remote_name}/")


def _revisions(session: Session) -> list[CompletionItem]:
    return _names_under(session, "refs/heads/")


_CHOICES = {"id": _ids, "after": _ids, "allow": _ids, "branch": _targets, "to": _targets, "rev": _revisions}


class _Completed(click.types.StringParamType):
    def __init__(self, choices: Callable[[Session], list[CompletionItem]]) -> None:
        self._choices = choices

    def shell_complete(self, ctx: click.Context, param: click.Parameter, incomplete: str) -> list[CompletionItem]:
        with suppress(SluiceError, OSError):  # An error would land in the middle of the line being typed.
            choices = self._choices(ctx.ensure_object(Session))
            return [choice for choice in choices if choice.value.startswith(incomplete)]
        return []


def teach(command: click.Command) -> None:
    """Parameters are known by their names, so no command need import this module."""
    for param in command.params:
        if param.name in _CHOICES and param.type is click.STRING:
            param.type = _Completed(_CHOICES[param.name])
    for below in command.commands.values() if isinstance(command, click.Group) else ():
        teach(below)


@click.command("completion", epilog="Example: sluicectl completion bash >> ~/.bashrc")
@click.argument("shell", type=click.Choice(["bash", "zsh", "fish"]))
@shared_options
@click.pass_context
def command(ctx: click.Context, shell: str) -> None:
    """Print the script that makes a shell complete commands, options, ids and branches.

    Evaluate it in ~/.bashrc, or in ~/.zshrc after compinit. For fish, save it as
    ~/.config/fish/completions/sluicectl.fish.
    """
    kind = get_completion_class(shell)
    assert kind
    script = kind(ctx.find_root().command, {}, "sluicectl", "_SLUICECTL_COMPLETE").source()
    output.show({"shell": shell, "script": script}, lambda _: [[script]], as_json=ctx.ensure_object(Session).json)
