"""Waves of submissions, each alike, with the daemon measured after every one.

The project's own files stay the same in number, so whatever grows is sluice's. Times are CPU times, with those of
child processes, so that a busy machine changes them little.
"""

import json
import os
import resource
import socket
import statistics
from pathlib import Path

import pygit2

from tests.support.authoring import commit_on
from tests.support.waiting import until

WAVE = 50
WINDOW = 8  # Waves that a figure is taken over. The live records saw-tooth, and this spans several teeth.
RECORDS = "refs/sluice/records/main:records.json"
LIMIT = 1.5
UNBOUNDED = ("private refs", "remote refs", "state directory, MiB")  # Shown, but the history itself must grow.


def too_grown(early, late):
    return [name for name in early if name not in UNBOUNDED and late[name] > LIMIT * early[name]]


class Soak:
    def __init__(self, world):
        self.world, self.submitted, self.bad = world, 0, 0
        self.remote = world.remote('[checks.tests]\nrun = "test ! -e bad"\n')
        self.remote.git("config", "receive.autogc", "false")
        self.clone = world.root / "agents.git"
        world.run("git", "clone", "--quiet", "--bare", "--shared", self.remote.path, self.clone)
        flags = ["--repo", self._serve(), "--host=host-1", "--slots=1", "--poll=100ms", "--allow-host-checks"]
        self.daemon = world.start("sluiced", *flags, user="host-1")
        self._waves = []

    def advance_to(self, total):
        while self.submitted < total:
            began = self._daemon_cpu_s()
            self._wave()
            size = int(self.remote.git("cat-file", "-s", RECORDS))
            self._waves.append((self._daemon_cpu_s() - began, size, self._resident_kib()))

    def figures(self):
        self.remote.git("repack", "-adq")  # As any forge does now and then.
        cpu_s, sizes, resident_kib = zip(*self._waves[-WINDOW:], strict=True)
        private = next(self.daemon.state_dir.glob("repos/*/git"))
        self._status_cpu_s()  # The first also fetches all that happened since the last.
        return {
            "idle round, CPU ms": 1000 * statistics.median(self._round_cpu_s() for _ in range(5)),
            "a submission's rounds, CPU ms": 1000 * statistics.median(cpu_s) / WAVE,
            "status, CPU ms": 1000 * statistics.median(self._status_cpu_s() for _ in range(5)),
            "live records, KiB": statistics.mean(sizes) / 1024,
            "daemon's memory, MiB": max(resident_kib) / 1024,
            "private refs": len(self.world.run("git", "for-each-ref", cwd=private).stdout.splitlines()),
            "remote refs": len(self.remote.refs()),
            "state directory, MiB": int(self.world.run("du", "-sk", self.daemon.state_dir).stdout.split()[0]) / 1024,
        }

    def landed(self):
        return int(self.remote.git("rev-list", "--first-parent", "--count", "main")) - 1

    def _wave(self):
        """Every tenth wave holds one bad submission."""
        tip, refspecs = self.remote.tip(), []
        for number in range(self.submitted, self.submitted + WAVE):
            is_bad = number % (10 * WAVE) == 3 * WAVE
            path = "bad" if is_bad else f"src/{number % 5}/{number % WAVE}.txt"
            head = commit_on(self.clone, tip, {path: f"{number}\n"}, f"Change {number}")
            refspecs.append(f"{head}:refs/sluice/for/main/change-{number}")
            self.bad += is_bad
        self.world.run("git", "push", "--quiet", "origin", *refspecs, cwd=self.clone)
        self.submitted += WAVE
        until(self._is_drained)

    def _is_drained(self):
        assert self.daemon.is_running, self.daemon.log[-2000:]
        remote = pygit2.Repository(str(self.remote.path))
        if any(name.startswith("refs/sluice/for/") for name in remote.references):
            return False
        return json.loads(remote.revparse_single(RECORDS).data).get("counters", {}).get("outcomes") == self.submitted

    def _serve(self):
        """Serve the remote on loopback, where each round costs one fetch, and the server logs each fetch."""
        with socket.create_server(("127.0.0.1", 0)) as probe:
            port = probe.getsockname()[1]
        options = ["--verbose", "--export-all", "--enable=receive-pack", "--listen=127.0.0.1", f"--port={port}"]
        self._server = self.world.start("git", "daemon", *options, f"--base-path={self.world.root}", user="server")
        until(lambda: "Ready to rumble" in self._server.log)
        return f"git://127.0.0.1:{port}/{self.remote.path.name}"

    def _rounds(self):
        return self._server.log_path.read_bytes().count(b"Request upload-pack")

    def _round_cpu_s(self):
        (first, began), (last, ended) = self._after_rounds(1), self._after_rounds(10)
        return (ended - began) / (last - first)

    def _after_rounds(self, count):
        goal = self._rounds() + count
        until(lambda: self._rounds() >= goal, every_s=0.02)
        return self._rounds(), self._daemon_cpu_s()

    def _status_cpu_s(self):
        """From a host with no daemon, so that the command does all of the work itself."""
        began = sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2])
        self.remote.owner.ctl("status", "--refresh")
        return sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2]) - began

    def _daemon_cpu_s(self):
        fields = Path(f"/proc/{self.daemon.popen.pid}/stat").read_text().rpartition(")")[2].split()
        return sum(map(int, fields[11:15])) / os.sysconf("SC_CLK_TCK")

    def _resident_kib(self):
        return int(Path(f"/proc/{self.daemon.popen.pid}/status").read_text().partition("VmRSS:")[2].split()[0])
