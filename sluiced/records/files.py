"""The `files` profile: the records in a directory on one host, which the profile ref names.

Anyone who can push can write that ref, so the path is trusted only if the marker in the directory matches.
A daemon whose own directory was wiped or moved claims the ref again with a new marker, which shuts out any other
copy. The core then finds whatever was lost, and holds the branch.
"""

import os
import secrets
from pathlib import Path

from msgspec import Struct
from msgspec.structs import replace

from sluice_core.base.limits import MAX_SETTING_CHARS
from sluice_core.base.text import one_line
from sluiced.git.protocol import Refused, Unknown, Won, Written
from sluiced.git.remote import GitRemote
from sluiced.records.file_backend import DiskBackend
from sluiced.records.file_store import BackendStore
from sluiced.records.prefixes import require_prefix
from sluiced.records.profile import Profile, ProfileRef, elsewhere
from sluiced.records.protocol import Change, refused
from sluiced.system.errors import Denied, Unreachable
from sluiced.system.urls import fingerprint


class RecordsHome(Struct, frozen=True):
    """The directory in which a daemon keeps the records."""

    home: Path
    waits: bool = False  # If they have never been here, it waits for `migrate` to bring them.


def records_home(state_dir: Path, url: str, prefix: str) -> Path:
    return state_dir.resolve() / "records" / fingerprint(url, prefix)


def backend_of(found: Profile) -> DiskBackend | None:
    """The directory that the profile ref names, if it is on this host."""
    backend = DiskBackend(Path(found.location))
    try:
        return backend if backend.directory.is_absolute() and found.marker in backend.markers() else None
    except PermissionError:
        hint = "join the group of the user that sluiced runs as, or set SLUICE_SERVER"
        raise Denied("forbidden", f"this user may not read the records in {found.location}", hint) from None
    except (OSError, ValueError):
        return None


class FilesStore(BackendStore):
    """Without a `home`, as for a command, it finds records but never starts a directory."""

    def __init__(self, remote: GitRemote, writer: str, home: RecordsHome | None = None) -> None:
        self._remote, self._host, self._home = remote, writer, home
        self._profile = ProfileRef(remote)
        self._has_found = False
        self.has_looked = False  # Until then, `backend` is only a guess.
        self.backend = DiskBackend(home.home if home else Path(os.devnull))
        super().__init__(self.backend)

    def refresh(self) -> None:
        require_prefix(self._remote)
        if backend := self._find(self._profile.read()):
            self._backend = self.backend = backend
            self._has_found = self.has_looked = True
            super().refresh()

    def write(self, name: str, version: str | None, change: Change) -> Written:
        if not self._has_found:
            message = "no sluiced has made a directory for this repository's records yet"
            raise Denied("no_records", message, "start sluiced --records files, or run sluicectl migrate files")
        write = super().write
        return self._profile.guard(version, lambda: write(name, version, change))

    def read_log(self, host: str, run: str) -> bytes | None:
        if not self._has_found:  # The caller learnt of the run from a daemon, and has read nothing itself.
            self._remote.fetch()
            self.refresh()
        return super().read_log(host, run)

    def describe(self) -> Profile:
        """What the profile ref says when the records are in this directory. It may be called from any thread."""
        backend = self.backend
        return Profile("files", str(backend.directory), self._host, next(iter(backend.markers()), ""))

    def _find(self, found: Profile | None) -> DiskBackend | None:
        if self._home and self._take(DiskBackend(self._home.home) if found else self.backend, found):
            found = self._profile.read()
        if found is None:
            return None
        if found.name == "files":
            if backend := backend_of(found):
                return backend
            # The daemon may have changed the marker since the fetch.
            if (newer := self._profile.read_afresh()) != found:
                return self._find(newer)
        refusal = not_here(found, self._remote) if found.name == "files" else elsewhere(found)
        if self._home and self._home.waits and not self._has_found:
            self.backend.marker()
            self.has_looked = True
            hint = f"sluicectl migrate server brings them here. Otherwise, {refusal.hint}"
            raise Denied("awaiting_records", f"the server waits for the records: {refusal.message}", hint)
        raise refusal

    def _take(self, home: DiskBackend, found: Profile | None) -> bool:
        """Point the profile ref here if it is unset, or if this directory was moved or wiped. True if it tried."""
        place, markers = (str(home.directory), self._host), home.markers()
        if found is None:
            found = Profile("files", marker=home.marker())
        elif found.name != "files" or (markers == [found.marker] and place == (found.location, found.host)):
            return False
        elif found.marker in markers or (not markers and place == (found.location, found.host)):
            fresh = markers[0] if markers[1:] == [found.marker] else secrets.token_hex(16)
            home.mark(fresh, found.marker)
            found = replace(found, marker=fresh)
        else:
            return False
        match self._profile.replace(self._profile.version, replace(found, location=place[0], host=place[1])):
            case Refused(words):
                raise refused(f"the remote refuses {self._remote.prefix}/profile: {words}")
            case Unknown(words):
                raise Unreachable("unreachable", f"cannot claim {self._remote.prefix}/profile: {words}")
            case Won():
                home.mark(found.marker)
        return True


def not_here(found: Profile, remote: GitRemote) -> Denied:
    location, host = (one_line(text, MAX_SETTING_CHARS) for text in (found.location, found.host))
    return Denied(
        "profile",
        f"the records are files on {host}, in {location}; no directory here has their marker",
        f"work on {host}, or set SLUICE_SERVER to its address. If they were wiped, start sluiced there; if {host} is "
        f"gone for good, git push origin :{remote.prefix}/profile. After either, sluicectl restore or accept",
    )
