"""Finding the copy of a branch's records that this host's peer keeps."""

from collections.abc import Iterator, Mapping
from shlex import quote

from sluice_core import codec
from sluice_core.names import records_name
from sluice_core.records import Records
from sluiced import locations
from sluiced.desk.address import fingerprint
from sluiced.desk.clone import Clone
from sluiced.desk.local import call
from sluiced.errors import Denied
from sluiced.folder import Folder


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
    if reply := call({"op": "copy", "url": clone.url, "prefix": clone.prefix, "branch": branch}):
        yield {path: text.encode() for path, text in reply["answer"].items()}
        return
    for state_dir in locations.known_state_dirs():
        pattern = f"repos/*-{fingerprint(clone.url, clone.prefix)}/records/{records_name(branch)}"
        yield from map(Folder, state_dir.glob(pattern))
