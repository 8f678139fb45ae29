"""What the places share: a checkout, and a sandbox that ends everything started in it."""

import threading
import time
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import NamedTuple, Protocol

from msgspec import Struct

from sluice_core.base.limits import MAX_PREPARE_S
from sluice_core.policy.model import Check
from sluiced.places.reports import Reports

TICK_S = 0.05
WORK = "/work"  # Where a container has the checkout.
# Git's object directories are mounted under this prefix in a container. The host's path may be shut to its user,
# as `/root` is, or lie where the check makes and removes files, as in `/work` or `/tmp`.
LENT = "/.sluice"
# The umask of a checkout. An image's user writes to it by joining its group, unless the engine maps users to others.
OWNER_WRITES, GROUP_WRITES, ANYONE_WRITES = 0o022, 0o002, 0o000


Sink = Callable[[bytes], None]


Warn = Callable[[str], None]


class CannotJudge(Exception):
    """The environment is broken, or the run is not wanted. Either way it says nothing of the candidate."""


class Overdue(Exception):
    """A deadline has passed. Whether that is a failure depends on whose time it was."""


class Deadline:
    """When to stop waiting. Everything that waits calls `check` at least once a tick."""

    def __init__(self, seconds: float, cancel: threading.Event, on_tick: Callable[[], None] | None = None):
        self._end, self._cancel, self._on_tick = time.monotonic() + seconds, cancel, on_tick

    def check(self) -> None:
        if self._cancel.is_set():
            raise CannotJudge("the run was cancelled")
        if time.monotonic() >= self._end:
            raise Overdue
        if self._on_tick:
            self._on_tick()

    def within(self, seconds: float) -> "Deadline":
        return Deadline(min(seconds, self._end - time.monotonic()), self._cancel, self._on_tick)

    def anew(self, seconds: float) -> "Deadline":
        return Deadline(seconds, self._cancel, self._on_tick)

    @contextmanager
    def suspended(self) -> Iterator["Deadline"]:
        """For the place's own work between a check's commands, which is not on the check's time."""
        began = time.monotonic()
        try:
            yield self.anew(MAX_PREPARE_S)
        except Overdue:
            raise CannotJudge(f"the place did not answer within {MAX_PREPARE_S}s") from None
        finally:
            self._end += time.monotonic() - began

    def pause(self) -> None:
        self._cancel.wait(TICK_S)
        self.check()


class Site(Struct, frozen=True, kw_only=True):
    """What a place is given."""

    check: Check
    slot: int
    umask: int
    tree: Path  # The checkout.
    objects: tuple[Path, ...]  # The object directories that its `.git` borrows from.
    caches: Path  # Where this slot's caches are kept.


LayOut = Callable[[int], Site]  # Makes the checkout, with this umask.


class Exited(NamedTuple):
    code: int
    exceeded: str = ""  # The limit that it was ended for: "memory" or "processes".


class Stage(Protocol):
    """A place that is open. `setup` comes at most once, and then `run` once or more. Both may raise `Overdue`.

    A place's `open` gives one, or raises `CannotJudge`. On leaving it, nothing that was started is still running.
    """

    reports: Reports  # Those that `run` writes.

    def setup(self, script: str, env: Mapping[str, str], sink: Sink, deadline: Deadline) -> Exited:
        """Run with the network. The files that it leaves stay, and its processes do not."""

    def run(self, script: str, env: Mapping[str, str], sink: Sink, deadline: Deadline) -> Exited: ...
