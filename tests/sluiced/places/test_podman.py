"""What `run` can reach under Podman, whose host here is a network namespace of the test's own."""

import re
import subprocess

import pytest
from msgspec.structs import replace

from tests.sluiced.places.test_container import redis
from tests.support import images
from tests.support.waiting import until

pytestmark = pytest.mark.long

# The host has the first address of each network that it is on.
REACH_THE_HOST = """reached=0
for host in $(ip -4 -o addr | sed -n 's/.* eth.*inet \\([0-9]*.[0-9]*.[0-9]*\\).*/\\1.1/p'); do
  if nc -w 1 $host 8765 </dev/null >/dev/null 2>&1; then reached=1; fi
done
echo $reached"""


@pytest.fixture
def listening(podman_engine, tmp_path):
    with subprocess.Popen([*podman_engine.on_its_host, "busybox", "httpd", "-fp", "8765"], cwd=tmp_path) as server:
        yield
        server.kill()


@pytest.mark.parametrize("has_service", [False, True])
@pytest.mark.parametrize(
    ("setup", "network", "said"),
    [(None, False, "0"), (REACH_THE_HOST, False, "10"), (None, True, "1")],
    ids=["plain", "setup", "network"],
)
def test_run_reaches_its_services_and_nothing_else(podman, listening, has_service, setup, network, said):
    script = ("redis-cli -h db ping >/dev/null; " if has_service else "") + REACH_THE_HOST
    fields = {"setup": setup, "network": network, "services": (redis(),) * has_service}
    assert "".join(podman.passes(script, image=images.redis_image(), **fields).split()) == said


def test_services_know_each_other(podman):
    other = replace(redis(), name="other", ready="redis-cli ping; redis-cli -h db ping")
    podman.passes("redis-cli -h other ping; hostname -i", image=images.redis_image(), services=(redis(), other))


def test_run_does_not_reach_the_hosts_link_local_address(podman, podman_engine, listening):
    def address():
        command = [*podman_engine.on_its_host, "ip", "-6", "-o", "addr", "show", "type", "bridge", "-tentative"]
        return re.findall(r"fe80:[\w:]+", subprocess.check_output(command, text=True))

    script = """echo started; until [ -s host ]; do sleep 0.1; done
    while ip -6 addr | grep -q tentative; do sleep 0.1; done
    ! nc -w 1 "$(cat host)%eth0" 8765 </dev/null"""
    with podman.running(script, services=(redis(),), setup=":") as (run, _):
        (podman.tree / "host").write_text(until(address)[0])
        assert run.result(30).verdict == "passed"
