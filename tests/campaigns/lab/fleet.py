"""A remote and its hosts, each a machine of one lab with a disk of its own.

Hosts reach the remote only over the network, and share only the witness's directory, of which sluice knows nothing.
The test reads the remote's disk directly, so it sees the truth whatever is cut off. Root in any machine may change
that machine's own firewall, as in `host.exec("nft", ..., user="root")`.
"""

import os
import shutil
from concurrent.futures import ThreadPoolExecutor

from tests.campaigns.lab.machines import Lab, Machine
from tests.support.waiting import until
from tests.support.witness import Witness

_OPTIONS = ("--init", f"--user={os.getuid()}:{os.getgid()}", "--env=HOME=/disk", "--cap-add=NET_ADMIN")
_COMMIT = """
test -d clone || git clone --quiet -c user.name="$2" -c user.email="$2@example.invalid" "$1" clone
cd clone
git switch --quiet --no-track --create "$3" origin/HEAD
subject=$4
shift 4
while test $# -gt 0; do mkdir -p "$(dirname "$1")"; printf %s "$2" > "$1"; shift 2; done
git add --all
git commit --quiet --message "$subject"
"""


def at_once(work, items):
    """`work` for each item, side by side."""
    with ThreadPoolExecutor(len(items)) as pool:
        return list(pool.map(work, items))


class Fleet(Lab):
    def __init__(self, world):
        super().__init__()
        self.world, self.hosts = world, []
        self.shared = world.root / "witness"
        self.shared.mkdir()
        world.witness = Witness(self.shared)

    def serve(self, policy, files=None):
        """Start `server`, the machine with the remote, and give the remote as the test reads it."""
        remote = self.world.remote(policy, files)
        self.url = "git://remote/app.git"
        command = ["git", "daemon", "--verbose", "--reuseaddr", "--export-all", "--enable=receive-pack"]
        command += ["--max-connections=0", "--base-path=/disk"]
        self.server = Machine(self, "remote", command, {"/disk/app.git": remote.path}, _OPTIONS)
        self.restart_remote()
        return remote

    def restart_remote(self):
        starts = self.server.log.count("Ready to rumble")
        self.server.restart()
        until(lambda: self.server.log.count("Ready to rumble") > starts)

    def add_hosts(self, count, *flags):
        """Start hosts, each running `sluiced` with these further flags."""
        hosts = at_once(lambda name: Host(self, name, flags), [self.world.name("host") for _ in range(count)])
        self.hosts += hosts
        at_once(Host.start, hosts)
        return hosts


class Host(Machine):
    def __init__(self, fleet, name, flags):
        self._fleet, self.disk = fleet, fleet.world.root / "disks" / name
        self.disk.mkdir(parents=True)
        command = ["sluiced", "--repo", fleet.url, "--allow-host-checks", *flags]
        super().__init__(fleet, name, command, {"/disk": self.disk, fleet.shared: fleet.shared}, _OPTIONS)

    def wipe(self):
        """Kill it and empty its disk. `start` then brings it back under the same name."""
        if self.is_running:
            self.kill()
        shutil.rmtree(self.disk)
        self.disk.mkdir()

    def ctl(self, *args, code=0):
        return self.exec("sluicectl", *args, cwd="/disk/clone", code=code)

    def offer(self, files, *args):
        """Submit one commit on a new branch of this host's own clone, and give the submission's id."""
        words = [self._fleet.url, f"agent-{self.name}", self._fleet.world.name("topic"), f"Write {', '.join(files)}"]
        self.exec("sh", "-ec", _COMMIT, "sh", *words, *(word for pair in files.items() for word in pair), cwd="/disk")
        return self.ctl("submit", "--json", *args).json["id"]
