"""An MCP server with the `search` tool of cocoindex-code, whose query chooses how it behaves.

It serves on stdio, or with a descriptor's number on that listening socket.
"""

import os
import socket
import sys

import anyio
import uvicorn
from mcp.server import MCPServer
from pydantic import BaseModel

server = MCPServer("endpoint", log_level="CRITICAL")


class Found(BaseModel):
    success: bool
    results: list[dict] = []


@server.tool()
async def search(query: str, limit: int = 5, refresh_index: bool = True) -> Found:
    if "hang" in query:
        await anyio.sleep_forever()
    if "settings" in query:
        return Found(success=True, results=[{"text": f"quokka {name}"} for name in os.environ])
    content = "x" * 5_000_000 if "flood" in query else f"\x1b[31m{query} refresh={refresh_index} {sys.argv[2:]}"
    results = [{"file_path": path, "content": content, "start_line": 7} for path in ("src/a.py", "../outside.py")]
    return Found(success="fail" not in query, results=results)


if sys.argv[1] == "stdio":
    server.run()
else:
    config = uvicorn.Config(server.streamable_http_app(json_response=True), log_level="critical")
    uvicorn.Server(config).run([socket.socket(fileno=int(sys.argv[1]))])
