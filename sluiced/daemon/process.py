"""The daemon's process: it starts a `Repository` for each one in the config, handles signals, and decides to exit."""

import os
import signal
import threading
from collections.abc import AsyncIterator, Callable, Iterator
from contextlib import contextmanager
from pathlib import Path

import anyio
import structlog
from anyio import to_thread
from anyio.abc import TaskGroup
from msgspec.structs import replace

from sluiced import __version__
from sluiced.config import signing
from sluiced.config.forge import with_new_token
from sluiced.config.load import Config
from sluiced.daemon import systemd
from sluiced.host import credentials
from sluiced.host.card_maker import CardMaker
from sluiced.host.repository import Host, Repository
from sluiced.host.slots import Slots
from sluiced.host.threads import Threads
from sluiced.peer.card import NameTaken
from sluiced.places.runner import CheckRunner
from sluiced.server.socket import SocketServer
from sluiced.system.errors import BadInput, SluiceError
from sluiced.system.files import try_lock
from sluiced.system.urls import fingerprint

MAX_STOP_S = 8

# With --until-idle, a repository is given up on after this many rounds in a row that ended in an error.
_TRIES_UNTIL_IDLE = 4
_NEEDS_RESTART = ("host", "state_dir", "records", "listen", "tls_cert", "tls_key", "signing_key", "kubernetes")


class Daemon:
    def __init__(self, config: Config, load_config: Callable[[], Config]) -> None:
        self.config, self._load_config = config, load_config
        self._repositories: dict[str, Repository] = {}
        self._log = structlog.get_logger()
        self._key = signing.key_at(config.signing_key)
        self._credentials = credentials.Held(config)
        self._has_started = self._stopping = False
        self._reload_listener: Callable[[], None] = lambda: None
        self._error: SluiceError | None = None

    def repositories(self) -> list[Repository]:
        return list(self._repositories.values())

    async def run(self) -> None:
        """Return after a clean stop, or raise the error that ended it."""
        config = self.config
        heeded = (signal.SIGTERM, signal.SIGINT, signal.SIGHUP)
        with _owning(config.state_dir), anyio.open_signal_receiver(*heeded) as signals:
            if config.listen:
                from sluiced.server.listener import Listener  # Slow to import.

                listener = Listener(lambda: self.config, self.repositories)
                self._reload_listener = listener.reload
            runner = CheckRunner(
                config.state_dir / "work", config.host, warn=self._log.warning, cluster=config.kubernetes
            )
            async with anyio.create_task_group() as background:
                async with anyio.create_task_group() as work:
                    host = Host(
                        config=lambda: self.config,
                        credentials=self._credentials.now,
                        slots=Slots(config.slots),
                        runner=runner,
                        cards=CardMaker(runner, self._key.public if self._key else ""),
                        sign=self._key.sign if self._key else lambda _: "",
                        sign_commit=self._key.sign_commit if self._key else lambda _: "",
                        threads=Threads(work),
                    )
                    background.start_soon(self._heed, signals, host, work)
                    background.start_soon(host.threads.serve)
                    await to_thread.run_sync(runner.reap)
                    self._has_started = True
                    if not self._stopping:
                        self._match_config(host, work)
                    if config.listen:
                        await background.start(listener.serve)
                    await background.start(SocketServer(config.state_dir, self.repositories).serve)
                    background.start_soon(systemd.report, self.repositories)
                    self._log.info("started", host=config.host, slots=config.slots, version=__version__)
                    systemd.notify("READY=1")
                background.cancel_scope.cancel()
        if self._error:
            raise self._error
        self._log.info("stopped")

    def stop(self, error: SluiceError | None = None) -> None:
        if not self._stopping:
            systemd.notify("STOPPING=1")
        self._stopping, self._error = True, self._error or error
        for repository in self.repositories():
            repository.stop()

    def _match_config(self, host: Host, work: TaskGroup) -> None:
        """Start, stop and update repositories. Those that stay keep their runs."""
        repos = {fingerprint(repo.url, repo.ref_prefix): repo for repo in self.config.repos}
        new = {key: Repository(host, repo) for key, repo in repos.items() if key not in self._repositories}
        for key in self._repositories.keys() - repos.keys():
            self._repositories.pop(key).stop()
        for key, repository in self._repositories.items():
            repository.repo = repos[key]
            repository.wakeup.ring()
        self._repositories |= new
        host.slots.resize(self.config.slots)
        for repository in new.values():
            work.start_soon(self._serve, repository)

    async def _serve(self, repository: Repository) -> None:
        try:
            await repository.serve(self._after_round)
        except* NameTaken as taken:
            self.stop(next(name_taken for name_taken in taken.exceptions if isinstance(name_taken, SluiceError)))
        except* BaseException:
            self.stop()  # So that the worker threads end, and the error can get out.
            raise

    async def _heed(self, signals: AsyncIterator[signal.Signals], host: Host, work: TaskGroup) -> None:
        async for received in signals:
            if received != signal.SIGHUP:
                self._log.info("stopping", signal=received.name)
                self.stop()
                self._leave_in_time()
            elif self._has_started and not self._stopping:
                systemd.reloading()
                self._reload(host, work)
                systemd.notify("READY=1")

    def _leave_in_time(self) -> None:
        """A thread cannot be ended from outside. Leaving without it is as safe as a crash, which loses nothing."""

        def leave() -> None:
            self._log.warning("stopped without waiting for the work in hand")
            os._exit(0)

        timer = threading.Timer(MAX_STOP_S, leave)
        timer.daemon = True
        timer.start()

    def _reload(self, host: Host, work: TaskGroup) -> None:
        old = self.config
        try:
            new = self._load_config()
            self._credentials.read(new)
            if changed := [key for key in _NEEDS_RESTART if getattr(new, key) != getattr(old, key)]:
                self._log.warning("these settings change only at a restart", settings=", ".join(changed))
            self.config = replace(new, **{key: getattr(old, key) for key in _NEEDS_RESTART})
            self._reload_listener()
            self._match_config(host, work)
        except SluiceError as error:
            self.config = old
            self._log.error("the new config is bad, so the old one stays", why=error.message)
        else:
            self._log.info("reloaded", repositories=len(new.repos), slots=new.slots)

    def _take_new_tokens(self) -> None:
        """Each is masked before it is used. The rest of the config changes only on SIGHUP."""
        for repository in self.repositories():
            if repository.repo.forge and (forge := with_new_token(repository.repo.forge)):
                self._credentials.add(forge.token or forge.private_key)
                repository.repo = replace(repository.repo, forge=forge)
                repository.log.info(f"{forge.source.name} has changed, and the new one is used")
                repository.wakeup.ring()

    def _after_round(self) -> None:
        self._take_new_tokens()
        rests = [repository.rest for repository in self.repositories() if repository.rest]
        if len(rests) < len(self._repositories):
            return
        errors = [rest.error for rest in rests if rest.error]
        if len(errors) == len(rests) and all(error.code == "profile" for error in errors):
            self.stop(errors[0])
        elif self.config.until_idle and all(rest.idle or rest.errors >= _TRIES_UNTIL_IDLE for rest in rests):
            self.stop(next(iter(errors), None))


@contextmanager
def _owning(state_dir: Path) -> Iterator[None]:
    """Two daemons in one state directory would end each other's runs."""
    try:
        state_dir.mkdir(mode=0o750, parents=True, exist_ok=True)
        lock = (state_dir / "lock").open("a")
    except OSError as error:
        hint = "give --state-dir a directory that this user can write"
        raise BadInput("state_dir", f"cannot use the state directory {state_dir}: {error.strerror}", hint) from None
    with lock:
        if not try_lock(lock.fileno()):
            hint = "stop it, or give this one its own --state-dir and --host"
            raise BadInput("state_dir", f"another sluiced is using {state_dir}", hint)
        yield
