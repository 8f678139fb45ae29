"""The targets that are counts, and so hold on any machine."""

import pytest

from tests.campaigns.bench.overhead import pushes, simulated
from tests.campaigns.bench.overhead.commands import lander
from tests.support import stage
from tests.support.meters import GitTrace

_HEAVY = {
    "anyio",
    "docker",
    "http.client",
    "httpx2",
    "msgspec",
    "pygit2",
    "rich",
    "structlog",
    "tempfile",
    "sluiced.client.direct",
}


def _imports(clone, daemon, *command):
    said = clone.ctl(*command, env=stage.beside(daemon) | {"PYTHONPROFILEIMPORTTIME": "1"}).stderr
    return {line.rpartition("|")[2].strip() for line in said.splitlines() if line.startswith("import time:")}


@pytest.mark.slow
def test_a_landing_takes_four_pushes(world):
    (figure,) = pushes.pushes(world, times=1)
    assert figure.value == 4


@pytest.mark.slow
def test_commands_beside_a_daemon_stay_light(world):
    remote = world.remote(stage.policy())
    (daemon,) = stage.fleet(world, remote, 1)
    lander(remote, daemon)()
    clone = remote.clone()
    clone.commit({"a": "a"})
    trace = GitTrace(world, "user")

    assert _imports(clone, daemon, "status") & {*_HEAVY, "click"} == {"click"}
    assert _imports(clone, daemon, "submit", "--wait") & {*_HEAVY, "click"} == {"click", "msgspec"}
    assert "fetch" not in trace.commands()


def test_ten_peers_take_turns():
    counts = simulated.pushes(simulated.BUSY, seed=7, good=19, bad=1, over_s=20)
    assert counts["records won"] >= 20 and simulated.lost_share(counts) < 0.15
