"""What the command lines share: commands that load when used, and the one place where an error is shown."""

import gc
import io
import os
import sys
from abc import ABC, abstractmethod
from collections.abc import Callable, Mapping

import click

from sluiced.system.errors import BadInput, as_known
from sluiced.terminal import output

SETTINGS = {"help_option_names": ["-h", "--help"], "max_content_width": 100}
_INTERRUPTED, _PIPE_CLOSED = 130, 141  # As a shell reports SIGINT and SIGPIPE.


class LazyCommands(click.Group, ABC):
    summaries: Mapping[str, str]

    @abstractmethod
    def load(self, ctx: click.Context, name: str) -> click.Command:
        """Import one of the commands that `summaries` lists."""

    def list_commands(self, ctx: click.Context) -> list[str]:
        return list(self.summaries)

    def get_command(self, ctx: click.Context, cmd_name: str) -> click.Command | None:
        if cmd_name in self.summaries:
            return self.load(ctx, cmd_name)
        if ctx.resilient_parsing:
            return None
        import difflib

        nearest = " or ".join(difflib.get_close_matches(cmd_name, self.summaries, n=2))
        hint = f"did you mean {self.name} {nearest}?" if nearest else f"{self.name} --help lists the commands"
        raise BadInput("usage", f"there is no command {cmd_name!r}", hint)

    def format_commands(self, ctx: click.Context, formatter: click.HelpFormatter) -> None:
        with formatter.section("Commands"):
            formatter.write_dl(list(self.summaries.items()))

    def invoke(self, ctx: click.Context) -> object:
        try:
            return super().invoke(ctx)
        except BrokenPipeError:  # Left to click it would exit 1, which means `failed`.
            return _unread()


def _unread() -> int:
    os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())  # Or the flush at exit would fail too.
    return _PIPE_CLOSED


def run(cli: click.Group, arguments: list[str], context: object, *, as_json: bool) -> int:
    """Run one command line and return its exit code."""
    if arguments[:1] == ["help"]:  # As git takes it.
        arguments = [*arguments[1:], "--help"]
    try:
        return int(cli.main(arguments, prog_name=cli.name, standalone_mode=False, obj=context) or 0)
    except (click.Abort, KeyboardInterrupt):
        return _INTERRUPTED
    except click.exceptions.NoArgsIsHelpError as error:
        error.show()
        return BadInput.exit_code
    except Exception as error:
        if os.environ.get("SLUICE_DEBUG"):
            raise
        known = as_known(error)
        if isinstance(error, click.UsageError):
            path = error.ctx.command_path if error.ctx else cli.name
            known = BadInput("usage", error.format_message(), f"{path} --help")
        output.show_error(known, as_json=as_json)
        return known.exit_code


def main(run_line: Callable[[list[str]], int]) -> None:
    for stream in (sys.stdout, sys.stderr):
        if isinstance(stream, io.TextIOWrapper):
            stream.reconfigure(errors="replace")  # A subject may not fit the terminal's encoding.
    gc.freeze()  # Searching the modules for garbage, now or at exit, would take a tenth of a short command.
    try:
        code = run_line(sys.argv[1:])
    except BrokenPipeError:  # While an error was being shown.
        code = _unread()
    gc.freeze()
    sys.exit(code)
