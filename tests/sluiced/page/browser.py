"""The system's Chromium, and a daemon's address for it to open."""

import shutil
import socket
from contextlib import contextmanager

from playwright.sync_api import sync_playwright

from tests.support.waiting import until

CHROMIUM = shutil.which("chromium")

# No name resolves, so the browser's own housekeeping reaches nothing.
_LOOPBACK_ONLY = ["--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1", "--no-proxy-server"]


@contextmanager
def chromium():
    with sync_playwright() as driver, driver.chromium.launch(executable_path=CHROMIUM, args=_LOOPBACK_ONLY) as browser:
        yield browser


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as probe:
        return probe.getsockname()[1]


def wait_for_listener(port):
    def answers():
        with socket.socket() as probe:
            return probe.connect_ex(("127.0.0.1", port)) == 0

    until(answers)
    return f"http://127.0.0.1:{port}/"
