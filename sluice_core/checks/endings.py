"""From how a run ended to what the records are told of it."""

from collections.abc import Callable
from heapq import nlargest

from msgspec.structs import replace

from sluice_core.base import shares
from sluice_core.base.limits import DEFAULT_MEMORY_BYTES, MAX_FAILED_TESTS, MAX_LOG_TAIL_CHARS, MAX_PROCESSES, MIB
from sluice_core.base.text import tail
from sluice_core.checks import lists, trust
from sluice_core.model.cards import Finished
from sluice_core.model.lists import ListRef
from sluice_core.model.runs import Attempt, Ran, RepairResult, Verdict
from sluice_core.model.step_io import Ended, Job
from sluice_core.model.suites import Measured
from sluice_core.policy.model import Check

CANNOT_JUDGE = 75
MAX_TIMED_PER_RUN = 64


def verdict_of(check: Check, code: int, exceeded: str) -> tuple[Verdict, str]:
    """With the reason. `exceeded` is the limit that it was ended for, if any: "memory" or "processes"."""
    if exceeded == "memory":
        return "failed", f"ran out of memory (limit {(check.memory_bytes or DEFAULT_MEMORY_BYTES) // MIB} MiB)"
    if exceeded:
        return "failed", f"started more than {MAX_PROCESSES} processes"
    if code == 0:
        return "passed", ""
    if code == CANNOT_JUDGE:
        return "unjudged", f"exited with code {CANNOT_JUDGE}, which means that it could not judge"
    return "failed", f"exited with code {code}"


def finished(job: Job, ended: Ended, host: str, sign: Callable[[bytes], str] = lambda _: "") -> Finished:
    ended = judged(job, ended)
    has_failed = ended.verdict == "failed"
    failed = shares.find(ended.tested.failed_files, job.suite) & shares.bits(job.share) if has_failed else 0
    attempt = Attempt(
        run=job.run,
        host=host,
        verdict=ended.verdict,
        claimed_in=job.claimed_in,
        reason=ended.reason,
        log_tail="" if ended.verdict == "passed" else tail(ended.log.decode(errors="replace"), MAX_LOG_TAIL_CHARS),
        signature=sign(trust.statement(job.key, ended.verdict, host, job.run, job.share)),
        on_ci=bool(job.check.statuses),
        url=ended.url,
        share=job.share,
        failed=shares.write(failed, len(job.suite)) if failed else "",
        tests=ended.tested.failed[:MAX_FAILED_TESTS] if has_failed else (),
        passed=tuple(sorted(ended.tested.passed)) if ended.verdict == "passed" else (),
        ran=ended.ran,
        tree=job.tree if job.check.paths else "",
        listed=_signed_list(job, ended, sign),
        repaired=_signed_repair(job, ended, sign),
    )
    return Finished(
        check=job.check.name,
        key=job.key,
        attempt=attempt,
        duration_s=ended.duration_s,
        new_url=ended.new_url,
        measured=_measured(job, ended) if job.files and ended.verdict == "passed" else None,
    )


def judged(job: Job, ended: Ended) -> Ended:
    """The exit code gives the verdict. A report can only take a pass away: if no test ran, or it cannot be guarded."""
    if ended.verdict != "passed" or not job.check.report:
        return ended
    ran: Ran = "no report" if ended.tested.ran is None else "tests" if ended.tested.ran else "no test"
    if job.needs_tests and ran == "no test":
        return replace(ended, verdict="failed", reason="it exited with code 0, but no test ran", ran=ran)
    if job.check.guard_tests and ended.tested.listed is None:
        why = "its reports are past a limit, so its tests cannot be guarded; have them hold less output"
        return replace(ended, verdict="unjudged", reason=why, ran=ran)
    return replace(ended, ran=ran)


def _signed_list(job: Job, ended: Ended, sign: Callable[[bytes], str]) -> ListRef | None:
    """Of the runs that fail, only a tip's has a list that is of use, and that of a repaired head as it was sent."""
    is_of_use = ended.verdict == "failed" and (job.is_as_sent or not job.submissions)
    if not job.check.report or ended.tested.listed is None or not (ended.verdict == "passed" or is_of_use):
        return None
    ref = lists.ref_of(ended.tested.listed)
    return replace(ref, signature=sign(trust.statement_of_list(job.key, job.run, ref.digest)))


def _signed_repair(job: Job, ended: Ended, sign: Callable[[bytes], str]) -> RepairResult | None:
    if not job.repair or not ended.repaired or ended.verdict != "passed":
        return None
    said = trust.statement_of_repair(
        job.branch, job.submissions[0], job.repair.head, job.repair.repair.name, ended.repaired
    )
    return replace(ended.repaired, signature=sign(said))


def _measured(job: Job, ended: Ended) -> Measured:
    """What the report does not account for is paid by every shard. Tests that ran side by side count for less."""
    seconds = {file: ended.tested.seconds[file] for file in job.files if file in ended.tested.seconds}
    reported_s, running_s = sum(seconds.values()), max(ended.duration_s - ended.setup_s, 0.0)
    scale = min(running_s / reported_s, 1.0) if reported_s else 0.0
    slowest = nlargest(MAX_TIMED_PER_RUN, filter(str.isprintable, seconds), key=seconds.__getitem__)
    is_accounted_for = reported_s and 2 * len(seconds) >= len(job.files)
    return Measured(
        setup_s=round(ended.duration_s - scale * reported_s if is_accounted_for else ended.setup_s, 3),
        files=len(job.files),
        slowest={file: round(scale * seconds[file], 3) for file in slowest if scale},
        watched=job.watched,
    )
