"""Changing a queue from a private repository. It needs no clone, so a command and a daemon both have one.

A command is read, admit, apply, write, and begins again if the write is lost or unknown.
"""

import os
import random
import time
from collections.abc import Callable
from typing import Concatenate, ParamSpec, TypeVar, cast

from msgspec.structs import replace

from sluice_core.base.names import likely_default, make_id, records_name, spare_ref, submission_ref
from sluice_core.base.refusal import Refusal
from sluice_core.base.text import short
from sluice_core.commands import Command, Withdraw, carry_out
from sluice_core.intake.retry import not_yet_undone, on_dropped_head, retry
from sluice_core.model.envelope import Arrival, Envelope, write_envelope
from sluice_core.model.records import Records
from sluice_core.model.reports import Report, SubmissionReport, Submitted
from sluice_core.model.snapshots import BranchSnapshot, Snapshot
from sluice_core.model.submissions import Submission
from sluice_core.queue import kept_heads, lookup
from sluice_core.report.queries import queue_of
from sluice_core.undo import undoing
from sluiced.client.answers import answer, find, granted, refused, unreadable
from sluiced.client.dropping import Drop
from sluiced.client.sending import preview_question
from sluiced.client.snapshot import take_snapshot
from sluiced.git.access import Access
from sluiced.git.fact_cache import FactCache
from sluiced.git.protocol import Fetched, Lost, Refused, Unknown, Won, Written
from sluiced.git.remote import GitRemote
from sluiced.git.transport import is_passing_trouble
from sluiced.records.protocol import Store
from sluiced.records.writing import write_records
from sluiced.system.errors import BadInput, Damaged, Denied, Unreachable
from sluiced.system.limits import MAX_COMMAND_TRIES, MAX_GIT_SILENCE_S, MAX_READER_POLL_S

MAX_SUBMIT_TRIES = 4
MAX_CACHE_REPAIRS = 2

P = ParamSpec("P")
T = TypeVar("T")
W = TypeVar("W", bound="QueueWriter")

FIRST_POLL_S = 0.2
_FIRST_RETRY_S = 0.05


def repairing(method: Callable[Concatenate[W, P], T]) -> Callable[Concatenate[W, P], T]:
    """If the method finds the private repository damaged, build that anew and call the method again."""

    def call(writer: W, /, *args: P.args, **options: P.kwargs) -> T:
        for _ in range(MAX_CACHE_REPAIRS):
            try:
                return method(writer, *args, **options)
            except Damaged:
                writer._snapshot = None
                writer._remote.repair()
        try:
            return method(writer, *args, **options)
        except Damaged as damage:
            hint = f"check this clone with git fsck, and delete {writer._remote.directory}, which is only a cache"
            raise BadInput(damage.code, damage.message, hint) from None

    return call


class QueueWriter:
    """For one thread at a time. It reuses one snapshot of the remote until it writes."""

    def __init__(self, remote: GitRemote, open_store: Callable[[GitRemote], Store]) -> None:
        self._remote, self._open_store = remote, open_store
        self._store = open_store(remote)
        self._snapshot: Snapshot | None = None
        self._default: str | None = None
        self._asked_for: set[str] = set()
        self._seen: object = None
        self._poll_s, self._read_at = FIRST_POLL_S, 0.0

    @repairing
    def look(self) -> Snapshot:
        return self._look()

    def begin_again(self, url: str, access: Access) -> None:
        """Forget the last reading. The remote's URL may have new credentials by now."""
        self._remote.readdress(url, access)
        self._snapshot, self._asked_for = None, set()

    def do(self, branch: str, command: Command, permit: Callable[[Records], None] = lambda _: None) -> None:
        """`permit` sees the very records that the command would change, and may raise."""
        self._write(branch, command, permit)
        if isinstance(command, Withdraw):
            self._drop_heads(branch, command)

    def _write(self, branch: str, command: Command, permit: Callable[[Records], None] = lambda _: None) -> None:
        self._asked_for.add(branch)
        written: Written = Lost()
        for attempt in range(MAX_COMMAND_TRIES):
            try:
                written = self._try(branch, command, permit)
            except Unreachable as outage:
                if not isinstance(written, Unknown):
                    raise
                hint = "it may have taken effect; running the command again is safe"
                raise Unreachable(outage.code, outage.message, hint) from None
            match written:
                case Won():
                    return
                case Refused(words):
                    message = f"the remote refused to change the records of {branch}: {words}"
                    raise Denied("push_refused", message, f"you need to be able to push {self._remote.prefix}/*")
            self._snapshot = None
            back_off(attempt)
        if isinstance(written, Unknown):
            message = f"cannot tell whether the remote took the change: {written.words}"
            raise Unreachable("unreachable", message, "running the command again is safe")
        raise Denied("contended", f"others kept changing the records of {branch} first", "run it again")

    def send(
        self, branch: str, arrival: Arrival, push: Callable[[Arrival], Written], remote_name: str
    ) -> SubmissionReport:
        before = self.look()
        self.deliver(branch, arrival, push)
        # It is acknowledged now, so the answer must not depend on reaching the remote again.
        return self._submission(before, preview_question(remote_name, branch, arrival))

    @repairing
    def _submission(self, snapshot: Snapshot, question: Report) -> SubmissionReport:
        return cast(SubmissionReport, answer(snapshot, question))

    def deliver(self, branch: str, arrival: Arrival, push: Callable[[Arrival], Written]) -> None:
        """Push until the remote is known to have it. An id is admitted once, so pushing it again is safe."""
        id, words, verified = arrival.envelope.id, "", False
        for attempt in range(MAX_SUBMIT_TRIES):
            began, written = time.monotonic(), push(arrival)
            self._snapshot = None
            if isinstance(written, Won):
                return
            words, has_hung = getattr(written, "words", ""), time.monotonic() - began >= MAX_GIT_SILENCE_S
            try:
                if self._has_arrived(branch, arrival):
                    return
                verified = True
            except Unreachable:
                verified = False
            if arrival.ref.rpartition("/")[0] in self._remote.refs:  # A ref has the name of its folder.
                arrival = replace(arrival, ref=spare_ref(arrival.ref, branch, id))
            elif verified and attempt and isinstance(written, Refused) and not is_passing_trouble(words):
                hint = f"you need to be able to push {self._remote.prefix}/for/*"
                if "shallow" in words:
                    hint = "git fetch --unshallow, then sluicectl submit"
                raise Denied("push_refused", f"the remote refused the submission: {words}", hint)
            if has_hung:
                break
            back_off(attempt + 2)
        doubt = "nothing was submitted" if verified else f"cannot tell whether the remote took {id}"
        raise Unreachable("unreachable", f"{doubt}: {words}", "submit again: one head is never queued twice")

    def retry(self, id: str, remote_name: str = "origin") -> Submitted:
        """Queue a finished submission's head, or a failed undo, again."""
        snapshot, new_id = self.look(), make_id(os.urandom(16).hex())
        queue, old = find(snapshot, id)
        records, branch = queue.records, queue.records.branch
        if refusal := not_yet_undone(records, FactCache(self._remote.answer), queue.tip, old):
            raise refused(refusal)
        plan = undoing.again(records, old, new_id, snapshot.now) or retry(records, old, new_id, snapshot.now)
        if isinstance(plan, Refusal):
            raise refused(plan)
        if isinstance(plan, Envelope):
            arrival = self._envelope_for(old, queue, plan)
            report = self.send(branch, arrival, lambda sent: self._remote.create({sent.ref: sent.pin}), remote_name)
        else:
            if isinstance(plan, undoing.Undo):
                self.do(branch, plan)
            report = self._submission(self.look(), {"about": "submission", "id": plan.id, "remote": remote_name})
        is_waiting = isinstance(plan, Submission)
        return {**report, "retry_of": old.id, "replaces": [], "warnings": [], "already_waiting": is_waiting}

    @repairing
    def read_log(self, host: str, run: str) -> bytes | None:
        return self._store.read_log(host, run)

    def forget(self, host: str) -> None:
        """Remove a host's card and logs. A dead host that held no claim still shows as running, so any may go."""
        if host not in self.look().cards:
            raise BadInput("unknown_host", f"there is no host {host!r}", "sluicectl hosts lists them")
        self._snapshot = None
        match self._store.remove_card(host):
            case Lost():
                raise Denied("host_alive", f"{host} has just written to the remote", "stop its sluiced first")
            case Refused(words):
                raise Denied("push_refused", f"the remote refused to forget {host}: {words}", "run sluicectl doctor")
            case Unknown(words):
                raise Unreachable("unreachable", f"cannot tell whether {host} was forgotten: {words}", "run it again")

    def interrupt(self) -> None:
        self._remote.interrupt()

    @repairing
    def _drop_heads(self, branch: str, command: Withdraw) -> None:
        """The records say first which heads are to go, so that no retry brings one back if this is cut short."""
        snapshot = self._look()
        records = queue_of(snapshot, branch).records
        withdrawn = lookup.find(records, command.id)
        if withdrawn and withdrawn.state == "withdrawn":  # No peer may be running to delete its ref.
            ref, pin = withdrawn.request.ref, withdrawn.request.pin
            if self._remote.refs.get(ref) == pin:
                self._remote.delete({ref: pin})
        if withdrawn and (going := kept_heads.going_with(records, withdrawn)):
            drop = Drop(self._remote, snapshot, branch, going[0])
            for on, id in drop.rejected():
                self._write(on, Withdraw(id=id, at=command.at, along_with=command.id))
            self._snapshot = None
            drop.carry_out()

    @repairing
    def _has_arrived(self, branch: str, arrival: Arrival) -> bool:
        """A peer may already have finished it and deleted the ref, so the records count too."""
        records = queue_of(self._look(), branch).records
        return arrival.ref in self._remote.refs or lookup.state_of(records, arrival.envelope.id) is not None

    @repairing
    def _envelope_for(self, old: Submission, queue: BranchSnapshot, envelope: Envelope) -> Arrival:
        """The old head's ref went with its outcome, but the remote keeps a rejected head for a while."""
        remote, objects = self._remote, self._remote.objects
        remote.fetch_head(old.head)
        if not remote.has(old.head):
            message = f"the head of {old.id}, {short(old.head)}, is neither here nor on the remote"
            raise Denied("head_gone", message, f"run sluicectl retry {old.id} in the clone that submitted it")
        if queue.tip and (refusal := on_dropped_head(queue.records, FactCache(remote.answer), queue.tip, old)):
            raise refused(refusal)
        text = write_envelope(envelope).decode()
        pin = objects.write_commit(objects.commit(old.head).tree, [old.head], text, int(envelope.time))
        return Arrival(submission_ref(remote.prefix, queue.records.branch, envelope.id), pin, old.head, envelope)

    def _look(self) -> Snapshot:
        if self._snapshot is None:
            self._read_at, fetched = time.monotonic(), self._fetch()
            self._store.refresh()
            if self._default not in fetched.branches:
                self._default = self._default_branch(fetched)
            self._snapshot = take_snapshot(
                self._remote, self._store, fetched, default_branch=self._default, also=self._asked_for
            )
            if self._seen != self._remote.refs:
                self._seen, self._poll_s = dict(self._remote.refs), FIRST_POLL_S
                self._remote.tidy()
        return self._snapshot

    def _fetch(self) -> Fetched:
        return self._remote.fetch()

    def _default_branch(self, fetched: Fetched) -> str | None:
        return likely_default(self._remote.default_branch(), fetched.branches)

    @repairing
    def _try(self, branch: str, command: Command, permit: Callable[[Records], None]) -> Written:
        snapshot = self._look()
        queue = queue_of(snapshot, branch)
        if queue.problem:
            raise unreadable(queue)
        permit(queue.records)
        records = granted(carry_out(command, queue, snapshot.cards, snapshot.now))
        stored = self._store.read(records_name(branch))
        if records is None:
            return Won(stored.version if stored else "")
        written, records = write_records(self._remote, self._store, stored, records, snapshot.now)
        # What this reader worked out beside the records, a timed pause or a first policy, must be worked out again.
        is_reusable = isinstance(written, Won) and not queue.untimed and not queue.first_policy
        self._snapshot = _with_records(snapshot, records) if is_reusable else None
        return written


def _with_records(snapshot: Snapshot, records: Records) -> Snapshot:
    queue = replace(queue_of(snapshot, records.branch), records=records)
    return replace(snapshot, queues={**snapshot.queues, records.branch: queue})


def back_off(attempt: int) -> None:
    time.sleep(random.uniform(0, min(_FIRST_RETRY_S * 2**attempt, MAX_READER_POLL_S / 2)))
