"""Running the git CLI. Every git process that sluice starts is started here.

A call sees the user's credentials and none of the settings that would change what it does. It never asks on the
terminal, runs no local hook, and has a deadline. Git gets SIGTERM before SIGKILL, so that it takes its locks with it.
"""

import os
import re
import select
import selectors
import signal
import subprocess
import time
from collections.abc import Callable, Mapping
from contextlib import nullcontext, suppress
from pathlib import Path
from typing import BinaryIO, NamedTuple

from sluice_core.base.limits import KIB, MAX_REASON_CHARS
from sluice_core.base.text import tail
from sluiced.git.environment import Config, environment
from sluiced.git.passwords import NamedUrl
from sluiced.system.child import Child
from sluiced.system.errors import BadInput, redact
from sluiced.system.limits import MAX_GIT_CALL_S

MAX_GIT_WORDS_BYTES = 64 * KIB

Progress = Callable[[str], None]

# `merge-tree --write-tree` came in 2.38; 2.39 is the oldest that sluice is tested on.
OLDEST_GIT = (2, 39)

# Git is given the remote under this name, which keeps credentials off the command line. It has no tracking refs.
ALIAS = "sluice-remote"

_INTERRUPTED = "git was interrupted"
_GRACE_S = 2.0
_TICK_S = 0.1
_PROGRESS_EVERY_S = 2.0
_METER = re.compile(r"(remote: )?([A-Z][a-z]+ (objects|deltas|connectivity): |Total \d|Delta compression )")
_HOOK_EVENTS = ("reference-transaction", "pre-push", "pre-auto-gc", "post-index-change", "post-checkout")
_PINNED = (
    ("color.ui", "false"),
    ("color.remote", "false"),
    ("commit.gpgSign", "false"),
    ("core.fsmonitor", "false"),
    ("core.hooksPath", os.devnull),
    ("core.logAllRefUpdates", "false"),
    ("fetch.fsckObjects", "false"),  # One malformed submission must not stop every fetch.
    ("fetch.pruneTags", "false"),
    ("fetch.recurseSubmodules", "no"),
    ("fetch.writeCommitGraph", "false"),
    ("gc.auto", "0"),
    *((f"hook.{event}.enabled", "false") for event in _HOOK_EVENTS),  # Hooks that are named in git's config.
    ("maintenance.auto", "false"),
    ("push.followTags", "false"),
    ("push.gpgSign", "false"),
    ("push.negotiate", "false"),
    ("push.pushOption", ""),
    ("push.recurseSubmodules", "no"),
    ("push.useForceIfIncludes", "false"),
    ("submodule.recurse", "false"),
    ("tag.gpgSign", "false"),
)


class Ran(NamedTuple):
    """How one call ended."""

    code: int
    out: bytes
    err: str  # The end of it, without credentials.
    stopped: str = ""  # Why sluice ended the call, if it did.

    @property
    def ok(self) -> bool:
        return self.code == 0 and not self.stopped

    @property
    def timed_out(self) -> bool:
        return self.stopped not in ("", _INTERRUPTED)

    @property
    def text(self) -> str:
        return os.fsdecode(self.out).removesuffix("\n")

    @property
    def words(self) -> str:
        """What git said, less its progress meters: printable and bounded."""
        lines = [line.strip() for line in re.split(r"[\r\n]", self.err) if not _METER.match(line)]
        said = "\n".join(line for line in [*lines, self.stopped] if line not in ("", "remote:"))
        return tail(said, MAX_REASON_CHARS) or f"git exited with status {self.code}"


class Git:
    """Runs git on `git_dir`, or on whatever it finds from `cwd`.

    `on_tick` is called several times a second while a call runs. It may raise, which ends the call.
    A call that names `remote` reaches it with no password on any command line.
    """

    def __init__(
        self,
        git_dir: Path | None = None,
        *,
        cwd: Path | None = None,
        config: Config = (),
        remote: NamedUrl | None = None,
        isolated: bool = False,
        umask: int = -1,
        on_tick: Callable[[], None] = lambda: None,
    ) -> None:
        self._command = ["git"] if git_dir is None else ["git", f"--git-dir={git_dir}"]
        self._cwd, self._config, self._isolated = cwd, tuple(config), isolated
        self._remote, self._umask, self._on_tick = remote, umask, on_tick
        self._interrupts = 0

    def run(
        self,
        *args: str | bytes,
        stdin: bytes = b"",
        config: Config = (),
        env: Mapping[str, str] = {},
        timeout_s: float = MAX_GIT_CALL_S,
        progress: Progress | None = None,
    ) -> Ran:
        """Run one command. With `progress`, the deadline is on silence and not on the whole call."""
        interrupts = self._interrupts

        def is_interrupted() -> bool:
            self._on_tick()
            return self._interrupts != interrupts

        if self._remote and self._remote.name in args:
            url = self.real_url(self._remote, "push" if args[0] == "push" else "fetch")
            if isinstance(url, Ran):
                return url
            config = [*config, *self._remote.leading_to(url)]
        with self.start(*args, stdin=stdin, config=config, env=env) as process:
            try:
                out, err, stopped = _watch(process, timeout_s, progress, is_interrupted)
            finally:
                _end(process)
        return Ran(process.returncode, out, redact(err.decode(errors="replace")), stopped)

    def real_url(self, remote: NamedUrl, direction: str) -> str | Ran:
        """Where git would "fetch" or "push", or the call that failed to tell. A token may be replaced at any time."""
        if not (ran := self.run("remote", "-v", config=remote.as_written)).ok:
            return ran._replace(out=b"")
        found = re.search(rf"^{re.escape(remote.name)}\t(.*) \({direction}\)", ran.text, re.MULTILINE)
        return found[1] if found else remote.url

    def start(
        self, *args: str | bytes, stdin: bytes | None = None, config: Config = (), env: Mapping[str, str] = {}
    ) -> Child:
        """With no `stdin`, it is a git to converse with: the caller writes to it, and its errors are dropped."""
        try:
            with _readable(stdin) if stdin else nullcontext(subprocess.DEVNULL) as source:
                return Child(
                    [*self._command, *args],
                    stdin=subprocess.PIPE if stdin is None else source,
                    stdout=subprocess.PIPE,
                    stderr=subprocess.DEVNULL if stdin is None else subprocess.PIPE,
                    cwd=self._cwd,
                    env=environment((*self._config, *_PINNED, *config), isolated=self._isolated) | dict(env),
                    start_new_session=True,
                    umask=self._umask,
                )
        except OSError as error:
            raise BadInput("no_git", f"cannot run git: {error}", "check that git is installed and on PATH") from None

    def interrupt(self) -> None:
        """End the calls in flight, from any thread. Later calls run as usual."""
        self._interrupts += 1

    def batch_ssh(self) -> None:
        """Put ssh in batch mode, unless the user chose how it runs. It has no terminal to ask on anyway."""
        chosen = {"GIT_SSH", "GIT_SSH_COMMAND", "SSH_ASKPASS_REQUIRE"} & os.environ.keys()
        if not chosen and not self.run("config", "core.sshCommand").ok:
            self._config += (("core.sshCommand", "ssh -o BatchMode=yes"),)


def require_git() -> None:
    """Refuse to go on with a git that is missing or too old."""
    ran = Git().run("version")
    hint = "install git {}.{} or later, and put it first on PATH".format(*OLDEST_GIT)
    found = re.search(r"version (\d+)\.(\d+)", ran.text)
    if not found:
        raise BadInput("no_git", f"git does not say its version: {ran.words}", hint)
    if (int(found[1]), int(found[2])) < OLDEST_GIT:
        raise BadInput("old_git", f"git {found[1]}.{found[2]} is too old", hint)


def _readable(data: bytes) -> BinaryIO:
    """A file to read `data` from, so that nothing need be written while git runs."""
    if len(data) <= select.PIPE_BUF:
        reading, writing = os.pipe()
        os.write(writing, data)
        os.close(writing)
        return os.fdopen(reading, "rb")
    import tempfile  # Slow to import, and few commands need it.

    file = tempfile.TemporaryFile()  # noqa: SIM115
    file.write(data)
    file.seek(0)
    return file


def _watch(
    process: subprocess.Popen[bytes],
    timeout_s: float,
    progress: Progress | None,
    interrupted: Callable[[], bool],
) -> tuple[bytes, bytes, str]:
    """Collect the output until git ends, or say why it must be ended."""
    assert process.stdout and process.stderr
    out, err = bytearray(), bytearray()
    since = told = time.monotonic()
    with selectors.DefaultSelector() as selector:
        selector.register(process.stdout, selectors.EVENT_READ, out)
        selector.register(process.stderr, selectors.EVENT_READ, err)
        while selector.get_map() or not _exits(process, _TICK_S):
            exited = process.poll() is not None
            heard = _read(selector)
            del err[:-MAX_GIT_WORDS_BYTES]
            now = time.monotonic()
            if exited and not heard:
                break  # Something that git started, such as an ssh master, holds the pipes open.
            if heard and progress:
                since = now
                if now - told >= _PROGRESS_EVERY_S and (meter := _meter(err)):
                    told = now
                    progress(meter)
            if interrupted():
                return bytes(out), bytes(err), _INTERRUPTED
            if now - since > timeout_s and not exited:
                return bytes(out), bytes(err), f"git gave no answer in {timeout_s:g} s"
    return bytes(out), bytes(err), ""


def _meter(err: bytearray) -> str:
    """The last line, if it is a progress meter. A server's chatter, such as about a lost race, is no news."""
    line = b"".join(err.strip().splitlines()[-1:]).decode(errors="replace")
    return tail(redact(line), MAX_REASON_CHARS) if _METER.match(line) else ""


def _read(selector: selectors.BaseSelector) -> bool:
    ready = selector.select(_TICK_S) if selector.get_map() else []
    for key, _ in ready:
        if chunk := os.read(key.fd, 65536):
            key.data.extend(chunk)
        else:
            selector.unregister(key.fileobj)
    return bool(ready)


def _exits(process: subprocess.Popen[bytes], within_s: float) -> bool:
    with suppress(subprocess.TimeoutExpired):
        process.wait(within_s)
    return process.returncode is not None


def _end(process: subprocess.Popen[bytes]) -> None:
    """End a git that is still running, and all that it started."""
    if process.poll() is not None:
        return
    deadline = time.monotonic() + _GRACE_S
    with suppress(ProcessLookupError, PermissionError):
        os.killpg(process.pid, signal.SIGTERM)
        os.killpg(process.pid, signal.SIGCONT)
        while time.monotonic() < deadline:
            process.poll()
            os.killpg(process.pid, 0)  # Raises once the whole group has gone.
            time.sleep(0.01)
        os.killpg(process.pid, signal.SIGKILL)
