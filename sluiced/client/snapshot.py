"""Gathering every queue of a repository for a reader. `sluice_core.reading` brings each up to date."""

import time
from collections.abc import Iterable

from sluice_core.base.names import records_name
from sluice_core.model import codec
from sluice_core.model.records import Records, empty
from sluice_core.model.snapshots import BranchSnapshot, Snapshot
from sluice_core.reading import as_read, with_first_policy
from sluiced.git.fact_cache import FactCache
from sluiced.git.protocol import Fetched, Remote
from sluiced.records.protocol import Store


def take_snapshot(
    remote: Remote, store: Store, fetched: Fetched, *, default_branch: str | None = None, also: Iterable[str] = ()
) -> Snapshot:
    """Every branch that has records or arrivals, the default branch, and those of `also` that exist."""
    now, cards = time.time(), dict(store.cards())
    wanted = {name for name in (default_branch, *also) if name and name in fetched.branches}
    known = {records_name(branch): branch for branch in (*fetched.branches, *fetched.arrivals)}
    queues = {}
    needed = set(map(records_name, (*wanted, *fetched.arrivals)))
    for name in sorted({*store.names(), *needed}):
        stored, branch = store.read(name), known.get(name, name)
        records = codec.read(name, stored.files) if stored else empty(branch)
        if isinstance(records, Records):
            tip, arrivals = fetched.branches.get(records.branch), fetched.arrivals.get(records.branch, ())
            ask = FactCache(remote.answer)
            queue = as_read(records, ask, tip, arrivals, now, cards)
            queues[records.branch] = with_first_policy(queue, ask, fetched.branches, remote.has)
        elif name in needed or not isinstance(records, codec.Copy):
            tip = fetched.branches.get(branch)
            queues[branch] = BranchSnapshot(records=empty(branch), tip=tip, problem=records.reason)
    return Snapshot(queues=queues, tips=fetched.branches, cards=cards, now=now, default_branch=default_branch)
