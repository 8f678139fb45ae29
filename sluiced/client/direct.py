"""The client that needs no daemon: it fetches the remote into a private repository inside the clone.

All worktrees of a clone share that repository, and take turns at fetching into it.
"""

import os
import random
import socket
import tempfile
import time
from functools import cached_property, partial
from pathlib import Path

from msgspec.structs import replace

from sluice_core.base.names import digest, likely_default
from sluice_core.model.envelope import Envelope
from sluice_core.model.facts import Own
from sluice_core.model.history import BranchChange
from sluice_core.model.ownership import Ownership
from sluice_core.model.reports import Report, SubmissionReport, Submitted
from sluice_core.model.snapshots import Snapshot
from sluice_core.report.queries import queue_of, spellings
from sluice_core.undo import outside
from sluice_core.undo.undoing import Undo, find_outside
from sluiced.client import sending
from sluiced.client.answers import answer, granted
from sluiced.client.combination import Combination, failed_combination
from sluiced.client.writer import QueueWriter, repairing
from sluiced.git.cli import require_git
from sluiced.git.clone import Clone
from sluiced.git.fact_cache import FactCache
from sluiced.git.pace import PACES
from sluiced.git.protocol import Fetched
from sluiced.git.remote import GitRemote
from sluiced.records.opening import open_store
from sluiced.records.prefixes import other_prefix
from sluiced.system.errors import BadInput, redact
from sluiced.system.limits import MAX_READER_POLL_S


class DirectClient(QueueWriter):
    """A `Client`, for one thread at a time."""

    def __init__(self, clone: Clone, profile: str | None = None, *, cache: Path | None = None) -> None:
        """Given a `cache` directory to fetch into, reading leaves the clone untouched."""
        require_git()
        self._clone, self._cache = clone, cache
        self._key = digest(clone.url, clone.prefix)[:16]
        super().__init__(self._open_cache(), lambda remote: open_store(remote, socket.gethostname(), profile))

    @repairing
    def ask(self, question: Report, *, fresh: bool = False) -> Report:
        if branch := question.get("branch"):
            self._asked_for.update(spellings(branch, self._clone.remote_name))
        if fresh:
            self._snapshot = None
        return answer(self._look(), question)

    def wait(self, timeout_s: float) -> None:
        """Only a fetch can tell of a change, so this sleeps, and longer while fetches show none."""
        if self._snapshot and self._is_hosted(self._snapshot):
            left_s = self._read_at + PACES["hosted"].poll_s - time.monotonic()
            time.sleep(max(min(timeout_s, left_s), 0))
            self._snapshot = replace(self._snapshot, now=time.time()) if timeout_s < left_s else None
            return
        time.sleep(min(timeout_s, self._poll_s * random.uniform(0.8, 1.0)))
        self._poll_s = min(self._poll_s * 1.3, MAX_READER_POLL_S)
        self._snapshot = None

    def _is_hosted(self, snapshot: Snapshot) -> bool:
        paces = {card.pace for card in snapshot.cards.values() if card.pace and not card.stopped}
        return "hosted" in (paces or {self._usual_pace})

    @cached_property
    def _usual_pace(self) -> str:
        from sluiced.forges.hosts import usual_pace  # Most commands have no need of the drivers.

        return usual_pace(self._clone.url)

    def submit(self, branch: str, head: str, envelope: Envelope) -> SubmissionReport:
        arrival = sending.prepare(self._clone, branch, head, envelope)
        return self.send(branch, arrival, partial(sending.push, self._clone), self._clone.remote_name)

    def retry(self, id: str, remote_name: str = "") -> Submitted:
        return super().retry(id, remote_name or self._clone.remote_name)

    @repairing
    def forecast(self, branch: str, head: str, sender: Report) -> Report:
        from sluiced.client.forecast import foresee

        snapshot = self._look()
        return foresee(self._remote, queue_of(snapshot, branch), snapshot.cards, head, sender, self._clone.remote_name)

    @repairing
    def preview_undo(self, branch: str, command: Undo) -> Report:
        from sluiced.client.forecast import foresee_undo

        queue = queue_of(self._look(), branch)
        return foresee_undo(self._remote, queue, command)

    @repairing
    def ownership(self, head: str, tip: str) -> Ownership:
        """What a head of this clone would bring to a tip, as a peer will find it."""
        self._look()
        return FactCache(self._remote.answer)(Own(head, tip))

    @repairing
    def find_outside(self, branch: str, commit: str) -> BranchChange | None:
        queue, ask = queue_of(self._look(), branch), FactCache(self._remote.answer)
        if not queue.tip or not (step := find_outside(ask, branch, queue.tip, commit)):
            return None
        return granted(outside.as_undone(queue.records, ask, queue.tip, step))

    @repairing
    def bring_combination(self, id: str) -> Combination:
        """Form the candidate that a submission failed on, and copy it into the clone under no ref."""
        found = failed_combination(self._look(), self._remote, id, redact(self._clone.remote_name))
        fetch = ("fetch", "--quiet", "--no-tags", "--no-write-fetch-head", str(self._remote.directory), *found.objects)
        ran = self._clone.git.run(*fetch, config=[("protocol.version", "2"), ("protocol.file.allow", "always")])
        if not ran.ok:
            raise BadInput("io", f"cannot copy the commits into this clone: {ran.words}", "check it with git fsck")
        return found

    def keeps(self, head: str) -> bool:
        """Whether the remote keeps this rejected head."""
        _, kept = self._remote.read_kept()
        return any(one.head == head and one.holder != "nothing" for one in kept.heads)

    def _open_cache(self) -> GitRemote:
        clone = self._clone
        directory = (self._cache or clone.common_dir / "sluice") / f"{self._key}.git"
        nearest = next(path for path in (directory, *directory.parents) if path.exists())
        if not self._cache and not os.access(nearest, os.W_OK):  # The clone is another user's.
            self._scratch = tempfile.TemporaryDirectory(prefix="sluice-")
            directory = Path(self._scratch.name)
        borrow = None if self._cache else clone.common_dir
        return GitRemote(clone.url, directory, prefix=clone.prefix, access=clone.access, borrow=borrow)

    def _fetch(self) -> Fetched:
        """A clone that was told no prefix follows the peers to theirs."""
        fetched = self._remote.fetch()
        if self._clone.chosen_prefix or not (prefix := other_prefix(self._remote)):
            return fetched
        self._clone.prefix = prefix
        self._remote = self._open_cache()
        self._store = self._open_store(self._remote)
        return self._remote.fetch()

    def _default_branch(self, fetched: Fetched) -> str | None:
        note, branches = f"default-{self._key}", fetched.branches
        for known in (self._clone.remote_head(), self._clone.recall(note)):
            if known in branches:
                return known
        if (named := self._remote.default_branch()) and named in branches and not self._cache:
            self._clone.remember(note, named)
        return likely_default(named, branches)
