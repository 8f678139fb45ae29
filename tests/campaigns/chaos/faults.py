"""The faults, dealt from a shuffled deck so that even a short run meets every kind."""

import heapq
import itertools
import time
from collections import Counter
from contextlib import ExitStack

from tests.campaigns.chaos.network import LEASE_S

KINDS = ("daemon_killed", "host_killed", "disk_wiped", "frozen", "cut_off", "deafened", "reset", "remote_killed")
EVERY_S = 2.5


def inflict(random, server, hosts, is_over):
    """Start a fault every few seconds until `is_over()`, then mend them all. Gives how many there were of each."""
    counts, deck, order = Counter(), [], itertools.count()
    ailing = []  # A heap of (when to mend, a tie-breaker, the victim, its fault).
    due = time.monotonic()
    while not is_over() or len(counts) < len(KINDS):
        now = time.monotonic()
        while ailing and ailing[0][0] <= now:
            heapq.heappop(ailing)[3].close()
        victims = [each[2] for each in ailing]
        well = [host for host in hosts if host not in victims]
        if now >= due and len(well) > 1 and server not in victims:
            deck = deck or random.sample(KINDS, len(KINDS))
            kind, host, share, fault = (
                deck.pop(),
                max(well, key=lambda _: random.random()),
                random.random(),
                ExitStack(),
            )
            if kind == "remote_killed":
                victim, lasts_s = server, 0.5 + 2 * share
                fault.enter_context(server.down())
            else:
                victim, lasts_s = host, 1.6 * LEASE_S * share  # Some end within the lease, and some past it.
                assert host.daemon.is_running, f"{host.name} exited unasked:\n{host.daemon.log[-2000:]}"
                fault.enter_context(getattr(host, kind)())
            heapq.heappush(ailing, (now + lasts_s, next(order), victim, fault))
            counts[kind] += 1
            due = now + EVERY_S * random.uniform(0.5, 1.5)
        time.sleep(0.05)
    for *_, fault in ailing:
        fault.close()
    return counts
