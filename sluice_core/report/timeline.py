"""Why was it slow? A submission's runs, and the waits between them, each with its cause."""

from collections.abc import Iterator, Sequence
from itertools import pairwise

from msgspec.structs import replace

from sluice_core.base.text import one_line
from sluice_core.model.blockers import After, Blocker, Held, NoSlot, Tried, Untouched, awaits_someone
from sluice_core.model.history import Event
from sluice_core.model.records import Records
from sluice_core.model.reports import Report
from sluice_core.model.submissions import Submission, Wait
from sluice_core.plan.bars import Bars
from sluice_core.queue import history, order
from sluice_core.report.history import recorded_since
from sluice_core.report.reasons import reason

MAX_TIMELINE_ENTRIES = 500

MAX_WAITS_NOTED = 16

_NOTED_CHARS = 300
_SHORTEST_S = 0.001


def note_waits(records: Records, bars: Bars, now: float) -> Records:
    """Note what now keeps each submission from being tested, where that has changed. Events tell the rest."""
    changed = {}
    for id, found in bars.of_each.items():
        submission = records.submissions[id]
        after = order.waits_for(records, submission)
        lasting: list[Blocker] = [*filter(awaits_someone, found), *found, *([After(tuple(after))] if after else [])]
        words = one_line(reason(records, lasting[0]), _NOTED_CHARS) if lasting else ""
        if not submission.waits or submission.waits[-1].reason != words:
            wait = Wait(round(now, 3), words, any(map(awaits_someone, found)))
            changed[id] = replace(submission, waits=(*submission.waits[: MAX_WAITS_NOTED - 1], wait))
    return replace(records, submissions=records.submissions | changed) if changed else records


def timeline(records: Records, submission: Submission, present_reason: str, now: float) -> list[Report]:
    """If it is in a wait now, that has the `present_reason`, which `status` gives."""
    start = submission.request.at
    end = max(now if submission.waiting else submission.outcome.at, start)
    events = list(recorded_since(records, start))[::-1]
    going = [history.of_run(records, run, "running", now) for run in records.runs.values()]
    runs = [
        event
        for event in (*events, *going)
        if event.at <= end and any(first <= submission.number <= last for first, last in event.numbers)
    ]
    holds = [event for event in events if event.event in ("held", "lifted", "paused", "resumed")]
    waits = list(_waits(records, submission, runs, holds, (start, end)))
    if submission.waiting and waits and not any(run.kind == "running" for run in runs):
        waits[-1]["cause"] = present_reason
    entries = [*(_run(run, runs) for run in runs), *waits]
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
            cause = _cause(records, submission, runs, holds, start)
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
        if earlier:
            is_held, kind = earlier[-1].event == began, earlier[-1].kind
        elif events:
            is_held, kind = events[0].event == ended, events[0].kind
        else:
            is_held, kind = stands is not None, records.hold.kind if records.hold else ""
        if is_held:
            return reason(records, Held("paused" if began == "paused" else kind))
    return ""


def _cause(records: Records, submission: Submission, runs: Sequence[Event], holds: Sequence[Event], at: float) -> str:
    waits = [wait for wait in submission.waits if wait.at <= at]
    if not (waits and waits[-1].awaits_someone) and (held := _held(records, holds, at)):
        return held
    if waits and waits[-1].reason:
        return waits[-1].reason
    ended = [run for run in runs if run.until <= at and run.kind != "cancelled"]
    last = max(ended, key=lambda run: run.until).kind if ended else ""
    if last == "failed":
        return reason(records, Tried("red"))
    if last == "passed" and submission.state != "failed" and not any(run.at > at for run in runs):
        return reason(records, Tried("green"))
    return reason(records, NoSlot() if waits or ended else Untouched())
