"""A git server and its hosts, each host in a network namespace of its own, joined by one bridge."""

import os
import shutil
import signal
import socket
import subprocess
from contextlib import contextmanager, suppress
from pathlib import Path

from tests.support.waiting import until

ADDRESS, PORT = "10.77.0.1", 9418
POLL_S, LEASE_S = 1, 10
PROGRAMS = ("ip", "nft", "nsenter", "unshare")
PATH = f"{os.environ['PATH']}:/usr/sbin:/sbin"
# The last process of a PID namespace takes all the others with it.
ISOLATED = ["unshare", *["--map-root-user"] * (os.geteuid() != 0), "--net", "--pid", "--mount-proc", "--kill-child"]


def why_not():
    """What this machine lacks for a run, if anything."""
    if missing := [name for name in PROGRAMS if not shutil.which(name, path=PATH)]:
        return f"no {', '.join(missing)}: install iproute2, nftables and util-linux"
    probe = [*ISOLATED, "sh", "-c", "ip link add name hub type bridge && nft add table inet cut"]
    tried = subprocess.run(probe, capture_output=True, text=True, env={"PATH": PATH})
    return "this user may not make network namespaces" if tried.returncode else None


def _send(pid, number):
    with suppress(ProcessLookupError):
        os.kill(pid, number)


class Server:
    """`git daemon` on the bridge."""

    def __init__(self, world, remote):
        self.world, self.remote, self.url = world, remote, f"git://{ADDRESS}/{remote.path.name}"
        remote.git("config", "receive.autogc", "false")  # It would rewrite the reflog.
        links = f"ip link set lo up; ip link add name hub up type bridge; ip address add {ADDRESS}/24 dev hub"
        world.run("sh", "-ec", links)
        self.start()

    def start(self):
        options = ["--export-all", "--enable=receive-pack", "--reuseaddr", "--max-connections=0"]
        self.process = self.world.start(
            "git", "daemon", *options, f"--listen={ADDRESS}", f"--base-path={self.world.root}", user="server"
        )
        until(self._answers)

    @contextmanager
    def down(self):
        """SIGKILL, with every push in hand. The locks that those leave are swept, as a forge does on starting."""
        os.killpg(self.process.popen.pid, signal.SIGKILL)
        self.process.wait()
        yield
        for lock in self.remote.path.rglob("*.lock"):
            lock.unlink()
        self.start()

    def _answers(self):
        with socket.socket() as line:
            return line.connect_ex((ADDRESS, PORT)) == 0


class Host:
    """Each fault is a context, and leaving it mends the host."""

    def __init__(self, world, url, number):
        self.world, self.url, self.name = world, url, f"host-{number}"
        self._holder = world.start("unshare", "--net", "sleep", "infinity", user=self.name).popen.pid
        until(lambda: _network_of(self._holder) != _network_of("self"), every_s=0.01)
        self._inside = ["nsenter", f"--target={self._holder}", "--net"]
        world.run("sh", "-ec", f"ip link add name {self.name} up master hub type veth peer eth0 netns {self._holder}")
        world.run(*self._inside, "sh", "-ec", f"ip address add 10.77.0.{number + 1}/24 dev eth0; ip link set eth0 up")
        self.start()

    def start(self, *flags):
        options = ["--repo", self.url, "--host", self.name, "--slots", 1, "--allow-host-checks"]
        pace = ["--poll", f"{POLL_S}s", "--lease", f"{LEASE_S}s"]
        self.daemon = self.world.start(*self._inside, "sluiced", *options, *pace, *flags, user=self.name)

    def processes(self):
        """All that run on this host."""
        pids = (int(path.name) for path in Path("/proc").glob("[0-9]*"))
        network = _network_of(self._holder)
        return [pid for pid in pids if pid != self._holder and _network_of(pid) == network]

    def power_off(self):
        self.daemon.kill()
        until(lambda: not self._signal_all(signal.SIGKILL), every_s=0.01)

    def wipe(self):
        shutil.rmtree(self.daemon.state_dir, ignore_errors=True)

    @contextmanager
    def daemon_killed(self):
        """Its checks and pushes live on."""
        self.daemon.kill()
        yield
        self.start()

    @contextmanager
    def host_killed(self):
        self.power_off()
        yield
        self.start()

    @contextmanager
    def disk_wiped(self):
        with self.host_killed():
            self.wipe()
            yield

    @contextmanager
    def frozen(self):
        self._signal_all(signal.SIGSTOP)
        yield
        self._signal_all(signal.SIGCONT)

    def cut_off(self):
        return self._firewall(input="drop", output="drop")

    def deafened(self):
        """What it sends arrives, so a push may land unknown to it."""
        return self._firewall(input="drop")

    def reset(self):
        return self._firewall(output="meta l4proto tcp reject with tcp reset")

    @contextmanager
    def _firewall(self, **rules):
        script = ["add table inet cut"]
        for hook, rule in rules.items():
            peer = "saddr" if hook == "input" else "daddr"
            script.append(f"add chain inet cut {hook} {{ type filter hook {hook} priority 0; }}")
            script.append(f"add rule inet cut {hook} ip {peer} {ADDRESS} {rule}")
        self.world.run(*self._inside, "nft", "; ".join(script))
        yield
        self.world.run(*self._inside, "nft", "delete table inet cut")

    def _signal_all(self, number):
        pids = self.processes()
        for pid in pids:
            _send(pid, number)
        return pids


def _network_of(pid):
    with suppress(OSError):
        return Path(f"/proc/{pid}/ns/net").readlink()
    return None
