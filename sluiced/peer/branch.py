"""One branch's part of a round: call `step`, write the new records, and carry out the decision.

If the write is lost, or its fate is unknown, nothing is carried out. The next round reads and steps again.
"""

import math
from collections.abc import Mapping

from msgspec.structs import replace

from sluice_core.base.limits import MAX_REASON_CHARS
from sluice_core.base.names import records_name
from sluice_core.base.text import one_line
from sluice_core.follow import follow
from sluice_core.model import codec
from sluice_core.model.cards import Card, Published, StuckWrite
from sluice_core.model.records import Records, empty
from sluice_core.model.step_io import Decision, Peer, View
from sluice_core.queue import holds, lookup
from sluice_core.runs import clashes, publishing
from sluice_core.step import step
from sluiced.git.fact_cache import FactCache
from sluiced.git.protocol import Fetched, Lost, Refused, Unknown, Won
from sluiced.peer import narrate
from sluiced.peer.decision_cache import DecisionCache
from sluiced.peer.forge.ci import CiRuns
from sluiced.peer.forge.session import ForgeSession
from sluiced.peer.keeper import Keeper
from sluiced.peer.latency import Latency
from sluiced.peer.logs import LogSender
from sluiced.peer.next import AT_ONCE, IDLE, Next, together
from sluiced.peer.ports import Ports, WorkerState
from sluiced.peer.refs import LASTING_FAILURES, RefPusher
from sluiced.peer.repair_refs import RepairRefs
from sluiced.peer.stopwatch import Stopwatch, Timers
from sluiced.peer.traffic import Traffic
from sluiced.peer.turn_taking import TurnTaking
from sluiced.records.protocol import Stored, refused
from sluiced.records.writing import write_records
from sluiced.system.errors import Damaged


class BranchDriver:
    def __init__(
        self,
        branch: str,
        ports: Ports,
        facts: FactCache,
        watch: Stopwatch,
        latency: Latency,
        logs: LogSender,
        keeper: Keeper,
    ) -> None:
        self.branch, self.name = branch, records_name(branch)
        self.records: Records | codec.Unreadable = empty(branch)
        self._stored: Stored | None = None
        self.stuck: StuckWrite | None = None  # Set while writes of this version keep failing.
        self._failed_writes = 0
        self.published = Published()  # What the host's card should say of this branch.
        self.trouble = ""  # Why this branch has found the host sick.
        self._left_out = ""  # The last reason that was logged for its claiming nothing here.
        self.moved_to: str | None = None  # Where this peer has moved the branch since the last fetch.
        self._ports, self._facts, self._latency, self._logs = ports, facts, latency, logs
        self._log = ports.log.bind(branch=branch)
        self._timers, self._decisions = Timers(watch), DecisionCache()
        self._ci, self._repairs = CiRuns(branch, ports), RepairRefs(branch, ports)
        self._has_read = False
        self._traffic = Traffic()
        self._turns, self._refs = TurnTaking(ports, latency), RefPusher(branch, ports, keeper, self._log)

    @property
    def version(self) -> str | None:
        return self._stored.version if self._stored else None

    def advance(self, fetched: Fetched, card: Card, forge: ForgeSession | None, *, may_publish: bool) -> Next:
        """Take a step, unless another peer leads and has not yet had its time for this version of the records."""
        ports, pace = self._ports, self._ports.pace()
        self.moved_to, self.published = None, Published()
        settled = self._read(ports.store.read(self.name))
        workers = self._worker_state()
        if not isinstance(records := self.records, Records):
            self._end_runs(workers, keep=frozenset())
            return IDLE
        now = ports.clock.monotonic()
        crowded = may_publish and self._traffic.is_crowded(now, self._latency.turn_s, pace.crowded_within_s)
        view = self._view(records, fetched, workers, forge, settled=settled, crowded=crowded)
        if not (following := follow(records, view, self._me(card, workers), self._facts)):
            return self._step(records, view, card, workers, forge)
        decision, self.published = following.decision, following.published
        self._require_commits(decision)
        self._tend_runs(decision, workers)
        if (rest_s := self._traffic.changed_at + following.rest_s - ports.clock.monotonic()) > 0:
            self._timers.keep(decision.timers)
            return Next(within_s=min(rest_s, following.poll_s), renew=decision.renew)
        asked = self._step(records, view, card, self._worker_state(), forge)
        # Peers that are counted on must look often, even with nothing to do.
        return replace(asked, within_s=min(asked.within_s, pace.poll_s if asked.idle else following.poll_s))

    def _step(self, records: Records, view: View, card: Card, workers: WorkerState, forge: ForgeSession | None) -> Next:
        me, began = self._me(card, workers), self._ports.clock.monotonic()
        decision = self._decide(records, view, me)
        step_s, is_alone = self._ports.clock.monotonic() - began, len(view.cards) <= 1
        wait_s = self._turns.wait_s(decision, self.version, step_s=step_s, is_alone=is_alone, is_stopping=card.stopped)
        if wait_s is not None:
            self._end_runs(workers, keep=decision.keep.union(records.runs))
            return Next(within_s=wait_s, renew=decision.renew)
        self._require_commits(decision)
        if decision.records:
            # If the write does not win, the card carries this host's results instead.
            offered, self.published = self.published, publishing.with_results(self.published, records, me)
            if not self._write(records, decision.records, decision.delete_with_write):
                return Next(within_s=self._turns.lost(), renew=decision.renew)
            self.published = replace(offered, ended=(), declined=())
        else:
            self.stuck = None
        asked = self._act(decision, view, workers)
        if decision.move:  # Nothing comes before recording it.
            return asked
        if decision.ci and self._ci.act(decision.ci, view.ci_branches, forge.connection if forge else None):
            asked = together(asked, AT_ONCE)
        if forge and view.forge:
            asked = together(asked, forge.of(self.branch).act(decision.forge, view.forge))
        return asked

    def _decide(self, records: Records, view: View, me: Peer) -> Decision:
        """Ask the core, and take from its decision what needs no write."""
        if not (decision := self._decisions.recall(records, view, me)):
            decision = step(records, view, me, self._facts)
            self._decisions.note(records, view, me, decision)
        self._timers.keep(decision.timers)
        self.trouble = decision.trouble
        if decision.left_out and decision.left_out != self._left_out:
            self._left_out = decision.left_out
            self._log.warning("this host claims no runs", why=decision.left_out)
        self._ports.workers.set_hungry(self.branch, decision.hungry)
        return decision

    def _worker_state(self) -> WorkerState:
        """A run may have ended during the fetch, and its log must not come after its result."""
        workers = self._ports.workers.state(self.branch)
        self._logs.send_ended()
        return workers

    def _read(self, stored: Stored | None) -> bool:
        """Take in a version, and say whether it was known before the latest fetch began."""
        version = stored.version if stored else None
        if self._has_read and version == self.version:
            return True
        records = codec.read(self.name, stored.files) if stored else empty(self.branch)
        if not isinstance(records, Records):
            self._log.error("the records are left alone", why=records.reason)
        elif stored and holds.are_sound(records, self._ports.backup.recall(self.branch)):
            self._ports.remote.keep(f"heads of {self.branch}", _heads(records))
            self._ports.backup.keep(records, stored.files)
        self.records, self._stored, self._has_read = records, stored, True
        self._traffic.saw(records.seq if isinstance(records, Records) else 0, self._ports.clock.monotonic())
        self.stuck, self._failed_writes = None, 0
        return False

    def _view(
        self,
        records: Records,
        fetched: Fetched,
        workers: WorkerState,
        forge: ForgeSession | None,
        *,
        settled: bool,
        crowded: bool,
    ) -> View:
        ports = self._ports
        arrivals = fetched.arrivals.get(self.branch, ())
        pinned = {(arrival.pin, arrival.head) for arrival in arrivals}
        unpinned = (one for one in lookup.waiting(records) if (one.request.pin, one.head) not in pinned)
        missing = (one for one in unpinned if not all(map(ports.remote.has, {one.request.pin or one.head, one.head})))
        return View(
            tip=fetched.branches.get(self.branch),
            settled=settled,
            arrivals=arrivals,
            branches=fetched.branches,
            ci_branches=fetched.ci_branches,
            cards=ports.store.cards(),
            missing=frozenset(one.id for one in missing),
            unexplainable=frozenset(one.id for one in clashes.searches(records) if not ports.remote.has(one.head)),
            repairs=self._repairs.at_hand(records, fetched, workers.finished),
            remembered=ports.backup.recall(self.branch),
            waited_s=self._timers.read(),
            now=ports.clock.time(),
            forge=forge.of(self.branch).view(records) if forge else None,
            crowded=crowded,
        )

    def _me(self, card: Card, workers: WorkerState) -> Peer:
        pace = self._ports.pace()
        return Peer(
            card=card,
            lease_s=pace.lease_s,
            poll_s=pace.poll_s,
            free_slots=workers.free_slots,
            is_needed_elsewhere=workers.is_needed_elsewhere,
            running={run: job.key for run, job in workers.running.items()},
            watching=self._ci.watching,
            finished=workers.finished,
            callbacks_done=workers.callbacks_done,
            not_yet=workers.not_yet,
            push_refusal=self._refs.refusal,
        )

    def _require_commits(self, decision: Decision) -> None:
        needed = [commit for job in decision.jobs for commit in job.commits]
        needed += [one.job.commit for one in decision.ci.jobs] if decision.ci else []
        needed += [decision.move.new] if decision.move else []
        if not all(map(self._ports.remote.has, needed)):
            raise Damaged("damaged", "a candidate was pruned from the private repository")

    def _write(self, before: Records, records: Records, delete: Mapping[str, str]) -> bool:
        """Whether the decision that made these records may now be carried out."""
        ports, began = self._ports, self._ports.clock.monotonic()
        written, taken = write_records(ports.remote, ports.store, self._stored, records, ports.clock.time(), delete)
        if isinstance(written, Refused | Unknown):
            self._failed_writes += 1
            if self._failed_writes >= LASTING_FAILURES and not self.stuck:
                self.stuck = StuckWrite(self.branch, before.seq, one_line(written.words, MAX_REASON_CHARS))
        match written:
            case Won():
                self._latency.pushed(ports.clock.monotonic() - began)
                self._turns.won()
                self._log.debug("write won", seq=records.seq)
                narrate.changes(self._log, before, taken)
                self._read(ports.store.read(self.name))
                if taken is not records:
                    self._log.warning("the remote refused the records until some text was left out of them")
                return taken.runs == records.runs  # Otherwise the decision is out of date.
            case Refused(words):
                raise refused(f"the remote refuses the records of {self.branch}: {words}")
            case Unknown(words) if self.stuck:
                raise refused(f"writes of the records of {self.branch} keep failing: {words}")
            case Unknown(words):
                self._log.warning("a write may or may not have been taken", why=words)
            case Lost():
                self._latency.pushed(ports.clock.monotonic() - began)
                self._log.debug("write lost", seq=records.seq)
        return False

    def _act(self, decision: Decision, view: View, workers: WorkerState) -> Next:
        ports = self._ports
        self._tend_runs(decision, workers)
        if decision.callbacks is not None and isinstance(self.records, Records):
            ports.workers.set_callbacks(self.records, decision.callbacks)
        if decision.move and self._refs.move(decision.move):
            self.moved_to = decision.move.new
        if isinstance(self.records, Records):
            decision = self._refs.keep_heads(self.records, decision, view)
            if decision.records or (decision.idle and view.settled):
                self._repairs.delete_spent(self.records)
        are_refs_tended = self._refs.tend_submission_refs(decision)
        has_changed_refs = bool(decision.delete or decision.repin) and are_refs_tended
        now = ports.workers.state(self.branch)
        if decision.again or decision.move or has_changed_refs or (decision.records and not now.running):
            within_s = 0.0
        else:
            within_s = min((left_s for left_s in decision.timers.values() if left_s > 0), default=math.inf)
        return Next(
            within_s=within_s,
            idle=decision.idle and not has_changed_refs and not now.busy_with_callbacks,
            renew=decision.renew and not decision.records,  # A write that won is a sign of life too.
        )

    def _tend_runs(self, decision: Decision, workers: WorkerState) -> None:
        ports = self._ports
        for run in decision.reported:
            ports.workers.forget(run)
        self._end_runs(workers, decision.keep)
        if decision.jobs:
            going = [job for run, job in workers.running.items() if run in decision.keep]
            commits = frozenset(commit for job in (*going, *decision.jobs) for commit in job.commits)
            ports.remote.keep(f"runs of {self.branch}", commits)
        for job in decision.jobs:
            ports.workers.start(job)

    def _end_runs(self, workers: WorkerState, keep: frozenset[str]) -> None:
        for run in sorted(workers.running.keys() - keep):
            self._ports.workers.end(run)


def _heads(records: Records) -> frozenset[str]:
    """The submitted commits that the private repository must not prune."""
    waiting = (submission.request.pin for submission in lookup.waiting(records) if submission.request.pin)
    return frozenset((*waiting, *(submission.head for submission in clashes.searches(records))))
