"""The `refs` profile: records, cards and logs as refs on the shared remote.

Every write is a push leased on what was read. Git skips the lease when a ref already has the pushed value, so
every commit names its writer and a nonce. The commits of records, and those of logs, form chains, so that git sends
only what is new. A chain is cut now and then, and when the records ask for it. Whatever else is found at one of these
refs reads as empty.
"""

import re
import secrets
import time
from collections.abc import Iterable, Iterator, Mapping, Sequence

import msgspec

from sluice_core.base.limits import MAX_ENVELOPE_BYTES, MAX_NAME_CHARS, MAX_RECORDS_BYTES
from sluice_core.base.text import one_line
from sluice_core.model import codec
from sluice_core.model.cards import Card
from sluiced.git.objects import is_file
from sluiced.git.protocol import Lost, Refused, Unknown, Won, Written
from sluiced.git.remote import GitRemote
from sluiced.git.transport import Update
from sluiced.git.trees import changed_paths, edit
from sluiced.records import logs
from sluiced.records.profile import Profile, ProfileRef
from sluiced.records.protocol import Change, Stored, flat, parsed
from sluiced.system.errors import Unreachable
from sluiced.system.limits import MAX_LOG_BYTES

MAX_RECORDS_CHAIN = 256
MAX_LOGS_CHAIN = 32

_PROFILE = Profile("refs")
_CARD, _INDEX = "card.json", "index.json"
_CHAIN = re.compile(rb"^Chain: (\d{1,9})$", re.MULTILINE)


class _Files(Mapping[str, bytes]):
    """The files of a tree, each loaded when it is looked up."""

    def __init__(self, remote: GitRemote, tree: str) -> None:
        self._remote, self._tree = remote, tree

    def __getitem__(self, path: str) -> bytes:
        data = self._remote.objects.file(self._tree, path, MAX_RECORDS_BYTES)
        if data is None:
            raise KeyError(path)
        return data

    def __contains__(self, path: object) -> bool:
        item = self._remote.objects.find(self._tree, str(path))
        return item is not None and is_file(item)

    def __iter__(self) -> Iterator[str]:
        return (path for path in sorted(changed_paths(self._remote.objects, None, self._tree)) if path in self)

    def __len__(self) -> int:
        return sum(1 for _ in self)


class RefsStore:
    """A `Store` on the remote's refs. Only `migrate` may have one that does not heed the profile ref."""

    def __init__(self, remote: GitRemote, writer: str, *, heed_profile: bool = True) -> None:
        self._remote, self._writer = remote, one_line(writer, MAX_NAME_CHARS)
        self._profile = ProfileRef(remote) if heed_profile else None
        self._records: dict[str, str] = {}  # The commit of each ref, by its last name.
        self._hosts: dict[str, str] = {}
        self._cards: dict[str, Card | None] = {}  # By commit.
        self._offered: dict[str, dict[str, bytes]] = {}  # Logs that wait for a push, by host and run.
        self._logs_known: set[str] = set()
        self._was_retried = False

    def refresh(self) -> None:
        if self._profile:
            self._profile.require(_PROFILE)
        self._records, self._hosts = self._listed("records"), self._listed("hosts")

    def names(self) -> Sequence[str]:
        return sorted(self._records)

    def read(self, name: str) -> Stored | None:
        version = self._records.get(name)
        return Stored(version, self._files(version)) if version else None

    def write(self, name: str, version: str | None, change: Change) -> Written:
        if not self._profile:
            return self._write(name, version, change)
        if not isinstance(claimed := self._profile.claim(_PROFILE), Won):
            return claimed
        return self._profile.guard(version, lambda: self._write(name, version, change))

    def _write(self, name: str, version: str | None, change: Change) -> Written:
        tree, place = self._tree(version), 0 if change.cuts else self._next_place(version) % MAX_RECORDS_CHAIN
        parents = [version if place else None, change.carry]
        commit = self._commit(f"Records of {name}\n\nChain: {place}", tree, change.files, parents)
        written = self._swap(self._ref("records", name), version, commit, change.delete)
        if isinstance(written, Won):
            self._records[name] = commit
        return written

    def cards(self) -> Mapping[str, Card]:
        self._cards = {
            oid: self._cards[oid]
            if oid in self._cards
            else codec.decode_card(self._files(oid).get(_CARD, b"")[:MAX_ENVELOPE_BYTES])
            for oid in self._hosts.values()
        }
        found = ((name, self._cards[oid]) for name, oid in self._hosts.items())
        return {card.host: card for name, card in found if card and flat(card.host) == name}

    def write_card(self, card: Card) -> Written:
        name = flat(card.host)
        commit = self._commit(f"Card of {name}\n", None, {_CARD: msgspec.json.encode(card) + b"\n"}, [])
        written = self._swap(self._ref("hosts", name), self._hosts.get(name), commit, {})
        if isinstance(written, Won):
            self._hosts[name] = commit
        return written

    def remove_card(self, host: str) -> Written:
        name = flat(host)
        try:
            kept = self.fetch_logs(host)
        except Unreachable as error:
            return Unknown(error.message)
        # The card goes first, since its lease is what shows that the host has not come back.
        if name in self._hosts:
            if not isinstance(written := self._remote.delete({self._ref("hosts", name): self._hosts[name]}), Won):
                return written
            del self._hosts[name]
        return self._remote.delete({self._ref("logs", name): kept} if kept else {})

    def write_log(self, host: str, run: str, log: bytes) -> Written:
        def add() -> Written:
            return self._remote.swap(self._ref("logs", flat(host)), *self._with_logs(host, {**offered, run: log}))

        # A failure's log must not be refused for another's.
        offered = self._offered.pop(host, {}) if logs.is_minor(run) else {}
        written = add()
        if isinstance(written, Lost):  # The mirror's copy of the ref was stale. The lost push refreshed it.
            written = add()
        return written

    def offer_log(self, host: str, run: str, log: bytes) -> None:
        offered = self._offered.get(host, {}) | {run: log}
        self._offered[host] = {name: offered[name] for name in logs.kept((), offered) if name in offered}

    def read_log(self, host: str, run: str) -> bytes | None:
        log = logs.read(self._files(self._remote.refs.get(self._ref("logs", flat(host)))), run)
        return logs.find(self._files(self.fetch_logs(host)), run) if log is None else log

    def logged_runs(self, host: str) -> list[str]:
        return list(self._index(self.fetch_logs(host)))

    def fetch_logs(self, host: str) -> str | None:
        """Fetch a host's logs. Gives the commit that holds them, if any."""
        return self._remote.fetch_ref(self._ref("logs", flat(host)))

    def _swap(self, ref: str, old: str | None, new: str, delete: Mapping[str, str]) -> Written:
        """The logs on offer ride along. If they are not taken they are dropped; a list of tests gets one more try."""
        for host in self._offered.keys() - self._logs_known:  # The lease needs the ref's present value.
            self.fetch_logs(host)
        offered, self._offered = self._offered, {}
        riders = {self._ref("logs", flat(host)): self._with_logs(host, added) for host, added in offered.items()}
        written = self._remote.swap(ref, old, new, delete, riders)
        if riders:
            is_taken = all(self._remote.refs.get(ref) == update.new for ref, update in riders.items())
            is_retried = not is_taken and not isinstance(written, Refused)
            self._logs_known = set(offered) if is_taken else set()
            for host, added in offered.items() if is_retried and not self._was_retried else ():
                self._offered[host] = {name: data for name, data in added.items() if logs.is_list_piece(name)}
            self._was_retried = bool(self._offered)
        return written

    def _with_logs(self, host: str, added: Mapping[str, bytes]) -> Update:
        """`added` has each run's log. No submitted commit is held, or a withdrawn head would stay on the remote."""
        old = self._remote.refs.get(self._ref("logs", flat(host)))
        index = self._index(old)
        kept = dict.fromkeys(logs.kept(index, added), "")
        before = self._files(old if index else None)
        files, has_only_grown = dict[str, bytes | None](), kept == index
        for run in index.keys() - kept.keys():
            files |= logs.without_pieces(before, run) | {f"runs/{run}": None}
        for run, log in added.items():
            if (pieces := logs.grown(before, run, log)) is None:
                pieces, has_only_grown = logs.without_pieces(before, run), False
                files[logs.path(run)] = log[-MAX_LOG_BYTES:]
            files |= pieces
        if has_only_grown:  # That leaves little behind, and cutting the chain would send every log again.
            place, parents = max(self._next_place(old) - 1, 0), [old]
        else:
            files[_INDEX] = msgspec.json.encode(kept)
            place = self._next_place(old) % MAX_LOGS_CHAIN if index else 0
            parents = [old if place else None]
        heading = f"Logs of {flat(host)}\n\nChain: {place}"
        return Update(old, self._commit(heading, self._tree(old) if index else None, files, parents))

    def _next_place(self, oid: str | None) -> int:
        found = _CHAIN.search(self._remote.objects.prose(oid).message) if oid and self._tree(oid) else None
        return int(found[1]) + 1 if found else 0

    def _ref(self, folder: str, name: str) -> str:
        return f"{self._remote.prefix}/{folder}/{name}"

    def _listed(self, folder: str) -> dict[str, str]:
        start = self._ref(folder, "")
        return {ref.removeprefix(start): oid for ref, oid in self._remote.refs.items() if ref.startswith(start)}

    def _tree(self, oid: str | None) -> str | None:
        objects = self._remote.objects
        return objects.commit(oid).tree if oid and objects.read(oid)[0] == "commit" else None

    def _files(self, oid: str | None) -> Mapping[str, bytes]:
        tree = self._tree(oid)
        return _Files(self._remote, tree) if tree else {}

    def _index(self, oid: str | None) -> dict[str, str]:
        """Its keys are the runs whose logs the commit has, oldest first."""
        return parsed(self._files(oid).get(_INDEX, b"")[:MAX_ENVELOPE_BYTES], dict[str, str]) or {}

    def _commit(
        self, heading: str, tree: str | None, files: Mapping[str, bytes | None], parents: Iterable[str | None]
    ) -> str:
        objects = self._remote.objects
        message = f"{heading}\nWriter: {self._writer}\nNonce: {secrets.token_hex(12)}\n"
        return objects.write_commit(edit(objects, tree, files), filter(None, parents), message, int(time.time()))
