"""The routes, by plain HTTP: who may do what, bad input, and slow clients."""

import re
import signal
import socket
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, suppress

import pytest

from sluiced.server.listener import MAX_HTTP_CONNECTIONS
from sluiced.system.limits import MAX_HTTP_SILENCE_S, MAX_REQUEST_BYTES
from tests.support.project import PROJECT
from tests.support.server import Server, tokens_toml
from tests.support.waiting import until

pytestmark = pytest.mark.slow

POLICY = '[checks.tests]\nrun = "true"\n'
ALERTS = PROJECT / "systemd/sluice-alerts.yml"


@pytest.mark.parametrize("profile", ["refs", "files"])
def test_each_role_does_only_what_it_may(world, profile):
    remote = world.remote(POLICY)
    id = remote.clone().offer({"a": "a"}, "--as", "agent-1")
    server = Server(world, remote, config=tokens_toml(), profile=profile, slots=0, env={"SLUICE_TOKEN": "own-token"})
    for path in ("/api/repos", "/metrics", "status", "changes", "logs/a/b"):
        assert [server.call("GET", path, who).status_code for who in (None, "wrong")] == [401, 401]
    assert [server.call("GET", path).status_code for path in ("/healthz", "/")] == [200, 200]
    listing = server.call("GET", "/api/repos", "agent-1").json()
    assert (listing["role"], listing["name"], listing["repos"][0]["profile"]) == ("submitter", "agent-1", profile)
    for who in ("reader", "runner", "agent-2"):
        assert server.post(who, "withdraw", id=id).status_code == 403
        assert server.post(who, "reorder", id=id, priority=1).status_code == 403
        assert server.post(who, "acknowledge", submitter="agent-1", shown=[]).status_code == 403
        assert server.post(who, "undo", id="abcd1234", submitter="agent-1", last=1).status_code == 403
        assert server.post(who, "pause").status_code == 403
        assert server.call("POST", "retry", who, json={"id": id}).status_code == 403
        assert server.call("POST", "permit", who, json={"submitter": "agent-1"}).status_code == 403
        assert server.call("DELETE", "hosts/server-1", who).status_code == 403
    assert server.post("operator", "pause", reason="release").status_code == 200

    figures = server.call("GET", "/metrics", "reader").text
    assert re.search(r'^sluice_branch_held\{branch="main",kind="paused",.*\} 1\.0$', figures, re.M)
    assert re.search(r'^sluice_submissions\{.*state="queued"\} 1\.0$', figures, re.M)
    assert set(re.findall(r"sluice_\w+", ALERTS.read_text())) <= set(re.findall(r"sluice_\w+", figures))

    assert server.post("own", "resume").status_code == 200
    assert server.post("agent-1", "withdraw", id=id, at=1).status_code == 200
    report = server.call("POST", "ask", "reader", json={"about": "submission", "id": id}).json()
    assert report["state"] == "withdrawn" and report["finished_at"] > report["submitted_at"]
    listed = [server.call("GET", f"status?all={flag}", "reader").json()["branches"][0] for flag in ("", "1")]
    assert [len(each["submissions"]) for each in listed] == [0, 1]

    server.config.write_text(tokens_toml({"new": "reader"}))
    server.process.signal(signal.SIGHUP)
    until(lambda: server.call("GET", "status", "new").status_code == 200)
    assert server.call("GET", "status", "operator").status_code == 401
    server.process.stop()
    assert "-token" not in server.process.log


def test_with_no_token_another_site_gets_nothing_and_bad_input_a_clear_error(world):
    server = Server(world, world.remote(POLICY), slots=0)
    pause = {"command": {"type": "pause"}}
    for headers in (
        {"Host": f"site.example:{server.port}"},
        {"Origin": "https://site.example"},
        {"Origin": "null"},
        {"Sec-Fetch-Site": "cross-site"},
        {"Sec-Fetch-Site": "same-site"},
    ):
        assert server.call("POST", "commands", headers=headers, json=pause).status_code == 403
        assert server.call("GET", "status", headers=headers).status_code == 403
    as_json = {"Content-Type": "application/json"}
    for status, method, path, options in (
        (415, "POST", "commands", {"content": '{"command": {"type": "pause"}}'}),
        (400, "POST", "commands", {"content": "{", "headers": as_json}),
        (400, "POST", "ask", {"content": '{"a":' + "[" * 100_000, "headers": as_json}),
        (413, "POST", "ask", {"content": iter([b" " * (MAX_REQUEST_BYTES + 1)]), "headers": as_json}),
        (400, "POST", "ask", {"json": {"about": "target", "branch": 3}}),
        (400, "POST", "ask", {"json": {}}),
        (400, "POST", "ask", {"json": {"about": "submission", "id": 3}}),
        (400, "POST", "commands", {"json": {"command": {"type": []}}}),
        (400, "POST", "commands", {"json": {"command": {"type": "pause", "alow": []}}}),
        (404, "POST", "commands", {"json": pause | {"branch": "mian"}}),
        (404, "POST", "commands", {"json": {"command": {"type": "withdraw", "id": "nothing"}}}),
        (400, "GET", "changes?timeout=nan", {}),
        (404, "GET", "logs/a/b", {}),
        (404, "GET", "records/main/files/none", {}),
        (404, "GET", "/api/repos/none/status", {}),
        (405, "OPTIONS", "commands", {}),
    ):
        response = server.call(method, path, **options)
        assert (response.status_code, bool(response.json()["error"]["message"])) == (status, True), response.text
        assert not [name for name in response.headers if name.startswith(("access-control", "set-cookie"))]
    assert server.call("GET", "status").json()["branches"][0]["held"] is None
    own = {"Origin": server.url, "Sec-Fetch-Site": "same-origin"}
    assert server.call("POST", "commands", headers=own, json=pause).status_code == 200
    server.process.stop()


def test_a_long_poll_ends_at_a_change_or_a_stop(world):
    server = Server(world, world.remote(POLICY), slots=0)

    def hold():
        def is_held():
            edition = server.call("GET", "status").headers["Sluice-Edition"]
            poll = pool.submit(server.call, "GET", f"changes?edition={edition}&timeout=30")
            until(lambda: poll.done() or "sluice_http_waiting_clients 1.0" in server.call("GET", "/metrics").text)
            return not poll.done() and (int(edition), poll)

        return until(is_held)

    with ThreadPoolExecutor() as pool:
        edition, poll = hold()
        server.post(None, "pause")
        assert poll.result().json()["edition"] > edition
        _, poll = hold()
        server.process.stop()
        assert poll.result().status_code in (200, 503)


def test_slow_clients_keep_nobody_out_and_are_dropped(world):
    server = Server(world, world.remote(POLICY), slots=0)
    with ExitStack() as stack:

        def stall(start):
            line = stack.enter_context(socket.create_connection(("127.0.0.1", server.port), 6 * MAX_HTTP_SILENCE_S))
            line.sendall(start.encode())
            return line

        slow = [stall("GET /healthz HT") for _ in range(MAX_HTTP_CONNECTIONS + 10)]
        head = "Host: localhost\r\nContent-Type: application/json\r\nContent-Length: 9"
        body = stall(f"POST {server.api}/ask HTTP/1.1\r\n{head}\r\n\r\n{{")
        assert server.call("GET", "status").status_code == 200
        assert b" 408 " in body.recv(100)
        for line in slow:
            with suppress(ConnectionResetError):
                assert line.recv(1) == b""
    server.process.stop()


def test_a_port_in_use_is_a_clear_error(world):
    with socket.create_server(("127.0.0.1", 0)) as taken:
        daemon = world.daemon(world.remote(POLICY), "--listen", taken.getsockname()[1])
        assert daemon.wait() == 2 and "already in use" in daemon.log and "Traceback" not in daemon.log
