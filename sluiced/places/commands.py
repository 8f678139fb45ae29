"""One check's commands on a stage that is open: `setup`, and then `run` with its files."""

import signal
import time
from collections.abc import Callable, Sequence

from sluice_core.checks import arguments, junit
from sluice_core.checks.exits import verdict_of
from sluice_core.model.records import Verdict
from sluice_core.model.step_io import Job, Tested
from sluice_core.policy.model import Check
from sluiced.git.cli import Git
from sluiced.places.protocol import Source
from sluiced.places.reports import Reports
from sluiced.places.sandbox import Deadline, Exited, Overdue, Sink, Stage


class Commands:
    def __init__(self, job: Job, source: Source, host: str, sink: Sink) -> None:
        self._job, self._source, self._sink = job, source, sink
        self._env = {
            "CI": "true",
            **dict(job.check.env),
            "SLUICE_BRANCH": job.branch,
            "SLUICE_BASE": job.base,
            "SLUICE_HOST": host,
            "SLUICE_SUBMISSIONS": " ".join(job.submissions),
        }
        self._reports: list[bytes] = []
        self.run_began: float | None = None

    def perform(self, stage: Stage, deadline: Deadline) -> tuple[Verdict, str]:
        check = self._job.check
        try:
            if check.setup:
                secrets = {name: self._source.secrets[name] for name in check.secrets}
                verdict, reason = _verdict(check, stage.setup(check.setup, self._env | secrets, self._sink, deadline))
                if verdict != "passed":
                    return verdict, f"setup {reason}"
            return self._run(stage, deadline)
        except Overdue:
            return "failed", f"timed out after {check.timeout_s:g}s"

    def tested(self, mask: Callable[[str], str], *, has_failed: bool) -> Tested:
        job = self._job
        if not self._reports or not (job.files or has_failed):
            return Tested()
        return junit.read(self._reports, job.files or self._every_file(), mask)

    def _run(self, stage: Stage, deadline: Deadline) -> tuple[Verdict, str]:
        """A list of files that is too long takes several commands. The first that does not pass decides."""
        check, self.run_began = self._job.check, time.monotonic()
        reports = Reports(stage.tree, check.report)
        self._reports = reports.collected
        for script in arguments.scripts(check.run, self._job.files):
            reports.expect()
            verdict, reason = _verdict(check, stage.run(script, self._env, self._sink, deadline))
            reports.collect()
            if verdict != "passed":
                return verdict, reason
        return "passed", ""

    def _every_file(self) -> Sequence[str]:
        git = Git(self._source.git_dir, isolated=True)
        return git.run("ls-tree", "-rz", "--name-only", self._job.commit).text.split("\0")[:-1]


def _verdict(check: Check, exited: Exited) -> tuple[Verdict, str]:
    """A shell exits with 128 plus the number of the signal that killed its command, so that is named."""
    verdict, reason = verdict_of(check, exited.code, exited.exceeded)
    killers = (f" ({known.name})" for known in signal.Signals if known == exited.code - 128 and not exited.exceeded)
    return verdict, reason + next(killers, "")
