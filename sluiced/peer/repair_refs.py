"""Keeping the commits of repairs on the remote while they are in use. One goes there before its result does."""

from collections.abc import Iterable, Mapping

from sluice_core.model.cards import Finished
from sluice_core.model.records import Records
from sluice_core.repairs import refs
from sluiced.git.protocol import Fetched, Refused, Won
from sluiced.peer.ports import Ports


class RepairRefs:
    def __init__(self, branch: str, ports: Ports) -> None:
        self._ports, self._folder = ports, refs.folder(ports.remote.prefix, branch)
        self._there: dict[str, str] = {}  # By run, as last fetched or pushed.
        self._refused: set[str] = set()

    def at_hand(self, records: Records, fetched: Fetched, finished: Iterable[Finished]) -> frozenset[str]:
        """The commits that this peer has. It pushes those that the remote lacks."""
        found = fetched.repairs.items()
        self._there = {ref.removeprefix(self._folder): oid for ref, oid in found if ref.startswith(self._folder)}
        own = {one.attempt.run: one.attempt.repaired.commit for one in finished if one.attempt.repaired}
        here = {run: oid for run, oid in (refs.in_use(records) | own).items() if oid and self._ports.remote.has(oid)}
        self._refused &= here.keys()
        for run in sorted(here.keys() - self._there.keys() - self._refused):
            match self._ports.remote.create(self._named({run: here[run]})):
                case Won():
                    self._there[run] = here[run]
                case Refused(words):
                    self._refused.add(run)
                    self._ports.log.warning("the remote refused a repair's commit", run=run, why=words)
        return frozenset((*here.values(), *self._there.values()))

    def delete_spent(self, records: Records) -> None:
        in_use = refs.in_use(records) if self._there else {}
        if spent := {run: oid for run, oid in self._there.items() if run not in in_use}:
            self._ports.remote.delete(self._named(spent))

    def _named(self, commits: Mapping[str, str]) -> dict[str, str]:
        return {self._folder + run: oid for run, oid in commits.items()}
