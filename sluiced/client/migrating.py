"""Finding both ends of a move of the records, from a clone, and making the move."""

import os
import socket
import tempfile
from contextlib import suppress
from pathlib import Path
from typing import TYPE_CHECKING

from sluice_core.model.reports import Report
from sluiced.client.scratch import fetch_into
from sluiced.client.this_host import wake_daemon
from sluiced.git.cli import require_git
from sluiced.git.clone import Clone
from sluiced.git.remote import GitRemote
from sluiced.records.file_backend import DiskBackend
from sluiced.records.file_store import BackendStore
from sluiced.records.files import backend_of, not_here, records_home
from sluiced.records.migrate import Migration, Side
from sluiced.records.prefixes import require_prefix
from sluiced.records.profile import Profile, ProfileRef
from sluiced.records.refs import RefsStore
from sluiced.system import environment
from sluiced.system.errors import BadInput, Denied, Unreachable
from sluiced.system.limits import MAX_SERVER_OUTAGE_S

if TYPE_CHECKING:
    from sluiced.system.http_client import HttpConnection

MAX_FENCE_WAIT_S = 60


def migrate(clone: Clone, label: str, state_dir: Path | None, server: str | None) -> Report:
    require_git()
    with tempfile.TemporaryDirectory(prefix="sluice-") as scratch:
        remote, _ = fetch_into(Path(scratch), clone)
        require_prefix(remote)
        found = ProfileRef(remote).read() or Profile("refs")
        source = _source(remote, found, server)
        match label:
            case "server":
                target = _on_server(remote, server)
            case "files" if state_dir or source.label != "files":
                target = _on_disk(remote, state_dir or environment.state_dir())
            case "files":
                target = source
            case _:
                target = _on_refs(remote, Profile("refs"))
        stays = (target.profile.name, target.profile.marker) == (found.name, found.marker)
        move = Migration(remote, source, source if stays else target, MAX_FENCE_WAIT_S)
        branches = move.call_off() if stays else move.run()
    wake_daemon(clone.url)
    target.wake()
    where = {"location": target.profile.location or None, "host": target.profile.host or None}
    return {"from": source.label, "profile": label, "moved": not stays, "branches": branches, **where}


def _source(remote: GitRemote, found: Profile, server: str | None) -> Side:
    if found.name == "refs":
        return _on_refs(remote, found)
    if found.name != "files":
        raise Denied("profile", "the records are in a profile that this release does not know", "upgrade sluice")
    if backend := backend_of(found):
        if server:  # A move stops the server, so one that answers has the say, even where its files are in reach.
            with suppress(Unreachable):
                _runner_client(server, patience_s=0)
        return Side("files", found, BackendStore(backend))
    if server and (served := _on_server(remote, server)).profile.marker == found.marker:
        return Side("server", found, served.store, served.wake)
    raise not_here(found, remote)


def _on_refs(remote: GitRemote, profile: Profile) -> Side:
    return Side("refs", profile, RefsStore(remote, socket.gethostname(), heed_profile=False))


def _on_disk(remote: GitRemote, state_dir: Path) -> Side:
    backend = DiskBackend(records_home(state_dir, remote.url, remote.prefix))
    profile = Profile("files", str(backend.directory), socket.gethostname(), backend.marker())
    return Side("files", profile, BackendStore(backend))


def _on_server(remote: GitRemote, url: str | None) -> Side:
    from sluiced.records.server import ServerBackend

    if not url:
        hint = "start sluiced --records files --listen ADDR:PORT there, and pass --server URL or set SLUICE_SERVER"
        raise BadInput("no_server", "no server is named", hint)
    backend = ServerBackend(_runner_client(url, MAX_SERVER_OUTAGE_S), remote.url, remote.prefix)
    backend.survey()
    return Side("server", backend.profile, BackendStore(backend), backend.wake)


def _runner_client(url: str, patience_s: float) -> "HttpConnection":
    """Refuses unless the server takes the environment's token as a runner's."""
    from sluiced.system.http_client import HttpConnection

    client = HttpConnection(url, environment.token_from_environment(), os.environ.get("SLUICE_CA_FILE"), patience_s)
    if client.repos()["role"] not in ("owner", "runner"):
        raise Denied("forbidden", "moving the records needs the role runner", "set SLUICE_TOKEN to such a token")
    return client
