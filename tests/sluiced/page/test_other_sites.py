"""A page from another port of loopback cannot use a daemon that has no token, nor frame its page."""

import json
import threading
from functools import partial
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer

import pytest
from playwright.sync_api import expect

pytestmark = pytest.mark.slow

POST = """([url, body, mode, type]) =>
    fetch(url, {method: "POST", body, mode, headers: {"Content-Type": type}}).then(r => r.status, () => "blocked")"""


@pytest.fixture
def other_site(tmp_path):
    (root := tmp_path / "site").mkdir()
    with ThreadingHTTPServer(("127.0.0.1", 0), partial(SimpleHTTPRequestHandler, directory=root)) as server:
        threading.Thread(target=server.serve_forever).start()
        yield root, f"http://127.0.0.1:{server.server_port}/"
        server.shutdown()


def test_another_origin_cannot_act_or_frame(world, serve, browser, other_site):
    remote, (root, other) = world.remote(world.witness.policy(tests="true")), other_site
    _, address = serve(remote)
    (root / "index.html").write_text(f'<iframe src="{address}"></iframe>')
    pause = [f"{address}api/repos/remote-1/commands", json.dumps({"branch": "main", "command": {"type": "pause"}})]

    def held():
        return remote.owner.ctl("status", "--json").json["branches"][0]["held"]

    with browser.new_context() as context:
        page = context.new_page()
        with page.expect_console_message(lambda message: "frame-ancestors" in message.text):
            page.goto(other)
        assert page.evaluate(POST, [*pause, "cors", "application/json"]) == "blocked"
        page.evaluate(POST, [*pause, "no-cors", "text/plain"])
        assert held() is None

        page.goto(address)
        expect(page.locator(".branch")).to_be_visible()
        assert page.evaluate(POST, [*pause, "cors", "application/json"]) == 200
        assert held()["kind"] == "paused"
