"""Publishing runs' logs: a failure's at once, and a growing one while it is watched.

A pass's goes with the next write, as does a list of tests.
"""

from collections.abc import Iterable
from itertools import islice

from msgspec import Struct

from sluice_core.base.limits import WATCH_S
from sluice_core.model.runs import Run
from sluiced.git.protocol import Won
from sluiced.peer.ports import Ports
from sluiced.records.lists import ListReader
from sluiced.records.logs import minor

MAX_WATCHED_RUNS = 16

_LEAST_GAP_S = 0.9  # Each push leaves a few objects on the remote, and a watcher looks only once a second.


class _Watched(Struct):
    asked_at: float  # By the watcher's clock, so only a change in it means anything.
    until: float
    next_at: float = float("-inf")
    sent: bytes = b""


class LogSender:
    def __init__(self, ports: Ports, lists: ListReader) -> None:
        self._ports, self._lists = ports, lists
        self._watched: dict[str, _Watched] = {}

    def send_ended(self) -> None:
        ports = self._ports
        for log in ports.workers.take_logs():
            host = ports.describe().host
            for name, piece in self._lists.take(log.listed).items() if log.listed else ():
                ports.store.offer_log(host, name, piece)
            if not log.has_passed:
                if not isinstance(ports.store.write_log(host, log.run, log.output), Won):
                    ports.log.warning("could not keep a run's log; only its end will be shown", run=log.run)
            elif log.run in self._watched:
                ports.store.write_log(host, minor(log.run), log.output)
            elif log.output:
                ports.store.offer_log(host, minor(log.run), log.output)

    def send_watched(self, host: str, runs: Iterable[Run]) -> None:
        ports, now = self._ports, self._ports.clock.monotonic()
        before, self._watched = self._watched, {}
        grown: dict[str, bytes] = {}
        for run in islice((run for run in runs if run.watched_at and run.host == host), MAX_WATCHED_RUNS):
            watched = self._watched[run.id] = before.get(run.id) or _Watched(0.0, now)
            if watched.asked_at != run.watched_at:
                watched.asked_at, watched.until = run.watched_at, now + WATCH_S
            if watched.next_at <= now < watched.until and (log := ports.workers.log_so_far(run.id)):
                if log != watched.sent:
                    grown[minor(run.id)] = log
                watched.sent, watched.next_at = log, now + max(ports.pace().poll_s / 2, _LEAST_GAP_S)
        if grown:  # One push takes them all.
            last = grown.popitem()
            for name, log in grown.items():
                ports.store.offer_log(host, name, log)
            ports.store.write_log(host, *last)
