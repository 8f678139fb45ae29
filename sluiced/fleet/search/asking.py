"""Asking projects' endpoints over MCP, several at once and each under a deadline.

MCP has no standard search, so the tool is the one named `search`, or else one with such a word in its name that does
not say it writes. Its answer is text to show: a place that it names counts only if it lies inside the project.
"""

import json
import logging
from collections.abc import Iterator, Mapping, Sequence
from itertools import islice
from pathlib import Path
from typing import Any

import anyio
from mcp import Client
from mcp.types import CallToolResult, TextContent, Tool

from sluice_core.base.text import one_line
from sluiced.fleet.project import DESCRIPTOR, inside
from sluiced.fleet.search import transports
from sluiced.fleet.search.endpoint import Endpoint
from sluiced.fleet.search.hit import Hit
from sluiced.fleet.search.words import MAX_SNIPPET_CHARS

MAX_ENDPOINT_S = 10
MAX_ENDPOINTS_AT_ONCE = 16

Answer = list[Hit] | str  # Or why there is none.

_TOOL_WORDS = ("search", "query", "retrieve", "find")
_LIMITS = ("limit", "top_k", "k", "max_results", "n_results")
_MOST_ASKED = 50
_PATH_CHARS = 1_024


class _Refused(Exception):
    """The server spoke MCP, but gave no answer."""


def ask(endpoints: Mapping[Path, Endpoint], query: str, limit: int) -> dict[Path, Answer]:
    logging.getLogger("mcp").setLevel(logging.CRITICAL)  # It would print a server's words, with tracebacks.
    answers: dict[Path, Answer] = {}

    async def one(root: Path, turns: anyio.Semaphore) -> None:
        async with turns:
            answers[root] = await _answer(root, endpoints[root], query, min(limit, _MOST_ASKED))

    async def every() -> None:
        turns = anyio.Semaphore(MAX_ENDPOINTS_AT_ONCE)
        async with anyio.create_task_group() as tasks:
            for root in endpoints:
                tasks.start_soon(one, root, turns)

    anyio.run(every)
    return {root: answers[root] for root in endpoints}


async def _answer(root: Path, endpoint: Endpoint, query: str, limit: int) -> Answer:
    transport = transports.url(endpoint) if isinstance(endpoint, str) else transports.command(endpoint, str(root))
    try:
        with anyio.fail_after(MAX_ENDPOINT_S):
            async with Client(transport, mode="legacy") as client:
                tool = _search_tool((await client.list_tools()).tools)
                result = await client.call_tool(tool.name, _arguments(tool, query, limit))
        base = _indexed_directory(root) if "refresh_index" in tool.input_schema["properties"] else root
        return [hit for part in islice(_results(result), limit) if (hit := _hit(root, base, part))]
    except TimeoutError:
        return "endpoint timed out"
    except Exception as error:  # Whatever another's server does, the search goes on without it.
        while isinstance(error, ExceptionGroup):
            error = error.exceptions[0]
        if isinstance(error, transports.TooMuch):
            return "endpoint sent too much"
        return f"endpoint {error}" if isinstance(error, _Refused) else "endpoint failed"


def _indexed_directory(root: Path) -> Path:
    """cocoindex-code's paths start at the nearest directory that it has indexed, which may hold many projects."""
    return next((path for path in (root, *root.parents) if (path / ".cocoindex_code/settings.yml").is_file()), root)


def _search_tool(tools: Sequence[Tool]) -> Tool:
    reading = [tool for tool in tools if not (tool.annotations and tool.annotations.read_only_hint is False)]
    likely = [part for word in _TOOL_WORDS for part in reading if word in part.name.lower()]
    for tool in [tool for tool in tools if tool.name == "search"] + likely:
        if _query_field(tool):
            return tool
    raise _Refused("has no search tool")


def _query_field(tool: Tool) -> str | None:
    fields = tool.input_schema.get("properties", {})
    texts = [name for name in tool.input_schema.get("required", []) if fields.get(name, {}).get("type") == "string"]
    return next((name for name in ("query", "q", "question", "text", *texts) if name in fields), None)


def _arguments(tool: Tool, query: str, limit: int) -> dict[str, Any]:
    # Unless told not to, cocoindex-code waits for its index to be brought up to date.
    wanted = {**dict.fromkeys(_LIMITS, limit), "refresh_index": False, str(_query_field(tool)): query}
    return {name: value for name, value in wanted.items() if name in tool.input_schema["properties"]}


def _results(result: CallToolResult) -> Iterator[Any]:
    if result.is_error:
        raise _Refused("reported an error")
    if result.structured_content:
        yield from _items(result.structured_content)
    else:
        yield from _items([part.text for part in result.content if isinstance(part, TextContent)])


def _items(value: Any) -> Iterator[Any]:
    """The results, out of whatever lists, envelopes and JSON text they come in."""
    match value:
        case {"success": False}:
            raise _Refused("reported an error")
        case {"results": inner} | {"hits": inner} | {"matches": inner} | {"result": inner}:
            yield from _items(inner)
        case list():
            for part in value:
                yield from _items(part)
        case dict():
            yield value
        case str() if value.strip():
            try:
                parsed = json.loads(value)
            except ValueError:
                parsed = None
            yield from _items(parsed) if isinstance(parsed, list | dict) else [{"text": value}]


def _hit(root: Path, base: Path, result: dict[str, Any]) -> Hit | None:
    def field(kind: type, *names: str) -> Any:
        return next((result[name] for name in names if type(result.get(name)) is kind), None)

    snippet = one_line(field(str, "content", "snippet", "text", "chunk") or json.dumps(result), MAX_SNIPPET_CHARS)
    written = field(str, "file_path", "path", "file", "source") or ""
    if not written:  # The place that names the endpoint is the nearest to a source that there is.
        return Hit(str(root), DESCRIPTOR, 1, snippet, ("rag",))
    real = inside(root, base / written) if len(written) < _PATH_CHARS else None
    if real is None:
        return None
    line = max(1, field(int, "start_line", "line", "line_number") or 1)
    return Hit(str(root), str(real.relative_to(root)), line, snippet, ("rag",))
