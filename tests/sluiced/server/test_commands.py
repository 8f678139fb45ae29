"""`sluicectl` with only SLUICE_SERVER and SLUICE_TOKEN."""

import re
import shutil
import signal
import socket

import pytest

from tests.support.server import Server, tokens_toml
from tests.support.waiting import until

pytestmark = pytest.mark.slow

POLICY = 'retries = 0\n[checks.tests]\nrun = "echo looking; test ! -e bad"\n'


def test_the_main_story(world):
    remote = world.remote(POLICY)
    server = Server(world, remote, config=tokens_toml())
    clone, mine, other = remote.clone(), server.env("agent-1"), server.env("agent-2")
    clone.branch().commit({"a": "a"})
    for env, args in ((server.env("reader"), ()), (server.env("wrong"), ()), (mine, ("--as", "agent-2"))):
        clone.ctl("submit", *args, env=env, code=6)
    assert not remote.refs("refs/sluice/for")
    good = clone.ctl("submit", "--wait", "--json", env=mine).json
    assert (good["state"], good["submitter"]) == ("landed", "agent-1")

    stranger = remote.clone()  # Made now, since a clone of a path copies every object.
    clone.branch().commit({"bad": ""})
    clone.ctl("forecast", env=mine)
    bad = clone.ctl("submit", "--wait", "--json", env=mine, code=1).json
    assert "looking" in clone.ctl("logs", env=server.env("reader")).stdout
    assert len(clone.ctl("inbox", "--ack", "--json", env=mine).json["outcomes"]) == 2
    assert not clone.ctl("inbox", "--json", env=mine).json["outcomes"]
    until(lambda: not remote.refs("refs/sluice/for"))
    stranger.ctl("checkout", bad["id"], env=other)
    assert (stranger.path / "bad").exists()
    assert clone.ctl("retry", "--json", env=mine).json["retry_of"] == bad["id"]

    clone.ctl("undo", good["id"], env=other, code=6)
    clone.ctl("undo", good["id"], "--wait", env=mine)
    assert "a" not in remote.files()
    figures = server.call("GET", "/metrics", "reader").text
    landings = re.findall(r'^sluice_land(?:ings.*state="(\w+)"|ed_total.*)\} (\d+)', figures, re.M)
    assert dict(landings) == {"landed": "1", "undone": "1", "": "2"}
    assert world.run("sluicectl", "status", "--json", env=other).json["branches"][0]["repo"] == remote.path.stem


def test_an_operator_steers_and_a_hook_enqueues(world):
    remote = world.remote(POLICY)
    server = Server(world, remote, config=tokens_toml(), slots=0)
    clone, mine, operator = remote.clone(), server.env("agent-2"), server.env("operator")
    clone.ctl("hooks", "install", "--match", "ready/*", env=mine)
    clone.branch("ready/a").commit({"a": "a"})
    world.run("git", "push", "origin", "ready/a", cwd=clone.path, env=mine)
    waiting = until(lambda: server.call("GET", "status", "reader").json()["branches"][0]["submissions"])
    assert [submission["submitter"] for submission in waiting] == ["agent-2"]
    assert clone.ctl("pause", "--json", env=operator).json["branches"][0]["held"]["kind"] == "paused"
    assert clone.ctl("restore", "--json", env=operator, code=6).json["error"]["code"] == "not_held"
    assert clone.ctl("hosts", "--forget", "x", "--json", env=operator, code=2).json["error"]["code"] == "unknown_host"
    findings = clone.ctl("doctor", "--json", env=operator, code=None).json["findings"]
    assert {("server", "ok"), ("policy", "ok")} <= {(finding["check"], finding["status"]) for finding in findings}


@pytest.mark.long
def test_a_server_on_refs_restores_from_its_own_copy_and_forgets_a_host(world):
    remote = world.remote(POLICY)
    gone = world.settle(remote).host
    server = Server(world, remote, config=tokens_toml(), profile="refs")
    clone, operator = remote.clone(), server.env("operator")
    clone.branch().commit({"a": "a"})
    clone.ctl("forecast", env=operator)
    id = clone.ctl("submit", "--wait", "--json", env=operator).json["id"]
    clone.ctl("hosts", "--forget", gone, env=operator)
    assert [host["name"] for host in clone.ctl("hosts", "--json", env=operator).json["hosts"]] == ["server-1"]
    until(lambda: not remote.refs("refs/sluice/for"))
    remote.git("update-ref", "-d", "refs/sluice/records/main")
    until(lambda: server.call("GET", "status", "reader").json()["branches"][0]["held"])
    assert clone.ctl("restore", "--json", env=operator).json["branches"][0]["held"]["kind"] == "paused"
    assert clone.status(id)["state"] == "landed"


@pytest.mark.long
def test_a_wait_rides_out_a_restart(world):
    remote = world.remote(POLICY)
    server = Server(world, remote, config=tokens_toml())
    assert server.post("operator", "pause").status_code == 200
    clone = remote.clone()
    clone.branch().commit({"a": "a"})
    waiter = world.start("sluicectl", "submit", "--wait", cwd=clone.path, env=server.env("agent-1"))
    until(lambda: "sluice_http_waiting_clients 1.0" in server.call("GET", "/metrics", "reader").text)
    server.process.kill()
    server.start()
    assert server.call("GET", "status", "reader").json()["branches"][0]["held"]["kind"] == "paused"
    server.post("operator", "resume")
    assert waiter.wait() == 0 and "a" in remote.files()


def test_an_address_or_a_token_that_is_oddly_typed(world):
    remote = world.remote(POLICY)
    server = Server(world, remote, config=tokens_toml(), slots=0)
    for tail, who, code in (("//", "reader", 0), ("/api", "reader", 7), ("", "Bearer reader", 6)):
        remote.owner.ctl("status", env=server.env(who) | {"SLUICE_SERVER": server.url + tail}, code=code)


def test_an_absent_server_exits_7(world):
    with socket.socket() as closed:
        closed.bind(("127.0.0.1", 0))
        env = {"SLUICE_SERVER": f"http://127.0.0.1:{closed.getsockname()[1]}"}
        assert "does not answer" in world.remote(POLICY).owner.ctl("status", env=env, code=7).stderr


@pytest.mark.skipif(not shutil.which("openssl"), reason="needs openssl")
def test_tls_from_files_is_verified_and_renewed(world):
    def certify():
        key = ("-newkey", "ec", "-pkeyopt", "ec_paramgen_curve:P-256", "-nodes", "-keyout", "key.pem")
        names = ("-subj", "/CN=sluice", "-addext", "subjectAltName=IP:127.0.0.1")
        world.run("openssl", "req", "-x509", *key, *names, "-out", "cert.pem")

    certify()
    remote = world.remote(POLICY)
    server = Server(world, remote, config='tls_cert = "cert.pem"\ntls_key = "key.pem"\n' + tokens_toml())
    trusting = server.env("reader") | {"SLUICE_CA_FILE": str(world.root / "cert.pem")}
    assert "SLUICE_CA_FILE" in remote.owner.ctl("status", env=server.env("reader"), code=7).stderr
    remote.owner.ctl("status", env=trusting)
    certify()
    server.process.signal(signal.SIGHUP)
    until(lambda: "reloaded" in server.process.log)
    remote.owner.ctl("status", env=trusting)
    server.process.stop()


@pytest.mark.long
def test_migrate_on_the_servers_own_host_needs_a_runners_token(world):
    remote = world.remote(POLICY)
    server = Server(world, remote, config=tokens_toml(), slots=0)
    remote.owner.ctl("pause", env=server.env("operator"))
    before = remote.refs("refs/sluice/profile")
    for who in ("nobody", "operator"):
        remote.owner.ctl("migrate", "refs", env=server.env(who), code=6)
    assert remote.refs("refs/sluice/profile") == before
    remote.owner.ctl("resume", env=server.env("operator"))
    server.process.stop()
    assert remote.owner.ctl("migrate", "refs", "--json", env=server.env("runner")).json["moved"]
