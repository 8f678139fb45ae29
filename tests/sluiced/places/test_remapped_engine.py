"""An engine with `userns-remap`, whose containers' root is an ordinary user of the host."""

import os
import shutil
import subprocess
import tempfile
from pathlib import Path

import pytest

from tests.support import images
from tests.support.waiting import until
from tests.support.world import World

pytestmark = pytest.mark.slow

# The engine has mounts and a network of its own, so the machine's ranges of ids and its firewall stay as they are.
START = """
echo nobody:300000:65536 > ranges; echo "$(id -gn nobody):300000:65536" >> ranges; echo {} > daemon.json
mount --bind ranges /etc/subuid; mount --bind ranges /etc/subgid
exec dockerd --config-file daemon.json --userns-remap "nobody:$(id -gn nobody)" --storage-driver vfs \\
    --host "unix://$PWD/engine" --data-root "$PWD/data" --exec-root "$PWD/run" --pidfile "$PWD/pid" \\
    --bridge none --iptables=false --ip6tables=false --containerd-namespace sluice-test
"""


@pytest.fixture
def world():
    """Its folder is open to the remapped root, as a state directory's parents are."""
    with tempfile.TemporaryDirectory(ignore_cleanup_errors=True) as root, World(root) as world:
        Path(root).chmod(0o755)
        yield world


def test_a_check_writes_to_its_checkout_and_doctor_tries_that(world):
    image = images.busybox_image()
    if os.geteuid() or not shutil.which("dockerd") or not Path("/etc/subuid").exists():
        pytest.skip("only root can start an engine of its own")
    engine = world.start("unshare", "--mount", "--net", "sh", "-ec", START)
    world.variables["DOCKER_HOST"] = f"unix://{world.root}/engine"
    until(lambda: not engine.is_running or "API listen on" in engine.log)
    assert engine.is_running, engine.log
    subprocess.run(["docker", "save", "--output", world.root / "image.tar", image], check=True)
    world.run("docker", "load", "--input", "image.tar")

    script = "grep -q 300000 /proc/self/uid_map; echo more >> deep/file; mkdir deep/new; touch deep/new/file"
    remote = world.remote(f'[checks.tests]\nimage = "{image}"\nrun = "{script}"\n', {"deep/file": ""})
    for name in ("a", "b"):
        id = remote.owner.offer({name: ""})
        world.settle(remote)
        assert remote.states()[id] == "landed"
    assert f"a tiny check ran in {image}" in remote.owner.ctl("doctor").stdout
