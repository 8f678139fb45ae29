"""The place that is a directory on the host. It keeps a check tidy, but does not confine a hostile one.

Each command runs under a supervisor. Each process also carries a mark in its environment, by which it is found
if the supervisor was killed too.
"""

import marshal
import math
import os
import secrets
import selectors
import signal
import subprocess
import sys
from collections.abc import Collection, Iterator, Mapping
from contextlib import closing, contextmanager, suppress
from pathlib import Path

from sluice_core.base.limits import MAX_PROCESSES, MIB
from sluice_core.base.text import one_line
from sluice_core.checks import variables
from sluiced.places.disk import Gauge
from sluiced.places.host import home
from sluiced.places.reports import Reports
from sluiced.places.sandbox import GROUP_WRITES, TICK_S, CannotJudge, Deadline, Exited, LayOut, Sink, Site, Stage, Warn
from sluiced.system.child import Child

_MARK = "SLUICE_MARK"
# Imported, since a script would be compiled at every start.
_START_SUPERVISOR = "import sys; sys.path.append(sys.argv[1]); import supervisor; supervisor.main()"
_PYTHON_NEEDS = ("LD_LIBRARY_PATH",)  # Some builds find their own library by it. The check does not inherit it.
_SUPERVISOR_EXIT_S = 10
_MAX_SWEEPS = 100


class HostPlace:
    def __init__(self, owner: str, warn: Warn) -> None:
        self._owner, self._warn = owner, warn

    @contextmanager
    def open(self, lay_out: LayOut, pass_env: Collection[str], gauge: Gauge) -> Iterator[Stage]:
        """`pass_env` names the host's variables that the check gets, besides the usual ones."""
        gauge.paths += [Path(os.environ.get(name, "/tmp")) for name in ("TMPDIR", "HOME")]
        env = {**variables.given(os.environ, pass_env), _MARK: f"{self._owner}-{secrets.token_hex(4)}"}
        # Python takes about as long to start as a checkout does to make, so the first supervisor starts meanwhile.
        with closing(_Supervised(env, self._warn)) as first:
            site = lay_out(GROUP_WRITES)
            if site.check.services:
                raise CannotJudge("a check with services needs an `image`, to share their network")
            with home.lent(site) as for_home:
                yield _Stage(site, first, env | for_home)

    def reap(self) -> None:
        _kill_marked(f"{self._owner}-")


class _Supervised:
    """A supervisor's process. It does nothing until it has its orders, and takes only one set."""

    def __init__(self, env: Mapping[str, str], warn: Warn) -> None:
        self.env, self.warn, self.is_spent = env, warn, False
        for_python = {name: os.environ[name] for name in _PYTHON_NEEDS if name in os.environ}
        self._process = Child(
            [sys.executable, "-I", "-S", "-c", _START_SUPERVISOR, Path(__file__).parent],
            cwd="/",
            env={**env, **for_python},
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=subprocess.PIPE,
            start_new_session=True,
        )

    def obey(self, orders: bytes, name: str, sink: Sink, deadline: Deadline) -> Exited:
        supervisor, self.is_spent = self._process, True
        assert supervisor.stdin and supervisor.stdout and supervisor.stderr
        with supervisor.stdout, supervisor.stderr:
            output, report = supervisor.stdout.fileno(), supervisor.stderr.fileno()
            os.set_blocking(output, False)
            try:
                with supervisor.stdin:
                    supervisor.stdin.write(orders)
                    supervisor.stdin.flush()
                    return _read_report(_follow(output, report, sink, deadline))
            finally:
                self._finish(name)
                with suppress(BlockingIOError):
                    sink(os.read(output, MIB))  # No pipe holds more.

    def close(self) -> None:
        if not self.is_spent:
            with self._process as supervisor:
                supervisor.kill()  # It has started nothing.

    def _finish(self, name: str) -> None:
        try:
            self._process.wait(_SUPERVISOR_EXIT_S)
        except subprocess.TimeoutExpired:
            self.warn(f"some processes of check {name} would not end")
        if self._process.returncode != 0:
            _kill_marked(self.env[_MARK])
            self._process.wait()


class _Stage:
    def __init__(self, site: Site, first: _Supervised, env: Mapping[str, str]) -> None:
        self._site, self._first, self._env = site, first, env
        self.reports = Reports(site.tree, site.check.report)

    def setup(self, script: str, env: Mapping[str, str], sink: Sink, deadline: Deadline) -> Exited:
        return self.run(script, env, sink, deadline)

    def run(self, script: str, env: Mapping[str, str], sink: Sink, deadline: Deadline) -> Exited:
        site, first, tree = self._site, self._first, str(self._site.tree)
        env = {**self._env, "PWD": tree, **env}
        orders = marshal.dumps((script, tree, env, MAX_PROCESSES, site.check.memory_bytes or 0, _cpus(site)))
        supervisor = _Supervised(first.env, first.warn) if first.is_spent else first
        return supervisor.obey(orders, site.check.name, sink, deadline)


def _follow(output: int, report: int, sink: Sink, deadline: Deadline) -> bytes:
    """Pass the output on until the supervisor has gone, and return what it said."""
    said = b""
    with selectors.DefaultSelector() as selector:
        selector.register(output, selectors.EVENT_READ)
        selector.register(report, selectors.EVENT_READ)
        while True:
            deadline.check()
            for key, _ in selector.select(TICK_S):
                data = os.read(key.fd, 65536)
                if key.fd == report and not data:
                    return said
                if key.fd == report:
                    said = (said + data)[-4096:]
                elif data:
                    sink(data)
                else:
                    selector.unregister(output)


def _read_report(said: bytes) -> Exited:
    line = said.decode(errors="replace").strip().rpartition("\n")[2]
    match line.split():
        case ["exited", code]:
            return Exited(int(code))
        case ["exceeded", limit]:
            return Exited(128 + signal.SIGKILL, limit)
        case [] | ["stopped"]:
            raise CannotJudge("the check was stopped from outside")
    raise CannotJudge(f"the check could not be started: {one_line(line, 200)}")


def _cpus(site: Site) -> list[int]:
    """The cores that a check with `cpus` is held to. Slots start at different ones."""
    if not site.check.cpus:
        return []
    cores, count = sorted(os.sched_getaffinity(0)), math.ceil(site.check.cpus)
    return [cores[(site.slot * count + step) % len(cores)] for step in range(min(count, len(cores)))]


def _kill_marked(prefix: str) -> None:
    mark = f"\0{_MARK}={prefix}".encode()
    for _ in range(_MAX_SWEEPS):
        found = False
        for process in Path("/proc").glob("[0-9]*"):
            with suppress(OSError):
                if mark in b"\0" + (process / "environ").read_bytes():
                    os.kill(int(process.name), signal.SIGKILL)
                    found = True
        if not found:
            return
