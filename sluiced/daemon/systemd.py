"""Speaking to systemd, as sd_notify(3) describes. With no NOTIFY_SOCKET it all does nothing."""

import faulthandler
import os
import socket
import time
from collections.abc import Callable, Collection
from contextlib import suppress

import anyio

from sluice_core.base.limits import MAX_SUBJECT_CHARS
from sluice_core.base.text import one_line
from sluice_core.model.records import Records
from sluice_core.queue import lookup
from sluiced.host.repository import Repository
from sluiced.system.limits import MAX_GIT_UPKEEP_S

_STATUS_EVERY_S = 2.0


def notify(*lines: str) -> None:
    if address := os.environ.get("NOTIFY_SOCKET"):
        with suppress(OSError), socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM) as line:
            line.setblocking(False)
            line.sendto("\n".join(lines).encode(), "\0" + address[1:] if address[0] == "@" else address)


def reloading() -> None:
    notify("RELOADING=1", f"MONOTONIC_USEC={time.monotonic_ns() // 1000}")


async def report(repositories: Callable[[], Collection[Repository]]) -> None:
    """Keep the status line true, and feed the watchdog for as long as rounds make progress."""
    usec = os.environ.get("WATCHDOG_USEC", "")
    watchdog_s = int(usec) / 1e6 if usec.isdecimal() else 0.0
    if watchdog_s:  # It ends a service with SIGABRT, and the journal then shows where that was stuck.
        faulthandler.enable()
    said = ""
    while os.environ.get("NOTIFY_SOCKET"):
        if watchdog_s and is_healthy([repository.stalled_s for repository in repositories()], watchdog_s):
            notify("WATCHDOG=1")
        if (status := _status(repositories())) != said:
            notify(f"STATUS={status}")
            said = status
        await anyio.sleep(min(_STATUS_EVERY_S, watchdog_s / 4 or _STATUS_EVERY_S))


def is_healthy(stalled_s: Collection[float], watchdog_s: float) -> bool:
    """One slow remote is no reason to restart the others. A round that outlives every deadline is."""
    return min(stalled_s, default=0.0) < watchdog_s / 2 and max(stalled_s, default=0.0) < 2 * MAX_GIT_UPKEEP_S


def _status(repositories: Collection[Repository]) -> str:
    waiting = running = 0
    troubles = []
    for repository in repositories:
        if repository.error:
            troubles.append(f"{repository.repo.name}: {repository.error.code.replace('_', ' ')}")
        for branch, queue in list(repository.round.queues.items()):
            running += len(repository.workers.state(branch).running)
            if isinstance(records := queue.records, Records):
                waiting += len(lookup.waiting(records))
                kind = records.hold.kind if records.hold else records.pause and "paused"
                # No command can lift the hold of a branch that was deleted.
                if kind and (fetched := repository.round.fetched) and branch in fetched.branches:
                    troubles.append(f"{repository.repo.name} {branch}: held ({kind})")
    counted = "1 repository" if len(repositories) == 1 else f"{len(repositories)} repositories"
    return one_line("; ".join([f"{counted}, {waiting} waiting, {running} running here", *troubles]), MAX_SUBJECT_CHARS)
