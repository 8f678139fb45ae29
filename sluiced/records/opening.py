"""Opening the records in whichever profile is chosen. A command imports only the one that it uses."""

import os
from typing import TYPE_CHECKING

from sluiced.git.remote import GitRemote
from sluiced.records.profile import ProfileRef
from sluiced.records.protocol import Store
from sluiced.records.refs import RefsStore
from sluiced.system import environment
from sluiced.system.errors import BadInput

if TYPE_CHECKING:
    from sluiced.records.files import RecordsHome


def open_store(remote: GitRemote, writer: str, profile: str | None = None, home: "RecordsHome | None" = None) -> Store:
    """The records of `remote`, in `profile` or else the environment's. `writer` names this host or command."""
    match profile or environment.records_profile():
        case "refs":
            return RefsStore(remote, writer)
        case "files":
            from sluiced.records.files import FilesStore

            return FilesStore(remote, writer, home)
        case "server":
            from sluiced.records.server import ServerBackend, ServerStore

            return ServerStore(remote, ServerBackend.from_environment(remote, patient=home is None))
        case other:
            hint = "set SLUICE_RECORDS to refs, files or server"
            raise BadInput("unknown_profile", f"there is no records profile {other!r}", hint)


def named_profile(remote: GitRemote) -> str:
    """The way to the records that the last fetch showed, for one who follows them wherever they are."""
    found = ProfileRef(remote).read()
    if found is None or found.name != "files":
        return "refs"
    from sluiced.records.files import backend_of

    return "server" if os.environ.get("SLUICE_SERVER") and not backend_of(found) else "files"
