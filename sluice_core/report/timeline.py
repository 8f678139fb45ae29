"""Why was it slow? A submission's runs, and the waits between them, each with its cause.

No cause is worked out afterwards. Whoever writes a version of the records notes what `status` then says.
"""

from collections.abc import Iterator, Mapping, Sequence
from itertools import pairwise

from msgspec.structs import replace

from sluice_core.base.text import one_line
from sluice_core.model.blockers import BranchDelay, Running, Untouched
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


def note_waits(records: Records, cards: Mapping[str, Card], policy: Policy | None, now: float) -> Records:
    """Note why each submission waits, where that has changed. While it has a run, the events tell."""
    blockers, changed = Reporter.of_records(records, cards, now, policy).blockers, {}
    for submission in lookup.waiting(records):
        first, waits = blockers.of(submission)[0], submission.waits
        words = "" if isinstance(first, Running | Untouched) else one_line(reason(records, first), _NOTED_CHARS)
        if not waits or words != waits[-1].reason:
            was_so_on_arrival = not waits and isinstance(first, BranchDelay)
            wait = Wait(submission.request.at if was_so_on_arrival else round(now, 3), words)
            changed[submission.id] = replace(submission, waits=_bounded((*waits, wait)))
    return replace(records, submissions=records.submissions | changed) if changed else records


def timeline(records: Records, submission: Submission, present_reason: str, now: float) -> list[Report]:
    """If it is in a wait now, that has the `present_reason`, which may have come with no version written."""
    start = submission.request.at
    end = max(now if submission.waiting else submission.outcome.at, start)
    events = [event for event in recorded_since(records, start) if event.event == "run"][::-1]
    going = [history.of_run(records, run, "running", now) for run in records.runs.values()]
    runs = [
        event
        for event in (*events, *going)
        if event.at <= end and any(first <= submission.number <= last for first, last in event.numbers)
    ]
    waits = list(_waits(records, submission, runs, (start, end)))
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
    records: Records, submission: Submission, runs: Sequence[Event], span: tuple[float, float]
) -> Iterator[Report]:
    moments = {*span, *(wait.at for wait in submission.waits), *(at for run in runs for at in (run.at, run.until))}
    stretches: list[tuple[float, float, str]] = []
    for start, stop in pairwise(sorted(at for at in moments if span[0] <= at <= span[1])):
        if not any(run.at <= start < run.until for run in runs):
            noted = next((wait.reason for wait in reversed(submission.waits) if wait.at <= start), "")
            cause = noted or reason(records, Untouched())
            if stretches and stretches[-1][1:] == (start, cause):
                start = stretches.pop()[0]
            stretches.append((start, stop, cause))
    for start, stop, cause in stretches:
        if stop - start >= _SHORTEST_S:
            yield {"at": start, "duration_s": round(stop - start, 3), "kind": "wait", "cause": cause}
