"""`sluicectl mcp` as a process, driven by the SDK's client."""

import json
from functools import partial

import anyio
import pytest
from mcp import Client, StdioServerParameters

pytestmark = pytest.mark.slow

TOOLS = {"submit", "wait", "status", "logs", "forecast", "withdraw", "retry", "undo", "inbox"}
TOOLS |= {"check", "checkout", "history", "stats", "unlanded"}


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
            assert set(tools) == TOOLS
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
            third = await use("submit", drops_tests="it was wrong")
            assert third["drops_tests"] == "it was wrong"
            assert (await use("wait", id=third["id"], timeout="3m"))["commit"] == remote.tip()
            told = [outcome["id"] for outcome in (await use("inbox", ack=True))["outcomes"]]
            assert told == [first["id"], second["id"], third["id"]]
            assert (await use("inbox"))["outcomes"] == []

    anyio.run(story)


def test_replies_are_small_however_much_has_happened_and_the_rest_comes_on_request(world):
    remote = world.remote(world.witness.policy(tests="test ! -e bad || { seq 100000; exit 1; }"))
    clone = remote.clone()
    ids = [clone.offer({name: name}, subject="A long subject " * 12) for name in (*"abcdef", "bad")]
    world.settle(remote, slots=2)
    server = StdioServerParameters(command=str(world.bin / "sluicectl"), args=["mcp"], env=world.env(), cwd=clone.path)

    async def story():
        async with Client(server) as client:

            async def use(tool, most, **arguments):
                reply = await call(client, tool, **arguments)
                assert len(json.dumps(reply)) < most
                return reply

            for tool in ("status", "history", "stats", "inbox"):
                await use(tool, 2_000)
            assert (await use("status", 2_000, id=ids[0]))["timeline"]
            assert (await use("logs", 1_000, last_chars=300))["logs"][0]["log"].endswith("100000\n")
            for tool in ("wait", "logs", "check"):
                assert "100000" in json.dumps(await use(tool, 4_000))
            assert len((await use("status", 100_000, all=True, full=True))["branches"][0]["submissions"]) == len(ids)
            told = []
            while outcomes := (await use("inbox", 4_000, ack=True))["outcomes"]:
                told += [outcome["id"] for outcome in outcomes]
            assert sorted(told) == sorted(ids)
            assert (await use("checkout", 2_000))["commit"] == clone.git("rev-parse", "HEAD")

    anyio.run(story)


@pytest.mark.long
def test_an_idle_agent_takes_over(world, remote, clone):
    id = remote.owner.offer({"bad": "1 != 2\n"})
    world.settle(remote)
    server = StdioServerParameters(command=str(world.bin / "sluicectl"), args=["mcp"], env=world.env(), cwd=clone.path)

    async def story():
        async with Client(server) as client:
            use = partial(call, client)
            assert [one["id"] for one in (await use("unlanded"))["submissions"]] == [id]
            assert (await use("checkout", id=id))["brief"]
            clone.commit({"bad": None, "good": "1\n"})
            sent = await use("submit", replaces=id, no_repair=True)
            assert (sent["replaces"], sent["no_repair"]) == ([id], True)
            assert (await use("unlanded"))["submissions"] == []

    anyio.run(story)
