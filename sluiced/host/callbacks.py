"""Calling a repository's `admit` and `notify` commands, off the round's thread and under a deadline.

Each gets one JSON object on stdin. `admit` lets a submission in by exiting 0, and puts it off with 75; otherwise its
output is the reason for refusing. An `admit` that says "not yet" and a `notify` that fails are called again, with
back-off, while that callback is assigned to this peer.
"""

import fcntl
import os
import signal
import subprocess
import tempfile
import threading
import time
from collections.abc import Callable, Mapping
from contextlib import suppress
from pathlib import Path

import msgspec
from msgspec import Struct
from structlog.typing import FilteringBoundLogger

from sluice_core.base.limits import MAX_CALLBACK_S, MAX_REASON_CHARS
from sluice_core.base.text import tail
from sluice_core.model.cards import Card
from sluice_core.model.context import backoff_s
from sluice_core.model.records import Records
from sluice_core.report import events
from sluiced.config.load import RepoConfig
from sluiced.git.environment import environment
from sluiced.places.masking import Masker
from sluiced.system.errors import redact
from sluiced.system.limits import MAX_LOG_BYTES, MAX_SECRET_BYTES

MAX_CALLBACKS_AT_ONCE = 8
MAX_NOT_YET_WAIT_S = 30

_KEPT_BYTES = 4 * MAX_REASON_CHARS + MAX_SECRET_BYTES  # So that no secret is cut where it could be shown.
_NOT_YET = 75


class _Call(Struct):
    cancel: threading.Event
    command: str
    words: str | None = None  # Set once it is done.
    failing: bool = False
    not_yet: str = ""


class CallbackRunner:
    def __init__(
        self,
        repo: Callable[[], RepoConfig],
        cards: Callable[[], Mapping[str, Card]],
        git_dir: Path,
        spawn: Callable[[Callable[[], None]], None],
        wake: Callable[[], None],
        log: FilteringBoundLogger,
        credentials: Callable[[], frozenset[str]] = frozenset,
    ) -> None:
        self._repo, self._git_dir, self._spawn, self._wake, self._log = repo, git_dir, spawn, wake, log
        self._cards, self._credentials = cards, credentials
        self._callbacks: dict[str, dict[str, _Call]] = {}
        # Each kind has its own limit, so that hung `notify` commands cannot block `admit` commands.
        self._lanes = {kind: threading.Semaphore(MAX_CALLBACKS_AT_ONCE) for kind in ("admit", "notify")}
        self._disbanded = False

    def done(self, branch: str) -> dict[str, str]:
        return {id: call.words for id, call in self._callbacks.get(branch, {}).items() if call.words is not None}

    def not_yet(self, branch: str) -> dict[str, str]:
        return {id: call.not_yet for id, call in self._callbacks.get(branch, {}).items() if call.not_yet}

    def is_busy(self, branch: str) -> bool:
        return any(not call.failing for call in self._callbacks.get(branch, {}).values())

    def set(self, records: Records, ids: tuple[str, ...]) -> None:
        before = self._callbacks.get(records.branch, {})
        # A reload may have mended a command that hangs or keeps failing, so a call of the old one is given up.
        kept = {
            id: call
            for id in ids
            if (call := before.get(id)) and (call.words is not None or call.command == self._command(records, id))
        }
        for id in before.keys() - kept.keys():
            before[id].cancel.set()
        now = {id: kept.get(id) or self._begin(records, id) for id in ids if not self._disbanded}
        self._callbacks[records.branch] = now

    def disband(self) -> None:
        self._disbanded = True
        for callbacks in list(self._callbacks.values()):
            for call in callbacks.values():
                call.cancel.set()

    def _command(self, records: Records, id: str) -> str:
        repo = self._repo()
        return (repo.admit if records.callbacks[id].command == "admit" else repo.notify) or "true"

    def _begin(self, records: Records, id: str) -> _Call:
        call, callback, repo = _Call(threading.Event(), self._command(records, id)), records.callbacks[id], self._repo()
        about = events.payload(records, callback.call, self._cards(), time.time())
        payload = {**about, "notice": id, "repo": repo.name, "url": redact(repo.url)}
        self._spawn(lambda: self._do(call, callback.command, msgspec.json.encode(payload) + b"\n"))
        return call

    def _do(self, call: _Call, kind: str, payload: bytes) -> None:
        tries = 0
        while not call.cancel.is_set():
            with self._lanes[kind]:
                code, words = self._call(call.command, payload, call.cancel)
            if call.cancel.is_set():
                return
            if kind == "admit" and code == _NOT_YET:
                call.not_yet, wait_s = words, backoff_s(0.5, tries, MAX_NOT_YET_WAIT_S)
            elif kind == "admit" or not words:
                call.words, call.failing = words, False
                self._wake()
                return
            else:
                self._log.warning("the notify command failed, and will be tried again", why=words)
                wait_s = backoff_s(1.0, tries)
            call.failing, tries = True, tries + 1
            self._wake()
            call.cancel.wait(wait_s)

    def _call(self, command: str, payload: bytes, cancel: threading.Event) -> tuple[int | None, str]:
        """Its exit code, if it has one, and why it did not succeed, if it did not."""
        if cancel.is_set():  # It waited for its lane, and another host may have the callback by now.
            return None, ""
        env = {name: value for name, value in environment().items() if name != "NOTIFY_SOCKET"}
        try:
            with tempfile.TemporaryFile() as stdin, tempfile.TemporaryFile() as output:
                fcntl.fcntl(output, fcntl.F_SETFL, os.O_APPEND)  # So that it can be cut back while it is written.
                stdin.write(payload)
                stdin.seek(0)
                process = subprocess.Popen(
                    ["sh", "-c", command],
                    stdin=stdin,
                    stdout=output,
                    stderr=output,
                    env={**env, "SLUICE_GIT_DIR": str(self._git_dir)},
                    start_new_session=True,
                )
                code = _wait(process, output.fileno(), cancel)
                output.seek(max(output.seek(0, os.SEEK_END) - _KEPT_BYTES, 0))
                masked = Masker(self._credentials()).in_text(output.read().decode(errors="replace"))
                said = tail(redact(masked), MAX_REASON_CHARS)
        except OSError as error:
            return None, f"the command could not be run: {error}"
        if code is None:
            return None, f"the command gave no answer in {MAX_CALLBACK_S} s"
        return code, "" if code == 0 else said or f"the command exited with code {code}"


def _wait(process: subprocess.Popen[bytes], output: int, cancel: threading.Event) -> int | None:
    deadline = time.monotonic() + MAX_CALLBACK_S
    while not cancel.is_set() and time.monotonic() < deadline:
        with suppress(subprocess.TimeoutExpired):
            return process.wait(0.2)
        size = os.fstat(output).st_size
        if size > MAX_LOG_BYTES:  # Only the end is wanted, and a flood would fill the disk.
            end = os.pread(output, _KEPT_BYTES, size - _KEPT_BYTES)
            os.ftruncate(output, 0)
            os.write(output, end)
    with suppress(ProcessLookupError):
        os.killpg(process.pid, signal.SIGKILL)
    process.wait()
    return None
