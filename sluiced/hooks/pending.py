"""What a push from a clone means to do, kept until it is known to have been done.

`pre-push` also runs for dry runs and for pushes that are then rejected, so it only leaves notes, under the pid
of its git. Whoever confirms a note takes it by deleting it: `reference-transaction`, when that git moves the
tracking ref, or else a detached child that asks the remote once git has exited.
"""

import json
import os
import shutil
import time
from collections.abc import Callable, Iterable
from contextlib import suppress
from pathlib import Path

from sluiced.hooks.settings import Update
from sluiced.system import processes

MAX_WATCHED_PUSH_S = 6 * 3_600

_TICK_S = 0.05


class Notes:
    def __init__(self, common_dir: Path, git_pid: int) -> None:
        self._folder, self._pid = common_dir / "sluice" / "pushes" / str(git_pid), git_pid

    def leave(self, updates: Iterable[Update]) -> None:
        self._folder.mkdir(parents=True, exist_ok=True)
        for update in updates:
            (self._folder / os.urandom(8).hex()).write_text(json.dumps(update))

    def take(self, wanted: Callable[[Update], bool]) -> list[Update]:
        taken = []
        for path in self._folder.glob("*"):
            with suppress(FileNotFoundError, ValueError):
                if wanted(update := Update(*json.loads(path.read_text()))):
                    path.unlink()
                    taken.append(update)
        return taken

    def left_after_git(self) -> list[Update]:
        """Wait for git to exit, and take what nobody confirmed."""
        deadline = time.monotonic() + MAX_WATCHED_PUSH_S
        while _is_running(self._pid) and time.monotonic() < deadline:
            time.sleep(_TICK_S)
        left = self.take(lambda _: True)
        shutil.rmtree(self._folder, ignore_errors=True)
        return left


def git_above(pid: int) -> int:
    """The git that a hook with this parent runs for. A hook manager may stand between the two."""
    return next((above for above, name in processes.ancestors(pid) if name == "git"), pid)


def detach() -> bool:
    """Fork, and say whether this is the child. It keeps only stderr, on which the pusher hears from it."""
    if os.fork():
        return False
    os.setsid()
    nothing = os.open(os.devnull, os.O_RDWR)
    os.dup2(nothing, 0)
    os.dup2(nothing, 1)
    os.closerange(3, os.sysconf("SC_OPEN_MAX"))  # Git's connection must end when git closes it.
    if not Path("/proc/self/stat").exists() and not os.isatty(2):
        os.dup2(1, 2)  # Its reader may not reap git until stderr closes, and only /proc shows a zombie.
    return True


def _is_running(pid: int) -> bool:
    with suppress(OSError):
        return Path(f"/proc/{pid}/stat").read_bytes().rpartition(b") ")[2][:1] not in (b"Z", b"X")
    try:
        os.kill(pid, 0)
    except OSError:
        return False
    return True
