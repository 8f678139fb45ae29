import json
import os
import shutil
import socket
import stat

import pytest

from sluiced.client.socket import socket_address
from sluiced.system.urls import canonical
from tests.support.waiting import until

pytestmark = pytest.mark.slow


@pytest.fixture
def served(world):
    """A remote, its daemon, which polls too seldom to matter, and the environment that finds that daemon."""
    remote = world.remote(world.witness.policy(tests=f"if test -e slow; then {world.witness.gate}; fi"))
    daemon = world.daemon(remote, poll="1h", lease="1h")
    until(lambda: remote.refs("refs/sluice/hosts/"))
    return remote, daemon, {"SLUICE_STATE_DIR": str(daemon.state_dir)}


def test_a_submit_wakes_the_daemon_and_reads_only_from_it(served):
    remote, daemon, env = served
    agent = remote.clone()
    agent.branch().commit({"a": "a"})
    assert agent.ctl("submit", "--wait", "--timeout", "1m", "--json", env=env).json["state"] == "landed"
    assert agent.ctl("status", "--json", env=env).json["branches"][0]["tip"] == remote.tip()
    assert not list((agent.path / ".git/sluice").glob("*.git"))
    assert stat.S_IMODE((daemon.state_dir / "sluiced.sock").stat().st_mode) == 0o660


def test_a_reading_shows_the_write_before_it(served):
    remote, _, env = served
    agent = remote.clone()
    agent.branch().commit({"slow": ""})
    id = agent.ctl("submit", "--json", env=env).json["id"]
    agent.ctl("withdraw", env=env)
    assert agent.ctl("status", id, "--json", env=env).json["state"] == "withdrawn"


def test_an_acknowledged_outcome_leaves_the_inbox(served):
    remote, _, env = served
    agent = remote.clone()
    agent.branch().commit({"a": "a"})
    agent.ctl("submit", "--wait", env=env)
    assert len(agent.ctl("inbox", "--ack", "--json", env=env).json["outcomes"]) == 1
    assert agent.ctl("inbox", "--json", env=env).json["outcomes"] == []


def test_an_id_submitted_elsewhere_is_found_at_once(served):
    remote, _, env = served
    remote.owner.ctl("status", env=env)
    id = remote.clone().offer({"a": "a"})
    assert remote.owner.ctl("status", id, "--json", env=env).json["id"] == id
    assert remote.owner.ctl("status", "zzzzzzzz", "--json", env=env, code=2).json["error"]["code"] == "unknown_id"


def test_with_the_daemon_frozen_or_dead_commands_go_to_the_remote(served):
    remote, daemon, env = served
    agent = remote.clone()
    agent.branch().commit({"a": "a"})
    with daemon.frozen():
        id = agent.ctl("submit", "--json", env=env).json["id"]
    daemon.kill()
    assert agent.ctl("status", id, "--json", env=env).json["id"] == id


def test_outside_a_clone_status_shows_the_daemons_repositories(world, served):
    remote, _, env = served
    (branch,) = world.run("sluicectl", "status", "--json", env=env).json["branches"]
    assert (branch["repo"], branch["name"], branch["tip"]) == (remote.path.stem, "main", remote.tip())
    assert "no sluiced answers" in world.run("sluicectl", "status", code=2).stderr


def test_rubbish_on_the_socket_harms_nothing(served):
    remote, daemon, env = served
    odd = {"op": "ask", "url": str(remote.path), "question": {"about": "status", "branch": ["\0"]}}
    for line in (b"", b"\xff\n", b"[]\n", b"[" * 100_000 + b"\n", json.dumps(odd).encode() + b"\n"):
        with socket.socket(socket.AF_UNIX) as client, socket_address(daemon.state_dir) as address:
            client.connect(address)
            client.sendall(line)
    remote.owner.ctl("status", env=env)
    daemon.stop()


def test_spellings_of_one_repository_match():
    same = [
        "git@Example.com:team/app.git",
        "ssh://git@example.com:22/team/app",
        "https://u:p@example.com/team/app.git/",
    ]
    assert len(set(map(canonical, same))) == 1
    assert canonical("https://example.com:8443/team/app") != canonical(same[0]) != canonical("example.com:team/other")


def test_a_daemon_whose_git_is_stuck_does_not_hide_a_landing(world):
    remote, stuck, git = world.remote(world.witness.policy(tests="true")), world.root / "stuck", world.root / "bin/git"
    git.parent.mkdir()
    git.write_text(f'#!/bin/sh\nwhile test -e {stuck}; do sleep 0.1; done\nexec {shutil.which("git")} "$@"\n')
    git.chmod(0o755)
    daemon = world.daemon(remote, env={"PATH": f"{git.parent}:{world.bin}:{os.environ['PATH']}"})
    env = {"SLUICE_STATE_DIR": str(daemon.state_dir)}
    agent = remote.clone()
    agent.ctl("pause")
    id = agent.offer({"a": "a"})
    until(lambda: "passed" in daemon.log)
    agent.ctl("status", "--refresh", env=env)
    stuck.touch()
    agent.ctl("resume")
    world.settle(remote)
    assert agent.ctl("wait", id, "--timeout", "15s", "--json", env=env).json["state"] == "landed"
    stuck.unlink()
