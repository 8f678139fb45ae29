"""Runs one repository's checks, each in a worker thread, and keeps each result until the records have it."""

import threading
from collections.abc import Callable
from dataclasses import dataclass

from structlog.typing import FilteringBoundLogger

from sluice_core.checks import endings
from sluice_core.model.records import Records
from sluice_core.model.step_io import Ended, Job
from sluiced.config.load import RepoConfig
from sluiced.host.callbacks import CallbackRunner
from sluiced.host.journal import Entry, Journal
from sluiced.host.slots import Slots
from sluiced.peer.ports import Log, WorkerState
from sluiced.places.protocol import Place, Source
from sluiced.system.limits import MAX_LOGS_PER_HOST, MAX_MINOR_LOGS_PER_HOST


@dataclass(kw_only=True)
class ThreadWorkers:
    host: str
    sign: Callable[[bytes], str]
    slots: Slots
    runner: Place
    journal: Journal
    callbacks: CallbackRunner
    log: FilteringBoundLogger
    repo: Callable[[], RepoConfig]
    source: Callable[[Job], Source]
    spawn: Callable[[Callable[[], None]], None]  # Calls its argument in a worker thread.
    wake: Callable[[], None]

    def __post_init__(self) -> None:
        self._name = self.repo().name
        self._lock = threading.Lock()
        self._going: dict[str, tuple[Job, threading.Event]] = {}
        self._finished = self.journal.load()
        self._logs: list[Log] = []
        self._disbanded = False

    def state(self, branch: str) -> WorkerState:
        with self._lock:
            return WorkerState(
                free_slots=0 if self._disbanded else self.slots.offer((self._name, branch), self.repo().max_slots),
                is_needed_elsewhere=self.slots.is_wanted_by_another((self._name, branch)),
                running={run: job for run, (job, _) in self._going.items() if job.branch == branch},
                finished=tuple(entry.finished for entry in self._finished.values() if entry.branch == branch),
                callbacks_done=self.callbacks.done(branch),
                not_yet=self.callbacks.not_yet(branch),
                busy_with_callbacks=self.callbacks.is_busy(branch),
            )

    def start(self, job: Job) -> None:
        cancel = threading.Event()
        with self._lock:
            if self._disbanded:
                return
            self._going[job.run] = (job, cancel)
            self.slots.hold((self._name, job.branch), self.wake)
        self.spawn(lambda: self._work(job, cancel))

    def end(self, run: str) -> None:
        with self._lock:
            if going := self._going.pop(run, None):
                going[1].set()
                self.slots.release((self._name, going[0].branch))

    def disband(self) -> None:
        """End every run and callback, and start no more."""
        with self._lock:
            self._disbanded = True
            runs = list(self._going)
        for run in runs:
            self.end(run)
        self.callbacks.disband()

    def forget(self, run: str) -> None:
        with self._lock:
            self._finished.pop(run, None)
        self.journal.remove(run)

    def set_hungry(self, branch: str, hungry: bool) -> None:
        with self._lock:
            most = self.repo().max_slots
            hungry &= not self._disbanded and (most is None or len(self._going) < most)
        self.slots.set_hungry((self._name, branch), self.wake if hungry else None)

    def set_callbacks(self, records: Records, ids: tuple[str, ...]) -> None:
        self.callbacks.set(records, ids)

    def take_logs(self) -> list[Log]:
        with self._lock:
            logs, self._logs = self._logs, []
        return logs

    def log_so_far(self, run: str) -> bytes:
        return self.runner.log_so_far(run)

    def _work(self, job: Job, cancel: threading.Event) -> None:
        log = self.log.bind(branch=job.branch, check=job.check.name, run=job.run)
        with self.slots.occupy(cancel) as slot:
            if slot is None:
                return
            log.info("run started", ids=" ".join(job.submissions) or "the tip", files=len(job.files) or None)
            ended = self.runner.run(job, self.source(job), slot, cancel)
        if cancel.is_set() and ended.verdict != "passed":
            log.info("run cancelled")
            return
        ended = endings.judged(job, ended)
        log.info(f"run {ended.verdict}", seconds=round(ended.duration_s, 2), why=ended.reason or None)
        self.report(job, ended)
        self.wake()

    def report(self, job: Job, ended: Ended) -> None:
        entry = Entry(job.branch, endings.finished(job, ended, self.host, self.sign))
        self.journal.add(entry)
        with self._lock:
            listed = (entry.finished.attempt.listed and ended.tested.listed) or b""
            if ended.verdict == "failed" or ended.log or listed:
                log = Log(job.run, ended.log, has_passed=ended.verdict == "passed" and not job.repair, listed=listed)
                self._logs = [*self._logs, log][-MAX_LOGS_PER_HOST - MAX_MINOR_LOGS_PER_HOST :]
            self._finished[job.run] = entry
            if self._going.pop(job.run, None):
                self.slots.release((self._name, job.branch))
