"""Moving a live queue to another profile, in four steps that are safe to repeat after a crash.

First, mark the profile ref, which stops new branches from getting records. Second, fence every branch that has records
or submissions, so that nobody writes to it. Third, copy the records. Last, point the profile ref at the new place.

Each run makes its own mark, and checks that the mark is still there before every write. So a run that stalls, and is
overtaken by another, cannot overwrite that one's work.
"""

import random
import secrets
import time
from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import suppress

from msgspec import Struct
from msgspec.structs import replace

from sluice_core.base.limits import MIB
from sluice_core.base.names import records_name
from sluice_core.base.refusal import Refusal
from sluice_core.intake import source_branches
from sluice_core.model import codec
from sluice_core.model.records import Records, empty
from sluice_core.queue import migration
from sluiced.git.fact_cache import FactCache
from sluiced.git.protocol import Refused, Unknown, Won, Written
from sluiced.git.remote import GitRemote
from sluiced.records.file_store import BackendStore
from sluiced.records.profile import Profile, ProfileRef
from sluiced.records.protocol import Change, read_records
from sluiced.records.refs import RefsStore
from sluiced.system.errors import Denied, Unreachable
from sluiced.system.limits import MAX_COMMAND_TRIES

MAX_COPIED_BYTES = 8 * MIB

_PAUSE_S = 0.1


class Side(Struct, frozen=True):
    """One end of a move. Its store does not heed the profile ref."""

    label: str  # As the user names it: refs, files or server.
    profile: Profile
    store: RefsStore | BackendStore
    wake: Callable[[], None] = lambda: None


class Migration:
    """The remote has been fetched, and `source` is what its profile ref named."""

    def __init__(self, remote: GitRemote, source: Side, target: Side, patience_s: float) -> None:
        self._remote, self._source, self._target = remote, source, target
        self._ref = ProfileRef(remote)
        self._lease = self._ref.version
        self._deadline = time.monotonic() + patience_s
        self._doubt = ""  # Why the latest write is unknown, if it is.
        self._again = f"run sluicectl migrate {target.label} again, or sluicectl migrate {source.label} to call it off"

    def run(self) -> list[str]:
        """Gives the branches that were moved."""
        self._look()
        # Whatever cannot be read, or may not be written, stops the move before it has changed anything.
        for records in [self._records(name) for name in self._queues()] or [None]:
            found = records or empty("the records")
            if older := migration.older_peers(found, self._source.store.cards()):
                refusal = migration.would_stop(found.branch, older)
                raise Denied(refusal.code, refusal.message, refusal.hint)
        self._name(replace(self._source.profile, moving_to=self._target.label, mover=secrets.token_hex(8)))
        fenced = self._fence_all()
        for name, records in fenced.items():
            self._copy(name, records)
        self._copy_hosts()
        self._name(self._target.profile)
        return sorted(records.branch for records in fenced.values())

    def call_off(self) -> list[str]:
        """Stay in the source, and lift any fence. Gives the branches that had one."""
        if self._lease is None or self._source.profile.moving_to:
            self._name(replace(self._source.profile, moving_to="", mover=secrets.token_hex(8)))
        store, lifted = self._source.store, []
        self._look()
        for name in store.names():
            stored = store.read(name)
            if stored and isinstance(records := codec.read(name, stored.files), Records) and records.moved_to:
                change = Change(codec.encode(migration.carried_over(records)))
                if not self._won(store.write(name, stored.version, change)):
                    raise self._unsettled(f"the fence of {records.branch}")
                lifted.append(records.branch)
        return lifted

    def _name(self, profile: Profile) -> None:
        written = self._ref.replace(self._lease, profile)
        if not self._won(written) and self._ref.read_afresh() != profile:
            raise self._unsettled("the profile ref")
        self._lease = self._ref.version

    def _look(self) -> Iterable[str]:
        """Read both sides, and then make sure that this is still the latest run. Gives the branches with work."""
        fetched = self._remote.fetch()
        self._source.store.refresh()
        self._target.store.refresh()
        self._ref.read_afresh()
        if self._ref.version != self._lease:
            raise Denied("contended", "the profile ref changed meanwhile, as by another migrate", self._again)
        fed = source_branches.targets(fetched.branches, FactCache(self._remote.answer))
        return (*fetched.arrivals, *fed)

    def _queues(self) -> Iterator[str]:
        """The names of the source's records. A copy under another name stays where it is."""
        store = self._source.store
        return (name for name in store.names() if not isinstance(read_records(store, name), codec.Copy))

    def _records(self, name: str) -> Records | None:
        records = read_records(self._source.store, name)
        if isinstance(records, codec.Unreadable):
            raise Denied("unreadable", f"the records {name} cannot be moved: {records.reason}", "sluicectl doctor")
        return records

    def _fence_all(self) -> dict[str, Records]:
        """A fence that an earlier run left is written again, which ends any attempt to lift it."""
        store = self._source.store
        fenced: dict[str, Records] = {}
        while True:
            branches = {records_name(branch): branch for branch in (*self._look(), *self._left_in_target())}
            if not (open_names := sorted({*self._queues(), *branches} - fenced.keys())):
                return fenced
            why, before = "others keep writing the records first", len(fenced)
            for name in open_names:
                stored, records = store.read(name), self._records(name) or empty(branches[name])
                last = migration.fence(replace(records, moved_to=None), self._target.label)
                if isinstance(last, Refusal):
                    why = f"{last.message}, and a running sluiced must finish it"
                    continue
                change = Change(codec.encode(last), cuts=True)  # It stays behind, where no later force push can cut it.
                if self._won(store.write(name, stored.version if stored else None, change)):
                    fenced[name] = last
            if len(fenced) == before:
                if time.monotonic() > self._deadline:
                    self._look()  # Being overtaken is the truer reason, if it is so.
                    raise Denied("busy", why, self._again)
                time.sleep(random.uniform(0, _PAUSE_S))

    def _left_in_target(self) -> Iterator[str]:
        """Branches with records there from an earlier time, which must not come back to life."""
        store = self._target.store
        for name in set(store.names()) - set(self._source.store.names()):
            if isinstance(records := read_records(store, name), Records):
                yield records.branch

    def _copy(self, name: str, fenced: Records) -> None:
        for _ in range(MAX_COMMAND_TRIES):
            if self._try_to_copy(name, fenced):
                return
            time.sleep(random.uniform(0, _PAUSE_S))
            self._look()
        raise self._unsettled(f"the copy of {fenced.branch}")

    def _try_to_copy(self, name: str, fenced: Records) -> bool:
        source, there = self._source.store.read(name), self._target.store.read(name)
        if source is None:
            raise Denied("records_lost", f"the records of {fenced.branch} went during the move", self._again)
        version, old = (there.version, there.files) if there else (None, {})
        for files in _parcels(source.files, old, codec.encode(migration.carried_over(fenced))):
            self._won(written := self._target.store.write(name, version, Change(files)))
            if not isinstance(written, Won):
                return False
            version = written.version
        return True

    def _copy_hosts(self) -> None:
        """Every daemon has to start again, so each card arrives as stopped. A log that will not go is let be."""
        source, target = self._source.store, self._target.store
        for host, card in {**target.cards(), **source.cards()}.items():
            self._won(target.write_card(replace(card, stopped=True)))
            with suppress(Unreachable):
                there = target.logged_runs(host)
                for run in source.logged_runs(host):
                    if run not in there and (log := source.read_log(host, run)) is not None:
                        target.write_log(host, run, log)

    def _won(self, written: Written) -> bool:
        if isinstance(written, Refused):
            raise Denied("push_refused", f"a write was refused: {written.words}", self._again)
        self._doubt = written.words if isinstance(written, Unknown) else ""
        return isinstance(written, Won)

    def _unsettled(self, what: str) -> Denied | Unreachable:
        if self._doubt:
            return Unreachable("unreachable", f"cannot tell whether {what} was written: {self._doubt}", self._again)
        return Denied("contended", f"someone else wrote {what} first", self._again)


def _parcels(
    files: Mapping[str, bytes], there: Mapping[str, bytes], last: Mapping[str, bytes | None]
) -> Iterator[dict[str, bytes | None]]:
    """The writes that turn `there` into `files` with `last` on top, each of a size that a server takes."""
    parcel: dict[str, bytes | None] = {path: None for path in there if path not in files}
    size = 0
    for path in files.keys() - last.keys():
        parcel[path] = data = files[path]
        if (size := size + len(data)) > MAX_COPIED_BYTES:
            yield parcel
            parcel, size = {}, 0
    yield {**parcel, **last}
