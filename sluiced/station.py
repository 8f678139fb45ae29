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

from sluice_core.limits import MAX_FAREWELL_S
from sluice_core.report import Snapshot
from sluiced.config import Config, RepoConfig
from sluiced.desk.address import fingerprint
from sluiced.desk.teller import Teller
from sluiced.errors import SluiceError
from sluiced.git.access import trusting
from sluiced.git.remote import GitRemote
from sluiced.host.abilities import Abilities
from sluiced.host.bulletin import Bulletin
from sluiced.host.crew import ThreadCrew, Tools
from sluiced.host.editor import Editor
from sluiced.host.errands import Errands
from sluiced.host.journal import Journal
from sluiced.host.memory import DiskMemory
from sluiced.host.office import Office
from sluiced.host.slots import Slots
from sluiced.host.threads import Bell, Threads
from sluiced.pace import PACES, Pace
from sluiced.peer.ports import Ports
from sluiced.peer.round import Rest, Round
from sluiced.places.workshop import Source, Workshop
from sluiced.records.files import Keeper, records_home
from sluiced.records.opening import open_store

T = TypeVar("T")

_TIDY_EVERY_S = 60.0


class Host(Struct, frozen=True, kw_only=True):
    """What all of a daemon's repositories share."""

    config: Callable[[], Config]
    slots: Slots
    workshop: Workshop
    abilities: Abilities
    sign: Callable[[bytes], str]
    threads: Threads


class Station:
    def __init__(self, host: Host, repo: RepoConfig) -> None:
        config = host.config()
        self.repo = repo
        self.rest: Rest | None = None  # How the latest round ended; None while the first is going.
        self.profile = config.records
        self.bell = Bell(host.threads)
        self.bulletin = Bulletin(self.bell.ring, lambda: self._pace().poll_s)
        self.log = structlog.get_logger().bind(repo=repo.name)
        self._host = host
        self._stopping = anyio.Event()
        self._tidied_at = time.monotonic()
        self._last_sign_at: float | None = None  # Of the round in hand: when it began, or git last spoke.
        folder = f"{repo.name}-{fingerprint(repo.url, repo.ref_prefix)}"
        home = config.state_dir / "repos" / folder
        access = trusting(repo.url)
        self.remote = GitRemote(
            repo.url,
            home / "git",
            prefix=repo.ref_prefix,
            access=access,
            progress=self._note_progress,
            on_tick=self._note_life,
        )
        self.remote.clear_locks()
        self.memory = DiskMemory(home / "records")
        self.crew = ThreadCrew(
            Tools(
                host=config.host,
                sign=host.sign,
                slots=host.slots,
                workshop=host.workshop,
                journal=Journal(home / "finished"),
                errands=Errands(
                    lambda: self.repo,
                    lambda: self.store.cards(),
                    self.remote.directory,
                    host.threads.spawn,
                    self.bell.ring,
                    self.log,
                ),
                log=self.log,
                repo=lambda: self.repo,
                source=lambda: Source(
                    folder, self.remote.directory, self.repo.url, self.repo.secrets, host.config().pass_env
                ),
                spawn=host.threads.spawn,
                wake=self.bell.ring,
            )
        )
        # A server that has yet to be given the records stays up, so that `migrate` can reach it.
        keeper = Keeper(records_home(config.state_dir, repo.url, repo.ref_prefix), waits=bool(config.listen))
        self.store = open_store(self.remote, config.host, config.records, keeper)
        self.round = Round(
            Ports(
                remote=self.remote,
                store=self.store,
                crew=self.crew,
                memory=self.memory,
                clock=time,
                log=self.log,
                pace=self._pace,
                describe=lambda: host.abilities.card(host.config(), self.repo),
                jitter=random.random,
            )
        )
        self._editor = Editor(self.round, self.remote, self.memory)

        def open_teller() -> Teller:
            own = GitRemote(
                self.repo.url, home / "office", prefix=repo.ref_prefix, access=access, borrow=self.remote.directory
            )
            own.clear_locks()
            return Teller(own, lambda remote: open_store(remote, config.host, config.records))

        self.office = Office(open_teller, lambda: self.repo.url)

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
                self.bell.reset()
                began = self._last_sign_at = time.monotonic()
                self.bulletin.expect(began)
                self.rest, snapshot = await self._in_thread(self._go_round)
                self._last_sign_at = None
                self.bulletin.post(began, snapshot, self.rest.error)
                after_round()
                if not self._stopping.is_set():
                    await self.bell.wait(self.rest.wait_s)
            with anyio.move_on_after(MAX_FAREWELL_S):
                await self._say_farewell()
            tasks.cancel_scope.cancel()

    def stop(self) -> None:
        self._stopping.set()
        self.crew.disband()
        self.bell.ring()

    def _note_life(self) -> None:
        """Packing and mending are silent and may take long. They have deadlines of their own."""
        self._last_sign_at = time.monotonic()

    def _note_progress(self, line: str) -> None:
        self._note_life()
        self.log.info("git", progress=line)

    def _go_round(self) -> tuple[Rest, Snapshot | None]:
        self.remote.readdress(self.repo.url)
        rest = self.round.run()
        snapshot = None
        if self.bulletin.is_wanted and (not rest.error or rest.error.code == "push_refused"):
            with suppress(SluiceError, OSError):  # Readers then go to the remote, and the next round deals with it.
                snapshot = self._editor.snapshot()
        if not rest.error and rest.wait_s > 0 and time.monotonic() - self._tidied_at > _TIDY_EVERY_S:
            self._tidied_at = time.monotonic()
            with suppress(SluiceError, OSError):  # The next round meets the same trouble, and deals with it.
                if self.remote.tidy():
                    self.round.known.forget()
        return rest, snapshot

    async def _say_farewell(self) -> None:
        """The stopped card alone frees the claims, so this tries only a few times to record the rest."""
        for _ in range(5):
            rest = await self._in_thread(partial(self.round.run, stopping=True))
            if rest.idle or rest.error or not self.round.holds_anything():
                return

    async def _heed_server(self) -> None:
        """A runner hears of each change from its server. A stop does not wait for the long poll in flight."""
        if self.profile != "server":
            return
        from sluiced.records.server import ServerStore

        assert isinstance(self.store, ServerStore)
        stopped = threading.Event()
        threading.Thread(target=self.store.cabinet.watch, args=(self.bell.ring, stopped), daemon=True).start()
        try:
            await self._stopping.wait()
        finally:
            stopped.set()

    async def _hurry_when_stopping(self) -> None:
        """A remote that hangs must not hold up a stop. The round in hand gets a moment, and so does the last."""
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
        return Pace(
            poll_s=config.poll_s or usual.poll_s,
            idle_poll_s=config.poll_s or usual.idle_poll_s,
            lease_s=config.lease_s or usual.lease_s,
        )
