"""The profile ref, which says where a repository's records are kept, so that no branch has two queues.

Whoever first writes records claims it by lease. A daemon or command that is set up otherwise refuses.
"""

import time
from collections.abc import Callable

import msgspec
from msgspec import Struct

from sluice_core.base.limits import MAX_ENVELOPE_BYTES, MAX_NAME_CHARS, MAX_SETTING_CHARS
from sluice_core.base.text import one_line
from sluiced.git.protocol import Lost, Refused, Unknown, Won, Written
from sluiced.git.remote import GitRemote
from sluiced.git.trees import edit
from sluiced.records.prefixes import require_prefix
from sluiced.records.protocol import parsed
from sluiced.system.errors import Denied, Unreachable

_FILE = "profile.json"


class Profile(Struct, frozen=True, omit_defaults=True):
    name: str
    location: str = ""  # The directory. A server's records are `files` too.
    host: str = ""  # The host that has the directory.
    marker: str = ""  # Also kept with the records, to tell them from others at the same location.
    moving_to: str = ""  # A migration has begun, so no branch may get its first records.
    mover: str = ""  # A nonce of the latest `migrate`, whose lease on this ref ends all earlier ones.


class ProfileRef:
    def __init__(self, remote: GitRemote) -> None:
        self._remote, self._ref = remote, f"{remote.prefix}/profile"

    @property
    def version(self) -> str | None:
        return self._remote.refs.get(self._ref)

    def read(self) -> Profile | None:
        """The profile as of the last fetch, or None if nobody has claimed one."""
        objects, version = self._remote.objects, self.version
        if version is None:
            return None
        is_commit = objects.read(version)[0] == "commit"
        data = objects.file(objects.commit(version).tree, _FILE, MAX_ENVELOPE_BYTES) if is_commit else None
        if profile := parsed(data or b"", Profile):
            return profile
        hint = f"delete it, and the next write makes it again: git push {self._remote.url} :{self._ref}"
        raise Denied("profile", f"{self._ref} does not name a records profile", hint)

    def require(self, mine: Profile) -> None:
        """Refuse if the last fetch showed another profile. A marker, if there is one, tells which it is."""
        require_prefix(self._remote)
        found = self.read()
        if found and (found.name, found.marker) != (mine.name, mine.marker):
            raise elsewhere(found)

    def read_afresh(self) -> Profile | None:
        self._remote.fetch_ref(self._ref)
        return self.read()

    def guard(self, version: str | None, write: Callable[[], Written]) -> Written:
        """Write records. A migration can fence only existing records, so a branch's first write checks for one.

        This writes and then looks at the ref, and `migrate` marks the ref and then lists the records, so at least
        one sees the other.
        """
        if version is not None:
            return write()
        if (found := self.read()) and found.moving_to:
            target = one_line(found.moving_to, MAX_NAME_CHARS)
            return Refused(f"the records are on their way to another profile; finish with sluicectl migrate {target}")
        if isinstance(written := write(), Won):
            try:
                if self.read_afresh() != found:
                    return Unknown("the records began to move to another profile meanwhile")
            except Unreachable as error:
                return Unknown(error.message)
        return written

    def claim(self, mine: Profile) -> Written:
        """Make sure that the remote names this profile, before records are written."""
        written = Won(self.version) if self.version else self.replace(None, mine)
        self.require(mine)
        return Won(self.version) if isinstance(written, Lost) and self.version else written

    def replace(self, version: str | None, profile: Profile) -> Written:
        objects = self._remote.objects
        tree = edit(objects, None, {_FILE: msgspec.json.encode(profile) + b"\n"})
        return self._remote.swap(self._ref, version, objects.write_commit(tree, [], "Profile\n", int(time.time())))


def elsewhere(found: Profile) -> Denied:
    """The refusal for one who is set up for other records than those that the ref names."""
    name, location, host = (one_line(text, MAX_SETTING_CHARS) for text in (found.name, found.location, found.host))
    where = (f" at {location}" if location else "") + (f" on {host}" if host else "")
    how = f"set SLUICE_RECORDS={name} (sluiced: --records {name})"
    if name == "files":
        how += " on that host, and on others SLUICE_SERVER to its address (sluiced: --records server)"
    else:
        how += " and unset SLUICE_SERVER"
    message = f"this repository keeps its records in the `{name}` profile{where}, and not as set here"
    return Denied("profile", message, f"{how}; or move the records with sluicectl migrate")
