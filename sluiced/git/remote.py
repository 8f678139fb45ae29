"""`Remote` on real git: one remote, and the private repository that mirrors it."""

import time
from collections.abc import Callable, Mapping
from itertools import islice
from pathlib import Path
from typing import Any

from sluice_core.base.limits import MAX_DELETED_PER_PUSH
from sluice_core.base.names import CI_BRANCHES, DEFAULT_PREFIX, target_branch
from sluice_core.model.envelope import Arrival, read_arrival
from sluice_core.model.facts import Answer, Query
from sluice_core.model.kept import Kept
from sluiced.git import kept_ref
from sluiced.git.access import Access
from sluiced.git.answers import Answers
from sluiced.git.cli import Progress
from sluiced.git.history import contains, describe
from sluiced.git.mirror import Mirror
from sluiced.git.objects import Objects
from sluiced.git.protocol import Fetched, Won, Written
from sluiced.git.transport import Transport, Update
from sluiced.system.errors import Unreachable

MAX_UNKNOWN_BRANCHES = 32


class GitRemote(Transport):
    """A `Remote`, for one thread at a time; only `interrupt` may come from another.

    `access` has further settings, such as a clone's credentials. `borrow` is a clone's git directory, whose
    objects then need not be fetched. Ref names that are not UTF-8 appear with `\\xNN` in them.
    """

    def __init__(
        self,
        url: str,
        directory: Path,
        *,
        prefix: str = DEFAULT_PREFIX,
        access: Access | None = None,
        borrow: Path | None = None,
        progress: Progress | None = None,
        on_tick: Callable[[], None] = lambda: None,
        sign_commit: Callable[[bytes], str] = lambda _: "",
    ) -> None:
        self.directory, self._sign_commit = directory.absolute(), sign_commit
        super().__init__(url, Mirror(self.directory, borrow, on_tick), prefix, access or Access(), progress)
        self._answers = Answers(self._private, self._sign_commit)
        self._arrivals: dict[str, Arrival] = {}
        self._is_interrupted = False  # Until the next fetch.
        self._last: tuple[dict[str, str], Fetched] | None = None

    @property
    def objects(self) -> Objects:
        return self._private.objects

    def fetch(self) -> Fetched:
        self._is_interrupted, objects = False, self.objects
        self._fetch_all()
        if self.objects is not objects:
            self._answers = Answers(self._private, self._sign_commit)
        if self._last is None or self._last[0] != self.refs:
            self._last = dict(self.refs), self._read()
        return self._last[1]

    def answer(self, query: Query[Any]) -> Answer:
        if self._is_interrupted:
            raise Unreachable("interrupted", "the work in hand was interrupted", "try again")
        return self._answers.answer(query)

    def has(self, oid: str) -> bool:
        return self.objects.has(oid)

    def move(self, branch: str, old: str, new: str) -> Written:
        self.objects.read(old), self.objects.read(new)  # A lost commit is damage, and no broken invariant.
        if not contains(self.objects, new, old):
            raise AssertionError(f"{new} does not descend from {old}, the tip of {branch}")
        return self.swap(f"refs/heads/{branch}", old, new)

    def swap(
        self,
        ref: str,
        old: str | None,
        new: str | None,
        delete: Mapping[str, str] | None = None,
        riders: Mapping[str, Update] | None = None,
    ) -> Written:
        """Push one ref, leased on `old`. The refs to `delete` and the `riders` go along, with no say in the verdict."""
        gone = {ref: Update(oid, None) for ref, oid in islice((delete or {}).items(), MAX_DELETED_PER_PUSH)}
        return self.push({ref: Update(old, new)}, {**gone, **(riders or {})})

    def delete(self, refs: Mapping[str, str]) -> Written:
        return self._push_all([(ref, Update(oid, None)) for ref, oid in refs.items()])

    def create(self, refs: Mapping[str, str]) -> Written:
        return self._push_all([(ref, Update(None, oid)) for ref, oid in refs.items()])

    def keep(self, group: str, oids: frozenset[str]) -> None:
        self._private.keep(group, oids)

    def read_kept(self) -> tuple[str | None, Kept]:
        version = self.fetch_ref(kept_ref.name(self.prefix))
        return version, kept_ref.read(self.objects, version)

    def write_kept(self, version: str | None, kept: Kept) -> Written:
        new = kept_ref.write(self.objects, kept, time.time()) if kept.heads else None
        return self.swap(kept_ref.name(self.prefix), version, new)

    def fetch_head(self, head: str) -> None:
        """Bring a finished submission's head here, if the remote still has it. `has` tells."""
        if not self._has_whole(head):
            self.fetch_commit(head)
        if not self._has_whole(head):  # Not every server gives a commit by its id.
            self.fetch_ref(kept_ref.name(self.prefix))

    def _has_whole(self, commit: str) -> bool:
        """A shallow or partial clone may lend a commit without its parents or its files."""
        walk = ("rev-list", "--quiet", "--objects", commit, "--not", "--all")
        return self.has(commit) and (not self._private.borrows_in_part or self._private.git.run(*walk).ok)

    def repair(self) -> None:
        self._private.repair()
        self._answers, self._arrivals, self._last = Answers(self._private, self._sign_commit), {}, None

    def interrupt(self) -> None:
        """End the call in flight: a push is then `Unknown`, and anything else raises `Unreachable`."""
        self._is_interrupted = True
        self.git.interrupt()
        self._private.git.interrupt()

    def clear_locks(self) -> None:
        """Remove the lock files that a killed git left in the private repository."""
        with self._private.turn():
            self._private.clear_locks()

    def tidy(self) -> bool:
        """Pack the private repository, if that is due, and say whether it was pruned too.

        If so, old candidates that `keep` does not hold may be gone, so answers are to be asked for again.
        """
        if tidied := self._private.tidy():
            self._answers = Answers(self._private, self._sign_commit)
        return tidied

    def _push_all(self, updates: list[tuple[str, Update]]) -> Written:
        """One push, unless the command line would grow too long. The verdict is the first that is no win."""
        size = MAX_DELETED_PER_PUSH
        verdicts = [self.push(dict(updates[at : at + size])) for at in range(0, len(updates), size)]
        return next(
            (verdict for verdict in verdicts if not isinstance(verdict, Won)), verdicts[0] if verdicts else Won("")
        )

    def _read(self) -> Fetched:
        own, offered = f"{self.prefix}/", f"{self.prefix}/for/"
        branches = {
            ref.removeprefix("refs/heads/"): oid
            for ref, oid in self.refs.items()
            if ref.startswith("refs/heads/") and not ref.startswith(own)
        }
        of_ci = {name: branches.pop(name) for name in list(branches) if name.startswith(CI_BRANCHES)}
        self._arrivals = {
            ref: self._arrival(ref, oid) for ref, oid in sorted(self.refs.items()) if ref.startswith(offered)
        }
        by_branch: dict[str, list[Arrival]] = {}
        for ref, arrival in self._arrivals.items():
            by_branch.setdefault(target_branch(ref.removeprefix(offered), branches), []).append(arrival)
        # Refusing takes records for each name. A few are slips of the pen; more are skipped, and stay on the remote.
        if len(by_branch.keys() - branches.keys()) > MAX_UNKNOWN_BRANCHES:
            by_branch = {branch: arrivals for branch, arrivals in by_branch.items() if branch in branches}
        repairs = {ref: oid for ref, oid in self.refs.items() if ref.startswith(f"{own}repairs/")}
        return Fetched(branches, {branch: tuple(arrivals) for branch, arrivals in by_branch.items()}, of_ci, repairs)

    def _arrival(self, ref: str, oid: str) -> Arrival:
        if (known := self._arrivals.get(ref)) and known.pin == oid:
            return known
        return read_arrival(ref, describe(self.objects, oid))
