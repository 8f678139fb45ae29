"""Following the statuses of one commit over time, until the core can judge them."""

import math
import re
from contextlib import suppress

from sluice_core.base.limits import MAX_REASON_CHARS
from sluice_core.base.text import one_line
from sluice_core.checks import ci_verdict
from sluice_core.checks.ci_verdict import Ages, CiVerdict
from sluice_core.model.forge import CiReport, Status
from sluice_core.model.step_io import Ended
from sluice_core.policy.model import Check
from sluiced.forges.protocol import Forge, ForgeError
from sluiced.system.limits import MAX_LOG_BYTES

_PLAIN_URL = re.compile(r"https?://[!#-;=?-\[\]-_a-~]{1,500}")  # It is shown as a link.
_STAMP = re.compile(rb"^(?:\xef\xbb\xbf)?\d{4}-\d\d-\d\dT[\d:.]+Z ", re.MULTILINE)


class Watch:
    def __init__(self, check: Check, commit: str, now: float) -> None:
        self.commit = commit
        self.asked_at = self.active_at = -math.inf
        self.is_over = False  # Nothing on the commit is left to cancel.
        self._check = check
        self._began_at = self._changed_at = self._read_at = now
        self._last: set[Status] = set()
        self._running_since: dict[tuple[str, str], float] = {}

    def age_s(self, now: float) -> float:
        return now - self._began_at

    def judge(self, report: CiReport, now: float, others_active_at: float) -> CiVerdict | None:
        """The verdict, once there is one. `others_active_at` is when the CI last showed life on any run."""
        if (counted := set(ci_verdict.counted(self._check, report))) != self._last:
            self._last, self._changed_at = counted, now
        if counted and (self._changed_at == now or any(status.state == "pending" for status in counted)):
            self.active_at = now
        since = {job: self._running_since.get(job, now) for job in ci_verdict.under_way(self._check, report)}
        self._running_since, self._read_at, self.is_over = since, now, bool(report.done)
        running_s = now - min(since.values(), default=now)
        quiet_s, idle_s = now - self._changed_at, now - others_active_at
        ages = Ages(watched_s=self.age_s(now), running_s=running_s, quiet_s=quiet_s, idle_s=idle_s)
        return ci_verdict.judge(self._check, report, ages)

    def judge_unread(self, words: str, now: float) -> CiVerdict | None:
        is_late = now - self._read_at > self._check.start_timeout_s
        return CiVerdict("unjudged", f"its statuses cannot be read: {words}") if is_late else None


def ended(forge: Forge | None, found: CiVerdict, duration_s: float) -> Ended:
    """How the run ended, with the end of the failed job's log where the forge gives it."""
    status, log = found.status, b""
    if forge and status and status.job and found.verdict == "failed":
        with suppress(ForgeError):
            log = _STAMP.sub(b"", forge.ci.log(status)[-MAX_LOG_BYTES:])
    url = status.url if status and _PLAIN_URL.fullmatch(status.url) else ""
    return Ended(found.verdict, one_line(found.reason, MAX_REASON_CHARS), log, duration_s, url=url)
