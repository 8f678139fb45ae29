"""Finding the copy of a branch's records that this host's peer keeps."""

from collections.abc import Iterator, Mapping
from contextlib import suppress
from shlex import quote

from sluice_core.base.names import records_name
from sluice_core.model import codec
from sluice_core.model.records import Records
from sluiced.client import this_host
from sluiced.git.clone import Clone
from sluiced.system import environment
from sluiced.system.errors import Denied, SluiceError
from sluiced.system.files import Folder
from sluiced.system.urls import fingerprint


def last_copy(clone: Clone, branch: str) -> Records:
    name = records_name(branch)
    found = [copy for files in _copies(clone, branch) if isinstance(copy := codec.read(name, files), Records)]
    if not found:
        accept = f"sluicectl accept --to {quote(branch)}"
        hint = f"run it on a peer's host, with SLUICE_STATE_DIR set to that peer's; or start empty with {accept}"
        raise Denied("no_copy", f"this host has no copy of the records of {branch}", hint)
    return max(found, key=lambda copy: (copy.epoch, copy.seq))


def _copies(clone: Clone, branch: str) -> Iterator[Mapping[str, bytes]]:
    """From the daemon, or from its disk if it is stopped."""
    if served := this_host.find(clone.url, clone.prefix):
        with suppress(SluiceError):
            files = served.call("GET", "copy", branch=branch).report["files"]
            yield {path: text.encode() for path, text in files.items()}
            return
    for state_dir in environment.known_state_dirs():
        pattern = f"repos/*-{fingerprint(clone.url, clone.prefix)}/records/{records_name(branch)}"
        yield from map(Folder, state_dir.glob(pattern))
