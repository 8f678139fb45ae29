"""MCP connections to a server that is not trusted: each reads a bounded number of bytes, and ends when it is left."""

import os
import re
import signal
import subprocess
from collections.abc import AsyncIterator, Sequence
from contextlib import asynccontextmanager, suppress
from typing import Any
from urllib.parse import urlsplit

import anyio
import httpx2
from anyio.streams.buffered import BufferedByteReceiveStream
from mcp.client.stdio import get_default_environment
from mcp.client.streamable_http import streamable_http_client
from mcp.shared.message import SessionMessage
from mcp.types import jsonrpc_message_adapter

from sluice_core.base.limits import MIB

MAX_ENDPOINT_BYTES = 4 * MIB

# Where a program keeps its files, and what its user has opted out of.
_SETTINGS = re.compile(r"LANG|TMPDIR|DO_NOT_TRACK|HF_HOME|(XDG|LC|HF_HUB|COCOINDEX_CODE|COCOINDEX_DISABLE)_\w+")


class TooMuch(Exception):
    """The server sent more than any answer needs."""


@asynccontextmanager
async def command(argv: Sequence[str], directory: str) -> AsyncIterator[Any]:
    """Run with no shell, and with none of the user's secrets in its environment."""
    env = get_default_environment() | {name: value for name, value in os.environ.items() if _SETTINGS.fullmatch(name)}
    process = await anyio.open_process(argv, cwd=directory, env=env, stderr=subprocess.DEVNULL, start_new_session=True)
    received, incoming = anyio.create_memory_object_stream[SessionMessage | Exception]()
    outgoing, to_send = anyio.create_memory_object_stream[SessionMessage]()

    async def read() -> None:
        assert process.stdout
        lines, left = BufferedByteReceiveStream(process.stdout), MAX_ENDPOINT_BYTES
        with received, suppress(anyio.IncompleteRead, anyio.BrokenResourceError):
            while left > 0:
                try:
                    line = await lines.receive_until(b"\n", left)
                except anyio.DelimiterNotFound:
                    break
                left -= len(line) + 1
                if left < 0:
                    break
                await anyio.lowlevel.checkpoint()  # Lines already buffered must not outlast the deadline.
                with suppress(ValueError):  # Servers print banners.
                    await received.send(SessionMessage(jsonrpc_message_adapter.validate_json(line)))
            raise TooMuch

    async def write() -> None:
        assert process.stdin
        async for outgoing in to_send:
            await process.stdin.send(
                outgoing.message.model_dump_json(by_alias=True, exclude_unset=True).encode() + b"\n"
            )

    try:
        with incoming, outgoing, to_send:
            async with anyio.create_task_group() as tasks:
                tasks.start_soon(read)
                tasks.start_soon(write)
                yield incoming, outgoing
                tasks.cancel_scope.cancel()
    finally:
        with anyio.CancelScope(shield=True):
            if process.stdin:
                with suppress(OSError, anyio.BrokenResourceError), anyio.move_on_after(0.5):
                    await process.stdin.aclose()
                    await process.wait()
            with suppress(ProcessLookupError, PermissionError):
                os.killpg(process.pid, signal.SIGKILL)
            with anyio.move_on_after(1):
                await process.aclose()


class _Bounded(httpx2.AsyncByteStream):
    def __init__(self, stream: httpx2.AsyncByteStream) -> None:
        self._stream = stream

    async def __aiter__(self) -> AsyncIterator[bytes]:
        size = 0
        async for chunk in self._stream:
            size += len(chunk)
            if size > MAX_ENDPOINT_BYTES:
                raise TooMuch
            yield chunk

    async def aclose(self) -> None:
        await self._stream.aclose()


async def _bound(response: httpx2.Response) -> None:
    if response.headers.get("content-encoding", "identity") != "identity":  # It could unpack to any size.
        raise TooMuch
    assert isinstance(response.stream, httpx2.AsyncByteStream)
    response.stream = _Bounded(response.stream)


@asynccontextmanager
async def url(address: str) -> AsyncIterator[Any]:
    """Only this address was allowed, so a redirect to another host is not followed."""
    client = httpx2.AsyncClient(
        headers={"accept-encoding": "identity"},
        event_hooks={"response": [_bound]},
        timeout=None,  # The caller's deadline covers the whole exchange.
        trust_env=urlsplit(address).hostname not in ("localhost", "127.0.0.1", "::1"),  # No proxy can reach these.
    )
    async with client, streamable_http_client(address, http_client=client) as streams:
        yield streams
