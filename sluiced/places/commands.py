"""One check's commands on a stage that is open: `setup`, and then `run` with its files."""

import signal
import threading
import time
from collections.abc import Callable

from sluice_core.checks import arguments, go_cases, junit
from sluice_core.checks.endings import verdict_of
from sluice_core.model.runs import Verdict
from sluice_core.model.step_io import Job, Tested
from sluice_core.policy.model import Check
from sluiced.git.cli import Git
from sluiced.places.checkout.merging import BRIEF
from sluiced.places.protocol import Source
from sluiced.places.reports import Reports
from sluiced.places.sandbox import Deadline, Exited, Overdue, Sink, Stage

MAX_REPORT_READING_S = 60

_WITH_THE_BRIEF = f'export SLUICE_BRIEF="$PWD/.git/{BRIEF}"; '  # Each place has the checkout at a path of its own.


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
        self._reports: Reports | None = None
        self.run_began: float | None = None

    def perform(self, stage: Stage, deadline: Deadline) -> tuple[Verdict, str]:
        check = self._job.check
        with_secrets = self._env | {name: self._source.secrets[name] for name in check.secrets}
        brief = _WITH_THE_BRIEF if self._job.repair else ""
        try:
            if check.setup:
                verdict, reason = _verdict(check, stage.setup(brief + check.setup, with_secrets, self._sink, deadline))
                if verdict != "passed":
                    return verdict, f"setup {reason}"
            if self._job.repair:
                self.run_began = time.monotonic()
                return _verdict(check, stage.run(brief + check.run, with_secrets, self._sink, deadline))
            return self._run(stage, deadline)
        except Overdue:
            return "failed", f"timed out after {check.timeout_s:g}s"

    def tested(self, mask: Callable[[str], str], cancel: threading.Event) -> Tested:
        """What the reports say, as far as they can be read in `MAX_REPORT_READING_S` and before `cancel` is set."""
        job, reports = self._job, self._reports
        if not reports or not reports.collected:
            return Tested(listed=None if reports and reports.is_cut else b"")
        git = Git(self._source.git_dir, isolated=True)
        files = git.run("ls-tree", "-rz", "--name-only", job.commit).text.split("\0")[:-1]
        has_go = any(file.endswith("go.mod") for file in files)
        go_declarations = _go_declarations(git, job.commit) if has_go else []
        end = time.monotonic() + MAX_REPORT_READING_S
        return junit.read(
            reports.collected,
            files,
            mask,
            given=job.files,
            go_declarations=go_declarations,
            sought=job.sought,
            are_all=reports.are_all,
            is_cut=reports.is_cut,
            may_go_on=lambda: not cancel.is_set() and time.monotonic() < end,
        )

    def _run(self, stage: Stage, deadline: Deadline) -> tuple[Verdict, str]:
        """A list of files that is too long takes several commands. The first that does not pass decides."""
        check, self.run_began = self._job.check, time.monotonic()
        reports = self._reports = stage.reports
        for script in arguments.scripts(check.run, self._job.files):
            reports.expect()
            verdict, reason = _verdict(check, stage.run(script, self._env, self._sink, deadline))
            reports.collect()
            if verdict != "passed":
                return verdict, reason
        return "passed", ""


def _go_declarations(git: Git, commit: str) -> list[tuple[str, str]]:
    found = git.run("grep", "-zIE", go_cases.DECLARATION, commit, "--", *go_cases.SOURCES).text
    lines = (line.removeprefix(f"{commit}:").partition("\0") for line in found.split("\n"))
    return [(file, text) for file, _, text in lines]


def _verdict(check: Check, exited: Exited) -> tuple[Verdict, str]:
    """A shell exits with 128 plus the number of the signal that killed its command, so that is named."""
    verdict, reason = verdict_of(check, exited.code, exited.exceeded)
    killers = (f" ({known.name})" for known in signal.Signals if known == exited.code - 128 and not exited.exceeded)
    return verdict, reason + next(killers, "")
