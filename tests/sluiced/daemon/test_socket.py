import json
import os
import shutil
import socket
import stat
import threading
from contextlib import suppress

import pytest

from sluiced.system.unix_http import address_of, request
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
    path = daemon.state_dir / "sluiced.sock"
    for line in (b"", b"\xff\n", b"[]\n", b"[" * 100_000 + b"\n"):
        with socket.socket(socket.AF_UNIX) as client, address_of(path) as address, suppress(ConnectionError):
            client.connect(address)
            client.sendall(line)
    odd = json.dumps({"about": "status", "branch": ["\0"]}).encode()
    assert request(path, "POST", f"/api/repos/{remote.path.stem}/ask", 10, odd).status == 400
    remote.owner.ctl("status", env=env)
    daemon.stop()


def test_a_nul_in_the_url_to_wake_is_a_clean_error(served):
    remote, daemon, _ = served
    path = daemon.state_dir / "sluiced.sock"
    reply = request(path, "POST", "/api/wake?url=/a%00b", 10)
    assert (reply.status, json.loads(reply.body)["error"]["code"]) == (400, "usage")
    assert request(path, "POST", f"/api/wake?url={remote.path}", 10).status == 200
    assert "Traceback" not in daemon.log


def test_the_socket_changes_no_queue_and_gives_no_log(served):
    remote, daemon, _ = served

    def code(method, name):
        reply = request(daemon.state_dir / "sluiced.sock", method, f"/api/repos/{remote.path.stem}/{name}", 10, b"{}")
        return json.loads(reply.body).get("error", {}).get("code")

    assert code("GET", "status") is None
    closed = [("POST", "commands"), ("POST", "retry"), ("DELETE", "hosts/a"), ("PUT", "records/a"), ("GET", "logs/a/b")]
    assert {code(*route) for route in closed} == {"no_route"}


def test_a_socket_that_does_not_speak_http_is_passed_over(world):
    agent = world.remote(world.witness.policy(tests="true")).clone()
    with socket.socket(socket.AF_UNIX) as stranger, address_of(world.root / "sluiced.sock") as address:
        stranger.bind(address)
        stranger.listen()
        stranger.settimeout(60)

        def answer():
            with stranger.accept()[0] as line:
                line.recv(1_000)
                line.sendall(b"{}\n")

        thread = threading.Thread(target=answer)
        thread.start()
        status = agent.ctl("status", "--json", env={"SLUICE_STATE_DIR": str(world.root)}).json
        thread.join()
    assert status["branches"][0]["name"] == "main"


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
