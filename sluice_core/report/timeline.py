"""Why was it slow? A submission's runs, and the waits between them, each with its cause.

Whoever writes a version of the records notes what `status` then says. Where nobody has, only the holds are known.
"""

from collections.abc import Iterator, Mapping, Sequence
from itertools import pairwise

from msgspec.structs import replace

from sluice_core.base.text import one_line
from sluice_core.model.blockers import Held, Running, Untouched
from sluice_core.model.cards import Card
from sluice_core.model.history import Event
from sluice_core.model.records import Records
from sluice_core.model.reports import Report
from sluice_core.model.submissions import Submission, Wait
from sluice_core.policy.model import Policy
from sluice_core.queue import history, lookup
from sluice_core.report.history import recorded_since
from sluice_core.report.reasons import reason
from sluice_core.report.status import Reporter

MAX_TIMELINE_ENTRIES = 500
MAX_WAITS_NOTED = 24

_NOTED_CHARS = 300
_SHORTEST_S = 0.001
_FORGOTTEN = "it waited for more reasons than are kept"
_BETWEEN_RUNS = "its result was being recorded"
_UNNOTED = "waiting to be tested, or to land"


def note_waits(records: Records, cards: Mapping[str, Card], policy: Policy | None, now: float) -> Records:
    """Note why each submission waits, where that has changed. While it has a run, the events tell."""
    blockers, changed = Reporter.of_records(records, cards, now, policy).blockers, {}
    for submission in lookup.waiting(records):
        first, waits = blockers.of(submission)[0], submission.waits
        words = "" if isinstance(first, Running) else one_line(reason(records, first), _NOTED_CHARS)
        if not waits or words != waits[-1].reason:
            changed[submission.id] = replace(submission, waits=_bounded((*waits, Wait(round(now, 3), words))))
    return replace(records, submissions=records.submissions | changed) if changed else records


def timeline(records: Records, submission: Submission, present_reason: str, now: float) -> list[Report]:
    """If it is in a wait now, that has the `present_reason`, which may have come with no version written."""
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
    if submission.waiting and waits and waits[-1]["at"] >= max((run.until for run in runs), default=start):
        waits[-1]["cause"] = present_reason
    entries = [*(_run(run, runs) for run in runs), *waits]
    return sorted(entries, key=lambda entry: entry["at"])[-MAX_TIMELINE_ENTRIES:]


def _bounded(waits: tuple[Wait, ...]) -> tuple[Wait, ...]:
    """The oldest become one."""
    return waits if len(waits) <= MAX_WAITS_NOTED else (Wait(waits[0].at, _FORGOTTEN), *waits[1 - MAX_WAITS_NOTED :])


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
        "own_base": event.commit or None,
    }


def _waits(
    records: Records, submission: Submission, runs: Sequence[Event], holds: Sequence[Event], span: tuple[float, float]
) -> Iterator[Report]:
    moments = {*span, *(one.at for one in (*runs, *holds)), *(run.until for run in runs)}
    moments.update(wait.at for wait in submission.waits)
    stretches: list[tuple[float, float, str]] = []
    for start, stop in pairwise(sorted(at for at in moments if span[0] <= at <= span[1])):
        if not any(run.at <= start < run.until for run in runs):
            cause = _cause(records, submission, holds, start)
            if stretches and stretches[-1][1:] == (start, cause):
                start = stretches.pop()[0]
            stretches.append((start, stop, cause))
    for start, stop, cause in stretches:
        if stop - start >= _SHORTEST_S:
            yield {"at": start, "duration_s": round(stop - start, 3), "kind": "wait", "cause": cause}


def _cause(records: Records, submission: Submission, holds: Sequence[Event], at: float) -> str:
    wait = next((wait for wait in reversed(submission.waits) if wait.at <= at), None)
    if wait and wait.reason is not None:
        return wait.reason or _BETWEEN_RUNS
    if held := _held(records, holds, at):
        return reason(records, held)
    return _UNNOTED if wait else reason(records, Untouched())


def _held(records: Records, holds: Sequence[Event], at: float) -> Held | None:
    """A hold may have begun before the submission came. Then its lifting shows it, or it still stands."""
    for began, ended, stands in (("paused", "resumed", records.pause), ("held", "lifted", records.hold)):
        events = [event for event in holds if event.event in (began, ended)]
        if earlier := [event for event in events if event.at <= at]:
            is_held, kind = earlier[-1].event == began, earlier[-1].kind
        elif events:
            is_held, kind = events[0].event == ended, events[0].kind
        else:
            is_held, kind = stands is not None, records.hold.kind if records.hold else ""
        if is_held:
            return Held("paused" if began == "paused" else kind)
    return None
