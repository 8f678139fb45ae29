"""One repository on one daemon: its round, wired to real git, disk and threads, and the loop that repeats it."""

import random
import threading
import time
from collections.abc import Callable
from contextlib import suppress
from functools import partial
from typing import TypeVar

import anyio
import structlog
from anyio import to_thread
from msgspec import Struct
from msgspec.structs import replace

from sluice_core.model.snapshots import Snapshot
from sluice_core.model.step_io import Job
from sluiced.client.writer import QueueWriter
from sluiced.config.load import Config, RepoConfig
from sluiced.git.pace import PACES, Pace
from sluiced.git.remote import GitRemote
from sluiced.host.backup import DiskBackup
from sluiced.host.callbacks import CallbackRunner
from sluiced.host.card_maker import CardMaker
from sluiced.host.forge_link import ForgeLink
from sluiced.host.journal import Journal
from sluiced.host.secret_keeper import SecretKeeper
from sluiced.host.serial_writer import SerialWriter
from sluiced.host.slots import Slots
from sluiced.host.snapshot_builder import SnapshotBuilder
from sluiced.host.snapshot_cache import SnapshotCache
from sluiced.host.threads import Threads, Wakeup
from sluiced.host.workers import ThreadWorkers
from sluiced.peer.ports import Ports
from sluiced.peer.round import Round, RoundResult
from sluiced.places.protocol import Source
from sluiced.places.runner import CheckRunner
from sluiced.records.files import RecordsHome, records_home
from sluiced.records.opening import open_store
from sluiced.system.errors import SluiceError
from sluiced.system.urls import fingerprint

MAX_FAREWELL_S = 6

T = TypeVar("T")

_TIDY_EVERY_S = 60.0


class Host(Struct, frozen=True, kw_only=True):
    """What all of a daemon's repositories share."""

    config: Callable[[], Config]
    credentials: Callable[[], frozenset[str]]
    slots: Slots
    runner: CheckRunner
    cards: CardMaker
    sign: Callable[[bytes], str]
    sign_commit: Callable[[bytes], str]
    threads: Threads


class Repository:
    def __init__(self, host: Host, repo: RepoConfig) -> None:
        config = host.config()
        self.repo = repo
        self.rest: RoundResult | None = None  # How the latest round ended; None while the first is going.
        self.profile, self.host_name = config.records, config.host
        self.wakeup = Wakeup(host.threads)
        self.snapshots = SnapshotCache(self.wakeup.ring, lambda: self._pace().poll_s)
        self.log = structlog.get_logger().bind(repo=repo.name)
        self._host = host
        self._stopping = anyio.Event()
        self._tidied_at = time.monotonic()
        self._last_sign_at: float | None = None  # When the current round last showed progress, if one is going.
        folder = f"{repo.name}-{fingerprint(repo.url, repo.ref_prefix)}"
        home = config.state_dir / "repos" / folder
        self._forge = ForgeLink(lambda: self.repo, bool(config.listen))
        self.remote = GitRemote(
            repo.url,
            home / "git",
            prefix=repo.ref_prefix,
            access=self._forge.access,
            progress=self._note_progress,
            on_tick=self._note_life,
            sign_commit=host.sign_commit,
        )
        self.remote.clear_locks()
        self._secrets = SecretKeeper(lambda: self.repo, self.remote.default_branch)
        self.backup = DiskBackup(home / "records")
        callbacks = CallbackRunner(
            repo=lambda: self.repo,
            cards=lambda: self.store.cards(),
            git_dir=self.remote.directory,
            spawn=host.threads.spawn,
            wake=self.wakeup.ring,
            log=self.log,
            credentials=host.credentials,
        )
        self.workers = ThreadWorkers(
            host=config.host,
            sign=host.sign,
            slots=host.slots,
            runner=host.runner,
            journal=Journal(home / "finished"),
            callbacks=callbacks,
            log=self.log,
            repo=lambda: self.repo,
            source=partial(self._source, folder),
            spawn=host.threads.spawn,
            wake=self.wakeup.ring,
        )
        # A server that has yet to be given the records stays up, so that `migrate` can reach it.
        records = RecordsHome(records_home(config.state_dir, repo.url, repo.ref_prefix), waits=bool(config.listen))
        self.store = open_store(self.remote, config.host, config.records, records)
        self.round = Round(
            Ports(
                remote=self.remote,
                store=self.store,
                workers=self.workers,
                backup=self.backup,
                clock=time,
                log=self.log,
                pace=self._pace,
                describe=lambda: host.cards.card(host.config(), self.repo, self._secrets.scope),
                jitter=random.random,
                forge=self._forge.port,
            )
        )
        self._snapshot_builder = SnapshotBuilder(self.round, self.remote, self.backup)

        def open_writer() -> QueueWriter:
            own = GitRemote(
                self.repo.url,
                home / "office",
                prefix=repo.ref_prefix,
                access=self._forge.access,
                borrow=self.remote.directory,
            )
            own.clear_locks()
            return QueueWriter(own, lambda remote: open_store(remote, config.host, config.records))

        self.serial_writer = SerialWriter(open_writer, lambda: (self.repo.url, self._forge.access))

    @property
    def error(self) -> SluiceError | None:
        return self.rest.error if self.rest else None

    @property
    def stalled_s(self) -> float:
        """For how long the round in hand has shown no progress."""
        return 0.0 if self._last_sign_at is None else time.monotonic() - self._last_sign_at

    async def serve(self, after_round: Callable[[], None]) -> None:
        """Go round until told to stop, and then give the claims back."""
        async with anyio.create_task_group() as tasks:
            tasks.start_soon(self._hurry_when_stopping)
            tasks.start_soon(self._heed_server)
            while not self._stopping.is_set():
                self.wakeup.reset()
                began = self._last_sign_at = time.monotonic()
                self.snapshots.expect(began)
                self.rest, snapshot = await self._in_thread(self._go_round)
                self._last_sign_at = None
                self.snapshots.post(began, snapshot, self.rest.error)
                after_round()
                if not self._stopping.is_set():
                    await self.wakeup.wait(self.rest.wait_s)
            with anyio.move_on_after(MAX_FAREWELL_S):
                await self._say_farewell()
            tasks.cancel_scope.cancel()

    def stop(self) -> None:
        self._stopping.set()
        self.workers.disband()
        self.wakeup.ring()

    def _source(self, folder: str, job: Job) -> Source:
        why_no_secrets = self._secrets.why_withheld(job)
        return Source(
            name=folder,
            git_dir=self.remote.directory,
            url=self.repo.url,
            secrets={} if why_no_secrets else self.repo.secrets,
            pass_env=self._host.config().pass_env,
            access=self._forge.access,
            credentials=self._host.credentials(),
            why_no_secrets=why_no_secrets,
        )

    def _note_life(self) -> None:
        """Packing and mending are silent and may take long. They have deadlines of their own."""
        self._last_sign_at = time.monotonic()

    def _note_progress(self, line: str) -> None:
        self._note_life()
        self.log.info("git", progress=line)

    def _go_round(self) -> tuple[RoundResult, Snapshot | None]:
        self.remote.readdress(self.repo.url, self._forge.renew())
        self._secrets.refresh(older_than_s=self._pace().lease_s / 3)
        rest = self.round.run()
        if refusal := self._forge.as_refused_token(rest.error):
            if rest.errors.bit_count() == 1 or not self.error or self.error.message != refusal.message:
                self.log.error(refusal.message, hint=refusal.hint)
            rest = replace(rest, error=refusal)
        snapshot = None
        if self.snapshots.is_wanted and (not rest.error or rest.error.code == "push_refused"):
            with suppress(SluiceError, OSError):  # Readers then go to the remote, and the next round deals with it.
                snapshot = self._snapshot_builder.snapshot()
        if not rest.error and rest.wait_s > 0 and time.monotonic() - self._tidied_at > _TIDY_EVERY_S:
            self._tidied_at = time.monotonic()
            with suppress(SluiceError, OSError):  # The next round meets the same trouble, and deals with it.
                if self.remote.tidy():
                    self.round.facts.forget()
        return rest, snapshot

    async def _say_farewell(self) -> None:
        """The stopped card alone frees the claims, so this tries only a few times to record the rest."""
        for _ in range(5):
            rest = await self._in_thread(partial(self.round.run, stopping=True))
            if rest.idle or rest.error or not self.round.holds_anything():
                return

    async def _heed_server(self) -> None:
        """With the `server` profile, wake the round at each change there. A stop does not wait for the poll."""
        if self.profile != "server":
            return
        from sluiced.records.server import ServerStore

        assert isinstance(self.store, ServerStore)
        stopped = threading.Event()
        threading.Thread(target=self.store.backend.watch, args=(self.wakeup.ring, stopped), daemon=True).start()
        try:
            await self._stopping.wait()
        finally:
            stopped.set()

    async def _hurry_when_stopping(self) -> None:
        """On a stop, interrupt git in case it hangs: once early, and repeatedly after MAX_FAREWELL_S."""
        await self._stopping.wait()
        await anyio.sleep(MAX_FAREWELL_S / 3)
        self.remote.interrupt()
        await anyio.sleep(MAX_FAREWELL_S * 2 / 3)
        while True:
            self.remote.interrupt()
            await anyio.sleep(0.1)

    async def _in_thread(self, work: Callable[[], T]) -> T:
        return await to_thread.run_sync(work, limiter=self._host.threads.limiter)

    def _pace(self) -> Pace:
        config, usual = self._host.config(), PACES[self.repo.pace]
        return usual._replace(
            poll_s=config.poll_s or usual.poll_s,
            idle_poll_s=config.poll_s or usual.idle_poll_s,
            lease_s=config.lease_s or usual.lease_s,
        )
