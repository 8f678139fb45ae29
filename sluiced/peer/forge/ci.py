"""One branch's runs on the forge's CI: pushing their commits, watching their statuses, and clearing up."""

from collections.abc import Iterable, Mapping
from contextlib import suppress

from sluice_core.checks.ci_verdict import CiVerdict
from sluice_core.model.step_io import CiJob, CiWork, Ended
from sluiced.forges.protocol import ForgeError, Outage
from sluiced.forges.watching import Watch, ended
from sluiced.git.protocol import Refused, Won
from sluiced.peer.forge.connection import Connection
from sluiced.peer.ports import Ports

_EARLY = 0.7  # A round comes up to a quarter of a poll early.
_REFUSED_FOR_LEASES = 10


class CiDriver:
    def __init__(self, branch: str, ports: Ports) -> None:
        self._ports, self._log = ports, ports.log.bind(branch=branch)
        self._watches: dict[str, Watch] = {}  # By the run's branch.
        self._refused_until = float("-inf")

    @property
    def watching(self) -> frozenset[str]:
        return frozenset(self._watches)

    def act(self, work: CiWork, there: Mapping[str, str], connection: Connection | None) -> bool:
        """`there` are the trial branches that the remote has. True if the next round should come at once."""
        now, wanted = self._ports.clock.monotonic(), {one.branch for one in work.jobs}
        has_deleted = self._clear_up(work.spent, connection)
        left = there.keys() - work.spent.keys() if has_deleted else there.keys()
        self._watches = {name: watch for name, watch in self._watches.items() if name in wanted or name in left}
        for one in (one for one in work.jobs if one.branch not in self._watches):
            self._watches[one.branch] = Watch(one.job.check, now)
            ids = " ".join(one.job.submissions) or "the tip"
            self._log.info("run adopted" if one.is_pushed else "run started", ci_branch=one.branch, ids=ids)
        has_ended = self._push([one for one in work.jobs if not one.is_pushed])
        if connection and not connection.wait_s:
            with connection.asking():
                for one in (one for one in work.jobs if one.is_pushed):
                    has_ended |= self._look(one, connection)
        return has_ended or has_deleted

    def _push(self, jobs: Iterable[CiJob]) -> bool:
        """Each by itself: a forge may start nothing for a push of many branches. True if one has ended there."""
        has_ended = False
        for one in jobs:
            written = self._ports.remote.swap(f"refs/heads/{one.branch}", None, one.job.commit)
            is_late = self._watches[one.branch].age_s(self._ports.clock.monotonic()) > one.job.check.start_timeout_s
            if isinstance(written, Refused) or (is_late and not isinstance(written, Won)):
                why = f"the remote does not take {one.branch}: {getattr(written, 'words', 'it is in use')}"
                self._report(one, ended(None, CiVerdict("unjudged", why), self._duration_s(one)))
                has_ended = True
        return has_ended

    def _look(self, one: CiJob, connection: Connection) -> bool:
        watch, now = self._watches[one.branch], self._ports.clock.monotonic()
        if now - watch.asked_at < _EARLY * self._ports.pace().poll_s:
            return False
        watch.asked_at = now
        try:
            found = watch.judge(connection.forge.ci_report(one.job.commit), now)
        except Outage:
            raise
        except ForgeError as error:
            found = watch.judge_unread(error.words, now)
        if found:
            self._report(one, ended(connection.forge, found, self._duration_s(one)))
        return found is not None

    def _report(self, one: CiJob, how: Ended) -> None:
        self._log.info(f"run {how.verdict}", check=one.job.check.name, run=one.job.run, why=how.reason or None)
        self._ports.workers.report(one.job, how)

    def _duration_s(self, one: CiJob) -> float:
        return max(self._ports.clock.time() - one.started_at, 0.0)

    def _clear_up(self, spent: Mapping[str, str], connection: Connection | None) -> bool:
        """Deleting a branch does not stop what runs on it, so that is cancelled first."""
        clock = self._ports.clock
        if not spent or clock.monotonic() < self._refused_until:
            return False
        for name, commit in spent.items() if connection and not connection.wait_s else ():
            if connection and not (name in self._watches and self._watches[name].is_over):
                with suppress(ForgeError):
                    connection.forge.cancel_ci(commit)
        written = self._ports.remote.delete({f"refs/heads/{name}": commit for name, commit in spent.items()})
        if isinstance(written, Refused):
            self._log.warning("the remote refused to delete the branches of runs", why=written.words)
            self._refused_until = clock.monotonic() + _REFUSED_FOR_LEASES * self._ports.pace().lease_s
        return isinstance(written, Won)
