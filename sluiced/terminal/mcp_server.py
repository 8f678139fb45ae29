"""An MCP server made of plain functions that return reports.

A function's name, docstring and annotations describe its tool. It runs in a thread, so it may block. An error
becomes a tool error that holds the same JSON as a command prints, and the server goes on. An argument that a tool
does not take is an error too.
"""

import json
import threading
import time
from collections.abc import Awaitable, Callable, Iterable, Mapping
from concurrent.futures import ThreadPoolExecutor, wait
from functools import partial, wraps
from typing import Any, TypeVar

from anyio import from_thread, to_thread
from mcp.server import MCPServer
from mcp.server.mcpserver import Context
from mcp.types import CallToolResult, InputRequiredResult, TextContent, ToolAnnotations

from sluice_core.policy.table import quoted
from sluiced import __version__
from sluiced.system.errors import BadInput, as_known, error_report

R = TypeVar("R")

_ALIVE_EVERY_S = 1.0

Tool = Callable[..., Mapping[str, Any]]
Call = Context  # A tool with a parameter of this type is given its call, for `tell_progress`.


class _Server(MCPServer[Any]):
    async def call_tool(
        self, name: str, arguments: dict[str, Any], context: Context[Any, Any] | None = None
    ) -> CallToolResult | InputRequiredResult:
        """The SDK drops a misspelt argument, and the tool would then act on its default: another branch, or id."""
        for tool in await self.list_tools():
            known = tool.input_schema.get("properties", {})
            if tool.name == name and (unknown := [argument for argument in arguments if argument not in known]):
                hint = f"it takes {', '.join(known) or 'none'}"
                error = BadInput("usage", f"{name} has no argument {quoted(unknown[0])}", hint)
                return _result(error_report(error), failed=True)
        return await super().call_tool(name, arguments, context)


def build(name: str, instructions: str, *, reading: Iterable[Tool], writing: Iterable[Tool] = ()) -> MCPServer[Any]:
    """Its `run()` serves on stdin and stdout. Clients are told that the `reading` tools change nothing."""
    server = _Server(name, instructions=instructions, version=__version__, log_level="WARNING")
    for tools, read_only in ((reading, True), (writing, False)):
        for tool in tools:
            server.add_tool(_served(tool), annotations=ToolAnnotations(read_only_hint=read_only))
    return server


def tell_progress(call: Call, elapsed_s: float, message: str) -> None:
    """From a tool's thread. It raises once the client has cancelled or gone, which ends the tool."""
    from_thread.check_cancelled()
    from_thread.run(call.report_progress, elapsed_s, None, message)


def until_cancelled(call: Call, work: Callable[[threading.Event], R]) -> R:
    """From a tool's thread. Long work is shown to be alive, and its event is set if the client cancels or goes."""
    cancel, start = threading.Event(), time.monotonic()
    with ThreadPoolExecutor(1) as pool:
        future = pool.submit(work, cancel)
        try:
            while not wait([future], _ALIVE_EVERY_S).done:
                tell_progress(call, time.monotonic() - start, "running")
        finally:
            cancel.set()
        return future.result()


def _served(tool: Tool) -> Callable[..., Awaitable[CallToolResult]]:
    @wraps(tool)
    async def serve(**arguments: Any) -> CallToolResult:
        try:
            return _result(dict(await to_thread.run_sync(partial(tool, **arguments))), failed=False)
        except Exception as error:
            return _result(error_report(as_known(error)), failed=True)

    return serve


def _result(report: dict[str, Any], *, failed: bool) -> CallToolResult:
    text = TextContent(type="text", text=json.dumps(report))
    return CallToolResult(content=[text], structured_content=report, is_error=failed)
