"""Writes a second in each profile of the records, by one writer and by ten that race for one branch.

A write is what a peer does: fetch, refresh, read, and write 16 KiB of new records. Only those that win count.
"""

import multiprocessing
import os
import sys
import tempfile
import time

from sluiced.git.protocol import Won
from sluiced.records.protocol import Change
from tests.support.stores import Host, set_up
from tests.support.world import World

SECONDS = float(sys.argv[1]) if sys.argv[1:] else 5.0


def write(deployment, url, directory, barrier, wins):
    host, won = Host(deployment, url, directory), 0
    host.caught_up()
    barrier.wait(120)
    end = time.monotonic() + SECONDS
    while time.monotonic() < end:
        stored = host.caught_up().read("main")
        change = Change({"bench.json": os.urandom(8192).hex().encode()})
        won += isinstance(host.store.write("main", stored and stored.version, change), Won)
    wins.put((won, time.monotonic() - end + SECONDS))


def rate(world, deployment, url, writers):
    context = multiprocessing.get_context("fork")
    barrier, wins = context.Barrier(writers), context.Queue()
    for _ in range(writers):
        args = (deployment, url, world.root / world.name("writer"), barrier, wins)
        context.Process(target=write, args=args, daemon=True).start()
    counts, times = zip(*(wins.get(timeout=180 + SECONDS) for _ in range(writers)), strict=True)
    return sum(counts) / max(times)


def main():
    print(f"load {os.getloadavg()[0]:.1f} on {os.cpu_count()} cores\n")
    print("| profile | one writer | against `refs` | ten writers | against `refs` |\n|---|---|---|---|---|")
    base = None
    for name in ("refs", "files", "server"):
        with tempfile.TemporaryDirectory(prefix="sluice-bench-") as root, World(root) as world:
            url = world.remote(None).path
            deployment = set_up(name, url, world)
            rates = [rate(world, deployment, url, writers) for writers in (1, 10)]
        base = base or rates
        cells = (f"{each:.1f} | {each / refs:.1f}x" for each, refs in zip(rates, base, strict=True))
        print(f"| `{name}` | {' | '.join(cells)} |", flush=True)


if __name__ == "__main__":
    main()
