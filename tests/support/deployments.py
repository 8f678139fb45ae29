"""Starting a server, and pointing the harness's commands at a profile."""

import re

from tests.support.waiting import until

KEEPER, TOKEN = "keeper", "a-token-for-the-tests-alone"


def start_server(world, remote, port=0, host=KEEPER, slots=0, **options):
    flags = ("--records", "files", "--listen", f"127.0.0.1:{port}")
    server = world.daemon(remote, *flags, host=host, slots=slots, env={"SLUICE_TOKEN": TOKEN}, **options)
    found = until(lambda: re.search(r"http://127\.0\.0\.1:(\d+)", server.log) or not server.is_running)
    assert server.is_running, server.log
    server.url, server.port = found[0], found[1]
    server.env = {"SLUICE_SERVER": server.url, "SLUICE_TOKEN": TOKEN}
    return server


def use(world, **settings):
    """Give every command from now on these variables, in place of those given before."""
    world.env = lambda *user: type(world).env(world, *user) | settings
