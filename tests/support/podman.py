"""A Podman engine with a network, mounts and storage of its own. Nothing there has a route to the real host."""

import os
import shutil
import subprocess
import tempfile
from contextlib import contextmanager
from pathlib import Path

import pytest

from tests.support import images
from tests.support.project import PROJECT
from tests.support.waiting import until

_HOME = PROJECT / ".tools/podman"
_CONFIG = """
[containers]
init_path = "{init}"
default_ulimits = []
[engine]
cgroup_manager = "cgroupfs"
events_logger = "file"
lock_type = "file"
runtime = "runc"
helper_binaries_dir = ["{home}/lib/podman", "{home}/libexec/podman", "{home}/bin"]
[network]
network_backend = "netavark"
network_config_dir = "{root}/networks"
firewall_driver = "nftables"
"""
# The shell stays, as the first process of the namespaces: it reaps orphans, and when it ends, so does all else.
_START = """
ip link set lo up
for folder in /run /var/lib /var/cache; do mount -t tmpfs none $folder; done
podman --storage-driver overlay system service --time 0 "unix://$PWD/engine" &
wait
"""


class Podman:
    def __init__(self, root, pid):
        self.address, self._loaded = f"unix://{root}/engine", set()
        self.on_its_host = ["nsenter", f"--net=/proc/{pid}/ns/net"]

    def load(self, image):
        """Copy it from Docker."""
        if image not in self._loaded:
            saved = subprocess.check_output(["docker", "save", image])
            subprocess.run(["docker", "--host", self.address, "load"], input=saved, check=True, stdout=subprocess.PIPE)
            self._loaded.add(image)
        return image


@contextmanager
def running_podman():
    images.need_docker()
    init = shutil.which("docker-init")
    if os.geteuid() != 0 or not init or not (_HOME / "bin/podman").exists():
        pytest.skip("podman needs root and Docker's init, and must be installed; see .ci/run")
    with tempfile.TemporaryDirectory(prefix="podman-") as directory:
        root = Path(directory)
        (config := root / "containers.conf").write_text(_CONFIG.format(init=init, home=_HOME, root=root))
        (registries := root / "registries.conf").write_text("unqualified-search-registries = []\n")
        shutil.copytree(_HOME / "etc/containers", root / ".config/containers")  # It has the policy on signatures.
        env = {
            "PATH": f"{_HOME}/bin:{os.environ['PATH']}:/usr/sbin",
            "HOME": directory,
            "CONTAINERS_CONF_OVERRIDE": str(config),
            "CONTAINERS_REGISTRIES_CONF": str(registries),
        }
        command = ["unshare", "--net", "--mount", "--pid", "--kill-child", "--mount-proc", "sh", "-ec", _START]
        with subprocess.Popen(command, cwd=root, env=env) as engine:
            try:
                until(lambda: (root / "engine").exists() or engine.poll() is not None)
                assert engine.poll() is None
                yield Podman(root, engine.pid)
            finally:
                engine.kill()
