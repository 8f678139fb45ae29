"""One branch's runs on the forge's CI: pushing their commits, watching their statuses, and clearing up."""

from collections.abc import Mapping, Sequence, Set

from sluice_core.checks.ci_verdict import CiVerdict
from sluice_core.model.step_io import CiJob, CiWork, Ended
from sluiced.forges.protocol import ForgeError, Outage
from sluiced.git.protocol import Lost, Refused, Won
from sluiced.peer.forge.connection import EARLY, Connection
from sluiced.peer.forge.watching import Watch, ended
from sluiced.peer.ports import Ports
from sluiced.peer.refs import REFUSED_FOR_LEASES


class CiRuns:
    def __init__(self, branch: str, ports: Ports) -> None:
        self._ports, self._log = ports, ports.log.bind(branch=branch)
        self._watches: dict[str, Watch] = {}  # By the run's branch.
        self._to_cancel: set[str] = set()  # Commits whose run nobody needs, until the forge has been told.
        self._reported = 0  # How many runs have ended.
        self._refused_until = self._active_at = float("-inf")

    @property
    def watching(self) -> frozenset[str]:
        return frozenset(self._watches)

    def act(self, work: CiWork, on_remote: Mapping[str, str], connection: Connection | None) -> bool:
        """Clear up spent trial branches, and push or watch the others. True if the next round should come at once."""
        reported_before = self._reported
        if connection:
            self._cancel(work.spent, connection)
        has_deleted = self._delete(work.spent)
        self._keep_watches(work.jobs, on_remote.keys() - work.spent.keys() if has_deleted else on_remote.keys())
        for one in work.jobs:
            if not one.is_pushed:
                self._push(one)
        if connection and not connection.wait_s:
            with connection.asking():
                for one in work.jobs:
                    if one.is_pushed:
                        self._look(one, connection)
        return has_deleted or self._reported > reported_before

    def _keep_watches(self, jobs: Sequence[CiJob], on_remote: Set[str]) -> None:
        """Watch each job, and keep any other watch until its branch has gone."""
        kept = on_remote | {one.branch for one in jobs}
        self._watches = {name: watch for name, watch in self._watches.items() if name in kept}
        for one in jobs:
            if one.branch in self._watches:
                continue
            self._watches[one.branch] = Watch(one.job.check, one.job.commit, self._ports.clock.monotonic())
            ids = " ".join(one.job.submissions) or "the tip"
            self._log.info("run adopted" if one.is_pushed else "run started", ci_branch=one.branch, ids=ids)

    def _push(self, one: CiJob) -> None:
        """Push one branch, since a forge may start nothing for a push of many."""
        written = self._ports.remote.swap(f"refs/heads/{one.branch}", None, one.job.commit)
        is_late = self._watches[one.branch].age_s(self._ports.clock.monotonic()) > one.job.check.start_timeout_s
        if not isinstance(written, Won) and (is_late or isinstance(written, Refused)):
            words = "it is in use" if isinstance(written, Lost) else written.words
            verdict = CiVerdict("unjudged", f"the remote does not take {one.branch}: {words}")
            self._report(one, ended(None, verdict, self._duration_s(one)))

    def _look(self, one: CiJob, connection: Connection) -> None:
        """Read a run's statuses, once in each poll."""
        watch, now = self._watches[one.branch], self._ports.clock.monotonic()
        if now - watch.asked_at < EARLY * self._ports.pace().poll_s:
            return
        if watch.commit != one.job.commit:
            self._report(one, ended(None, CiVerdict("unjudged", f"somebody has pushed to {one.branch}"), 0.0))
            return
        watch.asked_at = now
        try:
            found = watch.judge(connection.forge.ci.report(watch.commit), now, self._active_at)
            self._active_at = max(self._active_at, watch.active_at)
        except Outage:
            raise
        except ForgeError as error:
            found = watch.judge_unread(error.words, now)
        if found:
            self._report(one, ended(connection.forge, found, self._duration_s(one)))

    def _report(self, one: CiJob, how: Ended) -> None:
        self._log.info(f"run {how.verdict}", check=one.job.check.name, run=one.job.run, why=how.reason or None)
        self._ports.workers.report(one.job, how)
        self._reported += 1

    def _duration_s(self, one: CiJob) -> float:
        return max(self._ports.clock.time() - one.started_at, 0.0)

    def _cancel(self, spent: Mapping[str, str], connection: Connection) -> None:
        """Stop what runs on spent branches, which deleting them does not. After an outage, this is tried again."""
        over = {name for name, watch in self._watches.items() if watch.is_over}
        self._to_cancel.update(commit for name, commit in spent.items() if name not in over)
        if connection.wait_s:
            return
        with connection.asking():
            for commit in sorted(self._to_cancel):
                try:
                    connection.forge.ci.cancel(commit)
                except Outage:
                    raise
                except ForgeError as error:
                    self._log.warning("a run on the CI could not be cancelled", why=error.words)
                self._to_cancel.remove(commit)

    def _delete(self, spent: Mapping[str, str]) -> bool:
        clock = self._ports.clock
        if not spent or clock.monotonic() < self._refused_until:
            return False
        written = self._ports.remote.delete({f"refs/heads/{name}": commit for name, commit in spent.items()})
        if isinstance(written, Refused):
            self._log.warning("the remote refused to delete the branches of runs", why=written.words)
            self._refused_until = clock.monotonic() + REFUSED_FOR_LEASES * self._ports.pace().lease_s
        return isinstance(written, Won)
