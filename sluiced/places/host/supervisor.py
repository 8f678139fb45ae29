"""The parent of a check on the host: a program of its own, so that it outlives a killed daemon.

It reads its orders from stdin, and the end of stdin means "stop". Orphans are handed to it rather than to
init, so no `setsid` or double fork gets away. It exits once it has no child left, and reports on stderr.
It starts for every run, so it imports as little as it can, and nothing of sluice.
"""

import ctypes
import marshal
import os
import resource
import select
import sys
import time

TYPE_CHECKING = False
if TYPE_CHECKING:
    import signal
else:
    import _signal as signal  # The same, less the enums, which would add a third to the time to start.

_PR_SET_CHILD_SUBREAPER = 36
_TICK_S = 0.05
_GRACE_S = 1.0


def _read(path: str) -> bytes:
    try:
        with open(path, "rb") as file:  # noqa: PTH123 (pathlib would double the time to start)
            return file.read()
    except OSError:
        return b""


def _descendants() -> dict[int, int]:
    """The process group of each process below this one."""
    children: dict[int, list[tuple[int, int]]] = {}
    for name in os.listdir("/proc"):  # noqa: PTH208
        if name.isdigit() and (fields := _read(f"/proc/{name}/stat").rpartition(b")")[2].split()):
            children.setdefault(int(fields[1]), []).append((int(name), int(fields[2])))
    found = children.pop(os.getpid(), [])
    for pid, _ in found:
        found += children.pop(pid, [])
    return dict(found)


def _tasks_on_host() -> int:
    return int(_read("/proc/loadavg").partition(b"/")[2].partition(b" ")[0] or 0)


def _anonymous_bytes(pid: int) -> int:
    """Its share of memory that no file backs, so that forked workers are not counted twice."""
    _, found, rest = _read(f"/proc/{pid}/smaps_rollup").partition(b"Pss_Anon:")
    return int(rest.split()[0]) * 1024 if found else 0


def _kill(pid: int, number: int) -> None:
    try:  # noqa: SIM105
        os.kill(pid, number)
    except OSError:
        pass


def _become_shell(script: str, env: dict[str, str], failing: int) -> None:
    try:
        os.setsid()
        os.dup2(os.open(os.devnull, os.O_RDONLY), 0)
        os.dup2(1, 2)
        signal.pthread_sigmask(signal.SIG_SETMASK, ())
        for number in (signal.SIGPIPE, signal.SIGXFSZ, signal.SIGQUIT):
            signal.signal(number, signal.SIG_DFL)
        os.execve("/bin/sh", ["sh", "-ec", "--", script], env)
    except Exception as error:
        os.write(failing, repr(error).encode())
    finally:
        os._exit(127)


class Supervisor:
    def __init__(self, max_processes: int, memory_bytes: int) -> None:
        self._max_processes, self._memory_bytes = max_processes, memory_bytes
        self._tasks_before = _tasks_on_host()
        self._shell = 0
        self._code: int | None = None
        self._signals, signalled = os.pipe()
        os.set_blocking(signalled, False)
        signal.set_wakeup_fd(signalled, warn_on_full_buffer=False)
        for number in (signal.SIGCHLD, signal.SIGTERM, signal.SIGINT, signal.SIGHUP):
            signal.signal(number, lambda *_: None)

    def start(self, script: str, env: dict[str, str]) -> None:
        # The kernel counts this limit per user and exempts root, so it only backs up `_exceeded`.
        ceiling = _tasks_on_host() + 4 * self._max_processes
        if not 0 <= resource.getrlimit(resource.RLIMIT_NPROC)[0] <= ceiling:
            resource.setrlimit(resource.RLIMIT_NPROC, (ceiling, ceiling))
        # Not `posix_spawn`: a Python that was built against an old C library cannot start a session with it.
        failed, failing = os.pipe()
        if not (pid := os.fork()):
            _become_shell(script, env, failing)
        os.close(failing)
        if words := os.read(failed, 4096):  # It closes once the shell has started.
            raise SystemExit(words.decode(errors="replace"))
        self._shell = pid

    def watch(self) -> str:
        """Wait for the shell. Returns "exited CODE", "exceeded LIMIT" or "stopped"."""
        next_look = time.monotonic() + _TICK_S
        while True:
            ready = select.select([0, self._signals], [], [], _TICK_S)[0]
            if 0 in ready or (ready and set(os.read(self._signals, 65536)) - {signal.SIGCHLD}):
                self._ask_to_stop()
                return "stopped"
            self._collect()
            if self._code is not None:
                return f"exited {self._code}"
            if (now := time.monotonic()) >= next_look:
                if limit := self._exceeded():
                    return f"exceeded {limit}"
                next_look = now + _TICK_S + min(1.0, 20 * (time.monotonic() - now))

    def end_all(self) -> None:
        """Kill by group, which a fork cannot outrun, until nothing is left."""
        _kill(-self._shell, signal.SIGKILL)
        while self._collect():
            for group in set(_descendants().values()) - {os.getpgrp()}:
                _kill(-group, signal.SIGKILL)
            time.sleep(0.002)

    def _ask_to_stop(self) -> None:
        _kill(-self._shell, signal.SIGTERM)
        end = time.monotonic() + _GRACE_S
        while self._collect() and time.monotonic() < end:
            time.sleep(0.005)

    def _collect(self) -> bool:
        """Collect the children that have died, and say whether any lives."""
        try:
            while (child := os.waitpid(-1, os.WNOHANG))[0]:
                if child[0] == self._shell:
                    code = os.waitstatus_to_exitcode(child[1])
                    self._code = code if code >= 0 else 128 - code
        except ChildProcessError:
            return False
        return True

    def _exceeded(self) -> str:
        crowded = _tasks_on_host() - self._tasks_before > self._max_processes
        if crowded and len(_descendants()) > self._max_processes:
            return "processes"
        if self._memory_bytes and sum(map(_anonymous_bytes, _descendants())) > self._memory_bytes:
            return "memory"
        return ""


def main() -> None:
    ctypes.CDLL(None).prctl(_PR_SET_CHILD_SUBREAPER, 1, 0, 0, 0)
    script, tree, env, max_processes, memory_bytes, cpus = marshal.load(sys.stdin.buffer)
    os.chdir(tree)
    if cpus:
        os.sched_setaffinity(0, cpus)
    supervisor = Supervisor(max_processes, memory_bytes)
    supervisor.start(script, env)
    try:
        report = supervisor.watch()
    finally:
        supervisor.end_all()
    os.write(2, f"\n{report}".encode())
    os._exit(0)
