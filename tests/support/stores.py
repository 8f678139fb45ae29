"""How to set up each profile, and open one host's store on it."""

from pathlib import Path
from types import SimpleNamespace
from typing import NamedTuple

from sluiced.git.remote import GitRemote
from sluiced.records.files import FilesStore, RecordsHome
from sluiced.records.opening import open_store
from sluiced.records.server import ServerBackend, ServerStore
from sluiced.system.http_client import HttpConnection
from tests.support.deployments import KEEPER, TOKEN, start_server


class Deployment(NamedTuple):
    name: str
    server: str = ""


def set_up(name, url, world):
    if name == "server":
        return Deployment(name, start_server(world, SimpleNamespace(path=url), poll="30s").url)
    if name == "files":
        remote = GitRemote(str(url), world.root / world.name("keeper"))
        remote.fetch()
        FilesStore(remote, KEEPER, RecordsHome(world.root / "state" / "records" / Path(url).name)).refresh()
    return Deployment(name)


class Host:
    """One host's store, on a disk of its own."""

    def __init__(self, deployment, url, directory):
        self.remote = remote = GitRemote(str(url), directory)
        if deployment.server:
            self.store = ServerStore(
                remote, ServerBackend(HttpConnection(deployment.server, TOKEN), remote.url, remote.prefix)
            )
        else:
            self.store = open_store(remote, directory.name, deployment.name)

    def caught_up(self):
        self.remote.fetch()
        self.store.refresh()
        return self.store
