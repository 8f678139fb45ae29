"""Following a submission's runs, on any host. Their hosts publish the logs only while somebody goes on asking."""

import codecs
import math
import time
from collections import defaultdict
from collections.abc import Callable, Iterator
from functools import cache

from sluice_core.base.limits import WATCH_S
from sluice_core.commands import Watch
from sluice_core.model.reports import Report, RunReport
from sluiced.client.session import Session
from sluiced.ctl.follow import follow
from sluiced.places.output import unseen
from sluiced.system.errors import Denied, Unreachable

_LOOK_EVERY_S = 1.0


class LiveLogs:
    def __init__(self, session: Session, id: str, warn: Callable[[str], None]) -> None:
        self._session, self._warn_once = session, cache(warn)
        self.report = session.submission(id)
        self._going: dict[str, RunReport] = {}
        self._asked_at: defaultdict[str, float] = defaultdict(lambda: -math.inf)
        self._seen: defaultdict[str, int] = defaultdict(int)
        self._decoders = defaultdict[str, codecs.IncrementalDecoder](
            lambda: codecs.getincrementaldecoder("utf-8")(errors="replace")
        )

    @property
    def has_shown(self) -> bool:
        return any(self._seen.values())

    def follow(self, timeout_s: float = math.inf) -> Iterator[Report]:
        """Each new piece of each log, until the outcome or the timeout."""
        for pieces in follow(self._session.client.wait, self._look, timeout_s, reached=True, longest_s=_LOOK_EVERY_S):
            if not isinstance(pieces, Unreachable):
                yield from pieces
                if not self.report["waiting"]:
                    return

    def _look(self) -> list[Report]:
        """A run that has just ended is read once more."""
        session, now = self._session, time.monotonic()
        self.report = session.submission(self.report["id"])
        going = {run["id"]: run for run in self.report["runs"] if not run["ci_branch"]}
        if any(now - self._asked_at[id] > WATCH_S / 2 for id in going):
            self._ask_for(tuple(going))
            self._asked_at.update(dict.fromkeys(going, now))
        logs = [(run, session.client.read_log(run["host"], id)) for id, run in (self._going | going).items()]
        self._going = going
        return [piece for run, log in logs if log and (piece := self._piece(run, log))["log"]]

    def _ask_for(self, runs: tuple[str, ...]) -> None:
        try:
            self._session.client.do(self.report["branch"], Watch(runs=runs, at=time.time()))
        except Denied as error:
            if error.code != "older_peers":
                raise
            self._warn_once(f"a run's output comes only when it has ended: {error.message}; {error.hint}")

    def _piece(self, run: RunReport, log: bytes) -> Report:
        id = run["id"]
        new, self._seen[id] = unseen(log, self._seen[id])
        return {"check": run["check"], "host": run["host"], "run": id, "log": self._decoders[id].decode(new)}
