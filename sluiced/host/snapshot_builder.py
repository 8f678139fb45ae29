"""Builds the snapshot that status readers are served from. It runs in the round's thread, on what that has read."""

import math
import time

from msgspec.structs import replace

from sluice_core.base.names import likely_default
from sluice_core.model.archive import Archive
from sluice_core.model.snapshots import Snapshot
from sluiced.client.snapshot import take_snapshot
from sluiced.git.remote import GitRemote
from sluiced.host.backup import DiskBackup
from sluiced.peer.round import Round


class SnapshotBuilder:
    def __init__(self, round: Round, remote: GitRemote, backup: DiskBackup) -> None:
        self._round, self._remote, self._backup = round, remote, backup
        self._default: str | None = None
        self._last: tuple[object, Snapshot] | None = None

    def snapshot(self) -> Snapshot | None:
        """The same object for as long as nothing changes."""
        fetched, store = self._round.latest(), self._round.ports.store
        if fetched is None:
            return None
        versions = [stored.version for name in store.names() if (stored := store.read(name))]
        refused = self._round.card_writer.refused
        cards = {**store.cards(), **({refused.host: refused} if refused else {})}
        seen = (fetched, versions, cards)
        if self._last is None or self._last[0] != seen or time.time() >= _good_until(self._last[1]):
            if self._default not in fetched.branches:
                self._default = likely_default(self._remote.default_branch(), fetched.branches)
            snapshot = take_snapshot(self._remote, store, fetched, default_branch=self._default)
            self._last = seen, self._for_any_thread(replace(snapshot, cards=cards))
        return self._last[1]

    def _for_any_thread(self, snapshot: Snapshot) -> Snapshot:
        """Read archives from the backup on disk, since only the round's thread may use the git mirror."""
        queues = {
            branch: replace(queue, records=replace(queue.records, archive=Archive(self._backup.copy(branch), {})))
            for branch, queue in snapshot.queues.items()
        }
        return replace(snapshot, queues=queues)


def _good_until(snapshot: Snapshot) -> float:
    """A pause may end by the clock, and a freeze may begin at any whole minute."""
    queues = snapshot.queues.values()
    ends = [queue.records.pause.until for queue in queues if queue.records.pause and queue.records.pause.until]
    minutes = [(snapshot.now // 60 + 1) * 60 for queue in queues if queue.policy and queue.policy.freezes]
    return min((at for at in (*ends, *minutes) if at > snapshot.now), default=math.inf)
