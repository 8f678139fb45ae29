"""A server holding many waiting clients: what they cost at rest, and how soon all of them hear of a change.

Each client is a connection in a long poll, as `sluicectl wait` is. One client is measured in the same run.
"""

import asyncio
import json
import os
import statistics
import sys
import tempfile
import time
from pathlib import Path

from tests.support.server import Server, tokens_toml
from tests.support.world import World

CHANGES, REST_S = 5, 5


def cpu_s(pid):
    fields = Path(f"/proc/{pid}/stat").read_text().rpartition(")")[2].split()
    return sum(map(int, fields[11:15])) / os.sysconf("SC_CLK_TCK")


async def get(line, path):
    reader, writer = line
    writer.write(f"GET {path} HTTP/1.1\r\nHost: localhost\r\nAuthorization: Bearer reader-token\r\n\r\n".encode())
    status, *fields = (await reader.readuntil(b"\r\n\r\n")).decode().strip().lower().split("\r\n")
    assert " 200 " in status, status
    headers = dict(field.split(": ", 1) for field in fields)
    return headers, await reader.readexactly(int(headers["content-length"]))


async def follow(server, reason):
    """When this client first saw the pause with that reason."""
    line = await asyncio.open_connection("127.0.0.1", server.port)
    while True:
        headers, body = await get(line, f"{server.api}/status")
        if reason in (json.loads(body)["branches"][0]["held"] or {}).get("reason", ""):
            line[1].close()
            return time.monotonic()
        await get(line, f"{server.api}/changes?edition={headers['sluice-edition']}")


async def measure(server, count):
    told, asked, pid = [], [], server.process.popen.pid
    for change in range(CHANGES):
        reason = f"change {change} for {count} clients"
        clients = [asyncio.create_task(follow(server, reason)) for _ in range(count)]
        line = await asyncio.open_connection("127.0.0.1", server.port)
        async with asyncio.timeout(60):
            while f"waiting_clients {count}.0".encode() not in (await get(line, "/metrics"))[1]:
                await asyncio.sleep(0.05)
        for _ in range(10):
            began = time.monotonic()
            await get(line, f"{server.api}/status")
            asked.append(time.monotonic() - began)
        line[1].close()
        if not change:
            before = cpu_s(pid)
            await asyncio.sleep(REST_S)
            resting = (cpu_s(pid) - before) / REST_S
        began = time.monotonic()
        (await asyncio.to_thread(server.post, "operator", "pause", reason=reason)).raise_for_status()
        told.append(max(await asyncio.wait_for(asyncio.gather(*clients), 60)) - began)
    return resting, statistics.median(asked), statistics.median(told)


def main(count=200):
    with tempfile.TemporaryDirectory() as root, World(root) as world:
        remote = world.remote('[checks.tests]\nrun = "true"\n')
        server = Server(world, remote, config=tokens_toml(), poll="1s")
        print("waiting  CPU at rest  another's status  command to all told")
        for clients in (1, count):
            resting, asked, told = asyncio.run(measure(server, clients))
            print(f"{clients:>7}  {resting:>11.1%}  {asked * 1000:>13.1f} ms  {told * 1000:>16.0f} ms")
        server.process.stop()


if __name__ == "__main__":
    main(*map(int, sys.argv[1:]))
