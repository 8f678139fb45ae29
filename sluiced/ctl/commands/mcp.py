"""`sluicectl mcp`: serve the agent's loop over the Model Context Protocol."""

import os

import click

from sluiced.client.session import Session
from sluiced.ctl.options import with_session
from sluiced.system import processes

_AGENT = "SSH_AUTH_SOCK"


def _find_ssh_agent() -> None:
    """Clients start a server with almost no variables, so it takes this one from the nearest process above it."""
    if _AGENT in os.environ:
        return
    for pid, _ in processes.ancestors(os.getppid()):
        if address := processes.variable(pid, _AGENT):
            os.environ[_AGENT] = address
            return


@click.command("mcp", epilog="Example: sluicectl mcp -C ~/work/shop")
@with_session
def command(session: Session) -> None:
    """Serve an agent's commands as MCP tools, on stdin and stdout: submit, wait, status, logs, check and the rest."""
    from sluiced.ctl.mcp_tools import INSTRUCTIONS, Tools
    from sluiced.terminal.mcp_server import Tool, build

    _find_ssh_agent()
    tools = Tools(session.directory, session.remote)
    reading: list[Tool] = [tools.wait, tools.status, tools.logs, tools.forecast, tools.history, tools.stats]
    reading += [tools.unlanded]
    writing: list[Tool] = [tools.submit, tools.withdraw, tools.retry, tools.undo, tools.inbox]
    writing += [tools.check, tools.checkout]
    build("sluice", INSTRUCTIONS, reading=reading, writing=writing).run()
