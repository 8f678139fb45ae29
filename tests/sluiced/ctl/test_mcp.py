"""`sluicectl mcp` as a process, driven by the SDK's client."""

import json
from functools import partial

import anyio
import pytest
from mcp import Client, StdioServerParameters

pytestmark = pytest.mark.slow


async def call(client, tool, failed=False, **arguments):
    result = await client.call_tool(tool, arguments)
    assert result.is_error == failed, result
    assert json.loads(result.content[0].text) == result.structured_content
    return result.structured_content


def test_an_agent_submits_mends_and_lands(world, remote, clone):
    env = world.env() | {"SLUICE_AGENT": "agent-7"}
    server = StdioServerParameters(command=str(world.bin / "sluicectl"), args=["mcp"], env=env, cwd=clone.path)

    async def story():
        async with Client(server) as client:
            use = partial(call, client)
            tools = {tool.name: tool for tool in (await client.list_tools()).tools}
            assert set(tools) == {"submit", "wait", "status", "logs", "forecast", "withdraw", "retry", "undo", "inbox"}
            assert set(tools["wait"].input_schema["properties"]) == {"id", "timeout", "directory"}
            assert (await use("status", failed=True, id="nosuchid"))["error"]["code"] == "unknown_id"
            assert (await use("wait", failed=True, timeout="soon"))["error"]["code"] == "usage"
            assert (await use("forecast"))["state"] == "clean"

            clone.commit({"bad": "1 != 2\n"})
            first = await use("submit", priority=2)
            assert (first["submitter"], first["priority"]) == ("agent-7", 2)
            assert (await use("withdraw", failed=True, submission="another"))["error"]["code"] == "usage"
            assert (await use("submit", failed=True, after="nosuchid"))["error"]["code"] == "unknown_id"
            assert (await use("wait", timeout=0))["waiting"]
            with anyio.move_on_after(1):  # A call that is given up must not hold the server.
                await use("wait", timeout="1h")
            assert (await use("withdraw"))["state"] == "withdrawn"

            second = await use("retry")
            world.daemon(remote)
            assert (await use("wait", timeout="3m"))["failed_checks"] == ["tests"]
            assert "1 != 2" in (await use("logs"))["logs"][0]["log"]
            clone.commit({"bad": None})
            third = await use("submit")
            assert (await use("wait", id=third["id"], timeout="3m"))["commit"] == remote.tip()
            told = [outcome["id"] for outcome in (await use("inbox", ack=True))["outcomes"]]
            assert told == [first["id"], second["id"], third["id"]]
            assert (await use("inbox"))["outcomes"] == []

    anyio.run(story)
