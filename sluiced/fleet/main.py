"""The entry of `sluice-fleet`: the table of commands."""

import importlib

import click

from sluiced import __version__
from sluiced.fleet.context import Fleet, shared_options
from sluiced.terminal import command_line

# Each command's place under `sluiced.fleet`, which is imported only when it is used, and its summary.
COMMANDS = {
    "add": ("commands.registering:add", "Register projects, by path or glob."),
    "remove": ("commands.registering:remove", "Take a path or glob out of the registry."),
    "projects": ("commands.projects:command", "List the projects, and what is wrong with any."),
    "memory": ("commands.memory:command", "Show every project's memory index."),
    "tools": ("commands.tools:command", "Show who has which skill, hook and MCP server."),
    "search": ("search.command:command", "Search the notes and code of all the projects."),
    "allow": ("search.allow:command", "Let searches ask a project's endpoint."),
    "status": ("commands.status:command", "Show each project's merge queue."),
    "bootstrap": ("commands.bootstrap:command", "Scaffold a new project, and register it."),
    "mcp": ("commands.mcp:command", "Serve the reading commands as MCP tools."),
}


class _Commands(command_line.LazyCommands):
    summaries = {name: summary for name, (_, summary) in COMMANDS.items()}  # noqa: RUF012

    def load(self, ctx: click.Context, name: str) -> click.Command:
        module, _, attribute = COMMANDS[name][0].partition(":")
        command: click.Command = getattr(importlib.import_module(f"sluiced.fleet.{module}"), attribute)
        return command


@click.group(
    "sluice-fleet",
    cls=_Commands,
    context_settings=command_line.SETTINGS,
    epilog="Example: sluice-fleet --root ~/work search 'retry budget'",
)
@click.version_option(__version__, message="sluice-fleet %(version)s")
@shared_options
def cli() -> None:
    """One read-only view over many projects: their memory, their tools and their merge queues."""


def run(arguments: list[str]) -> int:
    """Run one command line and return its exit code."""
    options = arguments[: arguments.index("--")] if "--" in arguments else arguments
    fleet = Fleet(json="--json" in options)
    return command_line.run(cli, arguments, fleet, as_json=fleet.json)


def main() -> None:
    command_line.main(run)
