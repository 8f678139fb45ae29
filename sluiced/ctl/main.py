"""The entry of `sluicectl`: the table of commands."""

import gc
import importlib
from contextlib import suppress

gc.disable()  # Imports leave no garbage, and searching for it would add a fifteenth to their time.
try:
    import click

    from sluiced import __version__
    from sluiced.client.session import Session
    from sluiced.ctl.options import shared_options
    from sluiced.git.clone import Clone
    from sluiced.system.errors import SluiceError
    from sluiced.terminal import command_line, output
finally:
    gc.freeze()
    gc.enable()

_IN_BRANCH = ("pause", "resume", "recheck", "accept", "restore")
# Each other is the `command` of the module of that name, which is imported only when it is used.
COMMANDS = {
    "init": "Write a policy for this repository.",
    "submit": "Queue a commit.",
    "wait": "Follow a submission to its outcome.",
    "status": "Show the queue, or one submission.",
    "withdraw": "Take a submission out of the queue.",
    "retry": "Queue a failed submission again.",
    "reorder": "Change a submission's priority, or what it lands after.",
    "forecast": "Say what a commit would conflict with.",
    "inbox": "Show your outcomes until you acknowledge them.",
    "unlanded": "List rejected work that nobody came back for.",
    "history": "Show what happened, in order.",
    "logs": "Print or follow the output of a submission's checks.",
    "checkout": "Check out the merge that failed or conflicted.",
    "check": "Run the policy on the working tree.",
    "repair": "Try the policy's repairs on the working tree.",
    "pause": "Hold a branch.",
    "resume": "Let a paused branch land again.",
    "stats": "Show time to land, and the slowest and flakiest checks.",
    "flakes": "List the flaky tests.",
    "hosts": "List the peers and what they are running.",
    "hooks": "Enqueue on push, and guard a branch.",
    "doctor": "Probe the set-up, and say how to mend it.",
    "undo": "Take a landed submission back.",
    "approve": "Let in a submission that waits for approval.",
    "verify": "Audit the branch from this clone alone.",
    "recheck": "Test a red tip again.",
    "restore": "Bring lost records back from this host's copy.",
    "accept": "Go on from a rewind, or without lost records.",
    "migrate": "Move the records to another profile.",
    "mcp": "Serve these commands to an agent as MCP tools.",
    "completion": "Print a shell's completion script.",
}


class _Commands(command_line.LazyCommands):
    summaries = COMMANDS

    def load(self, ctx: click.Context, name: str) -> click.Command:
        module, attribute = ("branch", f"{name}_command") if name in _IN_BRANCH else (name, "command")
        command: click.Command = getattr(importlib.import_module(f"sluiced.ctl.commands.{module}"), attribute)
        if ctx.resilient_parsing:  # A shell is completing a word.
            importlib.import_module("sluiced.ctl.commands.completion").teach(command)
        return command


@click.group(
    "sluicectl", cls=_Commands, context_settings=command_line.SETTINGS, epilog="Example: sluicectl submit --wait"
)
@click.version_option(__version__, message="sluicectl %(version)s")
@shared_options
def cli() -> None:
    """Submit commits to a sluice merge queue, and see what becomes of them."""


def _mention_displaced_hooks(clone: Clone) -> None:
    """Pushes are not being queued, and nothing else would say so."""
    from sluiced.hooks.settings import read_setup

    with suppress(SluiceError, OSError):
        if setup := read_setup(clone.common_dir):
            from sluiced.hooks.install import fault, mending_command

            if why := fault(clone, setup):
                output.warn(f"pushes are not being queued: {why}")
                output.say(*output.hint_line(mending_command(clone, setup)))


def run(arguments: list[str]) -> int:
    """Run one command line and return its exit code."""
    # Known before parsing, so that an error in the parsing is JSON too.
    session = Session(json="--json" in arguments)
    session.on_open = _mention_displaced_hooks
    return command_line.run(cli, arguments, session, as_json=session.json)


def main() -> None:
    command_line.main(run)
