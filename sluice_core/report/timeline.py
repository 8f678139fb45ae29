"""Why was it slow? A submission's runs, and the waits between them, each with its cause."""

from collections.abc import Iterator, Sequence
from itertools import pairwise

from sluice_core.model.history import Event, WaitCause
from sluice_core.model.records import Records, Submission
from sluice_core.model.reports import Report
from sluice_core.queue import history
from sluice_core.report.history import recorded_since

MAX_TIMELINE_ENTRIES = 500

_OWN_CAUSES: dict[WaitCause, str] = {
    "approval": "an approval",
    "gate": "its pull request's gates",
    "admit": "the admit command",
    "after": "those that it lands after",
    "conflict": "one ahead that it conflicts with",
}
_SHORTEST_S = 0.001


def timeline(records: Records, submission: Submission, now: float) -> list[Report]:
    start = submission.submitted_at
    end = max(now if submission.waiting else submission.finished_at, start)
    events = list(recorded_since(records, start))[::-1]
    going = [history.of_run(records, run, "running", now) for run in records.runs.values() if run.purpose == "decide"]
    runs = [
        event
        for event in (*events, *going)
        if event.at <= end and any(first <= submission.number <= last for first, last in event.numbers)
    ]
    holds = [event for event in events if event.event in ("held", "lifted", "paused", "resumed")]
    entries = [*(_run(run, runs) for run in runs), *_waits(records, submission, runs, holds, (start, end))]
    return sorted(entries, key=lambda entry: entry["at"])[-MAX_TIMELINE_ENTRIES:]


def _run(event: Event, runs: Sequence[Event]) -> Report:
    repeats = (run for run in runs if (run.check, run.numbers) == (event.check, event.numbers))
    return {
        "at": event.at,
        "duration_s": round(max(event.until - event.at, 0.0), 3),
        "kind": "run",
        "run": event.run,
        "check": event.check,
        "host": event.host,
        "verdict": event.kind,
        "flaky": event.kind == "failed" and any(run.flaked for run in repeats),
        "files": event.files or None,
        "members": sum(last - first + 1 for first, last in event.numbers),
    }


def _waits(
    records: Records, submission: Submission, runs: Sequence[Event], holds: Sequence[Event], span: tuple[float, float]
) -> Iterator[Report]:
    moments = {*span, *(wait.at for wait in submission.waits), *(event.at for event in (*runs, *holds))}
    moments.update(run.until for run in runs)
    stretches: list[tuple[float, float, str]] = []
    for start, stop in pairwise(sorted(at for at in moments if span[0] <= at <= span[1])):
        if not any(run.at <= start < run.until for run in runs):
            cause = _held(records, holds, start) or _cause(submission, runs, start)
            if stretches and stretches[-1][1:] == (start, cause):
                start = stretches.pop()[0]
            stretches.append((start, stop, cause))
    for start, stop, cause in stretches:
        if stop - start >= _SHORTEST_S:
            yield {"at": start, "duration_s": round(stop - start, 3), "kind": "wait", "cause": cause}


def _held(records: Records, holds: Sequence[Event], at: float) -> str:
    """A hold may have begun before the submission came. Then its lifting shows it, or it still stands."""
    for began, ended, stands in (("paused", "resumed", records.pause), ("held", "lifted", records.hold)):
        events = [event for event in holds if event.event in (began, ended)]
        earlier = [event for event in events if event.at <= at]
        latest = earlier[-1] if earlier else events[0] if events else None
        if (latest.event == (began if earlier else ended)) if latest else stands:
            kind = latest.kind if latest else records.hold.kind if records.hold else ""
            return "the branch was paused" if began == "paused" else f"the branch was held ({kind})"
    return ""


def _cause(submission: Submission, runs: Sequence[Event], at: float) -> str:
    waits = [wait for wait in submission.waits if wait.at <= at]
    ended = [run for run in runs if run.until <= at and run.kind != "cancelled"]
    if not waits and not ended:
        return "waiting for a peer to take it up"
    if waits and waits[-1].cause:
        return f"waiting for {_OWN_CAUSES[waits[-1].cause]}"
    last = max(ended, key=lambda run: run.until).kind if ended else ""
    if last == "failed":
        return "waiting to learn whose fault a failure was"
    is_tested = last == "passed" and not any(run.at > at for run in runs)
    return "waiting for its turn to land" if is_tested and submission.state != "failed" else "waiting for a free slot"
