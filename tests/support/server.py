"""A real `sluiced --listen` on loopback, and plain HTTP to it."""

import re

import httpx2

from tests.support.waiting import until

TOKENS = {
    "reader": "reader",
    "operator": "operator",
    "runner": "runner",
    "agent-1": "submitter",
    "agent-2": "submitter",
}


def tokens_toml(tokens=TOKENS):
    """Each holder's token is its name and `-token`."""
    table = '[[token]]\nname = "{0}"\nrole = "{1}"\nvalue = "{0}-token"\n'
    return "".join(table.format(*token) for token in tokens.items())


class Server:
    def __init__(self, world, remote, *flags, config="", profile="files", slots=1, **options):
        self.world, self.remote, self.port = world, remote, 0
        self.config = world.root / f"{world.name('server')}.toml"
        self.config.write_text(config)
        self._flags = ("--config", self.config, "--records", profile, *flags)
        self._options = {"host": self.config.stem, "slots": slots, **options}
        self.api = f"/api/repos/{remote.path.stem}"
        self.start()

    def start(self):
        """On the same port as before, if it has run."""
        self.process = self.world.daemon(self.remote, *self._flags, "--listen", self.port, **self._options)

        def listening():
            assert self.process.is_running, self.process.log
            return re.search(r"https?://127\.0\.0\.1:(\d+)", self.process.log)

        found = until(listening)
        self.url, self.port = found[0], int(found[1])

    def env(self, who):
        return {"SLUICE_SERVER": self.url, "SLUICE_TOKEN": f"{who}-token"}

    def call(self, method, path, who=None, headers=None, **options):
        """A path with no leading slash is below the repository's."""
        url = self.url + (path if path.startswith("/") else f"{self.api}/{path}")
        headers = ({"Authorization": f"Bearer {who}-token"} if who else {}) | (headers or {})
        return httpx2.request(method, url, headers=headers, timeout=60, trust_env=False, **options)

    def post(self, who, type, **fields):
        return self.call("POST", "commands", who, json={"branch": "main", "command": {"type": type, **fields}})
