"""One run: work under faults, then calm, then timed deaths, then rest. It gathers evidence and judges none."""

import shlex
import signal
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from random import Random

from tests.campaigns.chaos import agents, faults, repairs
from tests.campaigns.chaos.auditor import RECORDS, Evidence
from tests.campaigns.chaos.network import LEASE_S, POLL_S, Host, Server
from tests.support.repos import WAITING
from tests.support.waiting import is_steady, until
from tests.support.witness import Sighting


class Story:
    def __init__(self, world, hosts):
        self.world, self._began = world, time.monotonic()
        self._trap = world.root / "trap"  # The first check to take this away hangs, so that its host dies mid-run.
        hang = f"if rmdir {shlex.quote(str(self._trap))} 2>/dev/null; then sleep 120; fi"
        self.remote = world.remote(
            world.witness.policy(tests=f"{hang}; {agents.CHECK}; {repairs.CHECK}") + repairs.TABLE
        )
        self.server = Server(world, self.remote)
        self.hosts = {host.name: host for host in (Host(world, self.server.url, n + 1) for n in range(hosts))}
        self.agents = agents.Agents(world, self.remote, self.server.url)
        until(lambda: len(self.remote.refs("refs/sluice/hosts")) == hosts)
        self.say(f"{hosts} hosts serve {self.server.url}")

    def say(self, words):
        print(f"{time.monotonic() - self._began:4.0f}s  {words}", file=sys.stderr, flush=True)

    def storm(self, seed, submissions):
        """Gives how many faults there were of each kind."""
        with ThreadPoolExecutor(1) as pool:
            work = pool.submit(self.agents.work, agents.plan(Random(f"work {seed}"), submissions))
            counts = faults.inflict(Random(f"faults {seed}"), self.server, list(self.hosts.values()), work.done)
            work.result()
        self.say(f"all is submitted and the faults are over, with {self.agents.waiting()} still waiting")
        self._drain()
        self.say("the queue has stopped")
        return counts

    def time_a_takeover(self, name):
        """Seconds from the death of a host, just after it began a run, to the start of that run on another."""
        witness = self.world.witness
        until(lambda: not self.agents.runs(), every_s=0.5)  # One that explains a failure would take the bait.
        self._trap.mkdir()
        seen = len(witness.saw("started"))
        self.agents.offer(name)
        until(lambda: not self._trap.exists(), every_s=0.02)
        run = witness.saw("started")[seen]
        with self.hosts[run.host].host_killed():
            died = time.monotonic()
            until(
                lambda: run.digest in [sighting.digest for sighting in witness.saw("started")[seen + 1 :]], every_s=0.02
            )
            took_s = time.monotonic() - died
            self._drain()
        return took_s

    def end(self):
        unrest = list(self._come_to_rest())
        final = self.agents.look()
        repeated = [] if any(each["state"] in WAITING for each in final) else list(self._try_an_empty_disk())
        unrest += [
            f"{process.log_path.name} has a traceback" for process in self.world.processes if "Traceback" in process.log
        ]
        sightings = [Sighting(*line.split(" ", 4)) for line in self.world.witness.text.splitlines()]
        offers, told = self.agents.offers, self.agents.told
        remote, heads = self.remote, self.agents.heads
        return Evidence(remote.path, remote.pushed, sightings, offers, told, final, heads, repeated, unrest)

    def _drain(self):
        """Wait for as long as the queue keeps getting shorter. The auditor names whatever is left."""
        with suppress(AssertionError):
            while left := self.agents.waiting():
                until(lambda: self.agents.waiting() < left, agents.STUCK_S, every_s=0.5)

    def _come_to_rest(self):
        """A host that came back last may still be writing its card, so rest need not begin at once."""
        if not any(is_steady(self.remote.refs, LEASE_S / 3 + 2 * POLL_S) for _ in range(3 * len(self.hosts))):
            yield "the peers keep writing"
        for host in self.hosts.values():
            if not host.daemon.is_running:
                yield f"{host.name} exited unasked: {host.daemon.log[-500:]}"
            host.daemon.signal(signal.SIGTERM)
        for host in self.hosts.values():
            if code := host.daemon.wait():
                yield f"{host.name} stopped with exit code {code}"
            try:
                until(lambda host=host: not host.processes(), LEASE_S)
            except AssertionError:
                yield f"{host.name} left {len(host.processes())} processes"

    def _try_an_empty_disk(self):
        host, said, version = self.hosts["host-1"], self.world.witness.text, self.remote.refs(RECORDS)
        host.wipe()
        host.start("--until-idle")
        if code := host.daemon.wait():
            yield f"a peer with an empty disk exited {code}"
        if (said, version) != (self.world.witness.text, self.remote.refs(RECORDS)):
            yield "a peer with an empty disk ran a check or wrote the records again"
