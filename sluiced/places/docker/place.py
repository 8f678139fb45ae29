"""Running a check in a Docker container, with its limits on memory and CPU.

The container only idles, and `setup` and `run` are executed in it, so no secret is in its configuration. Between the
two it is restarted, which ends every process that saw a secret and keeps every file, and it is taken off the network.
Of the host it sees the checkout, its caches and, read-only, git's objects.
"""

import os
import secrets
from collections.abc import Iterator, Mapping
from contextlib import closing, contextmanager, suppress
from pathlib import Path, PurePosixPath
from typing import Any

from docker.errors import APIError, DockerException
from docker.types import Mount

from sluice_core.base.limits import DEFAULT_MEMORY_BYTES, MIB
from sluiced.places import caches, disk
from sluiced.places.docker import networks, ping, users
from sluiced.places.docker.engine import Engine, words
from sluiced.places.docker.ping import OWNER_LABEL
from sluiced.places.docker.services import Services
from sluiced.places.reports import Names, Reports
from sluiced.places.sandbox import (
    ANYONE_WRITES,
    GROUP_WRITES,
    LENT,
    WORK,
    CannotJudge,
    Deadline,
    Exited,
    LayOut,
    Overdue,
    Sink,
    Site,
    Stage,
    Warn,
)

_KILLED = (137, 143)
_SHARED_MEMORY_BYTES = 1024 * MIB  # The default of 64 MiB crashes browsers. It counts towards `memory`.


class DockerPlace:
    def __init__(self, owner: str, host: str, warn: Warn) -> None:
        self._labels, self._warn = {OWNER_LABEL: owner, "sluice.host": host}, warn
        self._info: Any = None

    @contextmanager
    def open(self, lay_out: LayOut, gauge: disk.Gauge, sink: Sink, deadline: Deadline) -> Iterator[Stage]:
        name = f"sluice-{secrets.token_hex(6)}"
        try:
            if not self._info:
                with self._engine({}) as engine:
                    self._info = engine.api.info()
            gauge.paths.append(Path(self._info["DockerRootDir"]))
            site = lay_out(ANYONE_WRITES if _has_option(self._info, "userns") else GROUP_WRITES)
            with self._engine({"sluice.run": name, "sluice.check": site.check.name}) as engine:
                image = engine.image(site.check.image or "", deadline)
                try:
                    stage = _Stage(engine, self._info, image, site, sink)
                    stage.start(name, deadline)
                    yield stage
                finally:
                    if not engine.clear():  # What may still be running must not write into the next run.
                        disk.remove(site.tree)
                    users.take_back(engine, image["Id"], site.tree, self._warn)
        except DockerException as error:
            raise CannotJudge(f"the Docker engine failed: {words(error)}") from None

    def take_back(self, image: str, directory: Path) -> None:
        """Make what containers wrote there removable by this process."""
        with suppress(DockerException), self._engine({"sluice.run": f"sluice-{secrets.token_hex(6)}"}) as engine:
            users.take_back(engine, image, directory, self._warn)

    def reap(self) -> None:
        try:
            with self._engine({}) as engine:
                engine.clear()
        except DockerException as error:
            self._warn(f"could not look for containers to remove: {words(error)}")

    def _engine(self, labels: Mapping[str, str]) -> closing[Engine]:
        return closing(Engine({**self._labels, **labels}, self._warn))


class _Stage:
    def __init__(self, engine: Engine, info: Any, image: Any, site: Site, sink: Sink) -> None:
        self._engine, self._info, self._image, self._site = engine, info, image, site
        self._services = Services(engine, site.check, sink)
        self._user = site.check.user or image["Config"].get("User") or "0"
        self._name = self._container = self._home = ""
        self._is_stopped = False
        self.reports = Reports(site.tree, site.check.report)

    def start(self, name: str, deadline: Deadline) -> None:
        check, api, self._name = self._site.check, self._engine.api, name
        outside = check.network or bool(check.setup)
        network = networks.OUTSIDE if outside else networks.NONE
        if check.services:
            self._services.start(name, deadline)
            network = name
        cached = self._caches(deadline)
        self.reports = Reports(self._site.tree, check.report, _in_checkout(cached))
        self._container = self._engine.create(
            self._image["Id"],
            {**self._limits(), "mounts": self._mounts(cached), "network_mode": network, **self._as_under_run(name)},
            name=name,
            hostname=name,
            user="0",  # Or else a command executed as root would lack root's capabilities.
            entrypoint=["sh", "-c", "read -r _"],
            stdin_open=True,
            detach=True,
            working_dir=WORK,
            healthcheck={"test": ["NONE"]},
        )
        if check.services and outside:
            api.connect_container_to_network(self._container, networks.OUTSIDE)
        api.start(self._container)
        if os.geteuid() != 0 or not users.is_root(self._user) or self._site.umask == ANYONE_WRITES:
            self._execute(users.welcome(self._user, self._home, list(cached)), {}, lambda _: None, deadline, "0")
        self._services.wait(deadline)

    def setup(self, script: str, env: Mapping[str, str], sink: Sink, deadline: Deadline) -> Exited:
        return self._step(script, {**ping.proxy_variables(), **env}, sink, deadline)

    def run(self, script: str, env: Mapping[str, str], sink: Sink, deadline: Deadline) -> Exited:
        if self._is_stopped:
            self._engine.api.start(self._container)
        if not self._site.check.network:  # Only now: one that starts with no network is given its first one back.
            networks.cut_off(self._engine, self._container, self._name)
        proxies = ping.proxy_variables() if self._site.check.network else {}
        return self._step(script, {**proxies, **env}, sink, deadline)

    def _step(self, script: str, env: Mapping[str, str], sink: Sink, deadline: Deadline) -> Exited:
        try:
            code = self._execute(script, env, sink, deadline, self._user)
        except Overdue:
            self._services.require_running()
            raise
        stopped = code in _KILLED and self._stops_soon()
        self._stop()
        if code:
            self._services.require_running()  # Only now: the check hears of a service's death before the engine does.
        # Even with exit code 0: the process that was killed may have been early in a pipe, or in the background.
        if self._engine.state(self._container)["OOMKilled"]:  # Some engines say so only once it has stopped.
            return Exited(code, "memory")
        if stopped:
            raise CannotJudge("the container was stopped from outside")
        return Exited(code)

    def _execute(self, script: str, env: Mapping[str, str], sink: Sink, deadline: Deadline, user: str) -> int:
        try:
            return self._engine.execute(self._container, script, env, sink, deadline, user)
        except (APIError, ConnectionError):
            if self._stops_soon():
                image = self._site.check.image
                raise CannotJudge(f"the container stopped at once; does {image} have `sh`?") from None
            raise

    def _stops_soon(self) -> bool:
        """The engine tells of a command's death before it tells of its container's."""
        try:
            self._engine.api.wait(self._container, timeout=1)
        except OSError:
            return False
        return True

    def _stop(self) -> None:
        self._is_stopped = True
        with suppress(APIError):  # It may have stopped already.
            self._engine.api.kill(self._container)
        self._engine.api.wait(self._container, timeout=60)

    def _as_under_run(self, name: str) -> dict[str, Any]:
        """What a command may count on under `docker run`: that its host name resolves, and that `sudo` works."""
        check = self._site.check
        return {
            **(self._services.settings if check.network or check.services else {"extra_hosts": {name: "127.0.0.1"}}),
            **({} if users.is_root(self._user) else {"security_opt": []}),
        }

    def _limits(self) -> dict[str, Any]:
        check = self._site.check
        memory = check.memory_bytes or DEFAULT_MEMORY_BYTES
        return {
            "mem_limit": memory,
            "memswap_limit": memory,
            "shm_size": _SHARED_MEMORY_BYTES,
            "nano_cpus": int(min(check.cpus or 0, self._info["NCPU"]) * 1e9),
            "group_add": ["0" if _has_option(self._info, "rootless") else str(self._site.tree.stat().st_gid)],
        }

    def _mounts(self, cached: Mapping[str, Path]) -> list[Mount]:
        mounts = [Mount(f"{LENT}{path}", str(path), "bind", read_only=True) for path in self._site.objects]
        # The checkout names every lender itself, and git would complain of the host's paths in their own lists.
        lists = [path / "info/alternates" for path in self._site.objects]
        mounts += [Mount(f"{LENT}{path}", os.devnull, "bind") for path in lists if path.is_file()]
        writable = {WORK: self._site.tree, **cached}
        return mounts + [Mount(inside, str(path), "bind") for inside, path in writable.items()]

    def _caches(self, deadline: Deadline) -> dict[str, Path]:
        """Where each cache is kept, by its path in the container."""
        found = {}
        for cache in self._site.check.caches:
            if not caches.in_checkout(cache):
                inside = self._expand(cache, deadline)
            elif path := caches.vacant(self._site.tree, cache):
                path.mkdir()
                for parent in path.relative_to(self._site.tree).parents:  # Some may be new.
                    (self._site.tree / parent).chmod(0o777 & ~self._site.umask)
                inside = str(PurePosixPath(WORK, cache))
            else:
                continue
            found[inside] = caches.kept_at(self._site.caches, self._site.check, cache)
            with suppress(FileExistsError):
                found[inside].mkdir()
                found[inside].chmod(0o777 & ~self._site.umask)
        return found

    def _expand(self, cache: str, deadline: Deadline) -> str:
        if not cache.startswith("~"):
            return cache
        known = self._home or dict(self._site.check.env).get("HOME")
        self._home = known or users.home(self._engine, self._image, self._user, deadline)
        return str(PurePosixPath(self._home, cache.partition("/")[2]))


def _has_option(info: Any, name: str) -> bool:
    return f"name={name}" in (info.get("SecurityOptions") or ())


def _in_checkout(cached: Mapping[str, Path]) -> dict[Names, Path]:
    """The caches that are mounted inside the checkout, by their path from its root."""
    mounts = {PurePosixPath(inside): kept for inside, kept in cached.items()}
    return {inside.relative_to(WORK).parts: kept for inside, kept in mounts.items() if inside.is_relative_to(WORK)}
