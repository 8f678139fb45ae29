"""Keeping the branch's events. Outcomes are not among them, since each submission keeps its own.

The latest are in the live records. They move to the archive a page at a time, and a step seldom opens those pages.
"""

from collections.abc import Iterable, Iterator, Mapping, Sequence

import msgspec
from msgspec.structs import replace

from sluice_core.base import shares
from sluice_core.model import changes
from sluice_core.model.archive import events_path
from sluice_core.model.cards import Card
from sluice_core.model.codec import decode_events
from sluice_core.model.facts import Contains, Facts
from sluice_core.model.history import Event
from sluice_core.model.holds import ASKERS_CLOCK, Pause
from sluice_core.model.records import Records
from sluice_core.model.runs import Run
from sluice_core.model.states import EventKind
from sluice_core.queue import hosts, lookup

EVENT_PAGE_ENTRIES = 48
MAX_EVENT_PAGES = 2_048
MAX_PUSHED_COMMITS_NOTED = 20


def add(records: Records, events: Iterable[Event]) -> Records:
    added = tuple(replace(event, at=round(event.at, 3), until=round(event.until, 3)) for event in events)
    return records.with_history(events=records.history.events + added) if added else records


def newest_first(records: Records) -> Iterator[Event]:
    """In the order in which they were recorded. Pages are parsed as they are reached."""
    yield from reversed(records.history.events)
    for page in range(records.history.event_pages, max(records.history.event_pages - MAX_EVENT_PAGES, 0), -1):
        yield from reversed(decode_events(records.archive.get(events_path(page))))


def archived(records: Records) -> Records:
    if len(records.history.events) < EVENT_PAGE_ENTRIES:
        return records
    page = records.history.event_pages + 1
    files: dict[str, bytes | None] = {events_path(page): msgspec.json.encode(records.history.events) + b"\n"}
    if page > MAX_EVENT_PAGES:
        files[events_path(page - MAX_EVENT_PAGES)] = None
    return with_archive_edited(records, files).with_history(events=(), event_pages=page)


def with_archive_edited(records: Records, files: Mapping[str, bytes | None]) -> Records:
    return replace(records, archive=records.archive.changed(files)).with_history(edits=records.history.edits + 1)


def unarchived(records: Records) -> Records:
    """With the page that was just made back among the live events, where its text can still be withheld."""
    path = events_path(records.history.event_pages)
    events = (*decode_events(records.archive.get(path)), *records.history.events)
    pages = records.history.event_pages - 1
    return with_archive_edited(records, {path: None}).with_history(events=events, event_pages=pages)


def of_run(records: Records, run: Run, kind: str, ended_at: float, *, flaked: bool = False) -> Event:
    """It is told of all the submissions that waited for its key. None waits for the search that follows a failure."""
    users = lookup.trials_needing(records, run.key)
    ids = {*run.members, *(id for trial in users if run.members for id in trial.members)}
    told = [records.submissions[id] for id in ids if id in records.submissions]
    if run.purpose == "explain":
        told = [one for one in told if one.waiting or run.claimed_in < one.outcome.given_in]
    return Event(
        at=run.started_at,
        until=ended_at,
        event="run",
        kind=kind,
        run=run.id,
        check=run.check,
        host=run.host,
        commit=run.base if run.purpose == "explain" else "",
        numbers=_stretches(sorted(one.number for one in told)),
        files=shares.bits(run.share).bit_count() if run.share else 0,
        flaked=flaked,
    )


def of_holds(before: Records, after: Records, now: float, by: str = "") -> Iterator[Event]:
    old, new = before.hold, after.hold
    if old and (not new or new.kind != old.kind):
        yield Event(at=now, event="lifted", kind=old.kind, by=by)
    if new and (not old or (new.kind, new.culprit) != (old.kind, old.culprit)):
        yield Event(at=now, event="held", kind=new.kind, reason=new.reason, commit=new.culprit)
    was, pause = before.pause, after.pause
    if was and not pause:
        yield Event(at=min(now, was.until or now), event="resumed", by=by)
    if pause and (not was or _is_asked_anew(was, pause)):
        yield Event(at=now, event="paused", reason=pause.reason, by=pause.by, until=pause.until)


def _is_asked_anew(was: Pause, pause: Pause) -> bool:
    """It is no news that a peer has moved the end of a duration onto its own clock."""
    is_only_timed = was.clock_of == ASKERS_CLOCK and pause.clock_of not in (None, ASKERS_CLOCK)
    return not is_only_timed and (pause.reason, pause.until) != (was.reason, was.until)


def of_direct_pushes(
    ask: Facts, branch: str, old: str | None, tip: str | None, now: float | None = None
) -> list[Event]:
    """With no time given, each has its commit's."""
    if not old or not tip or old == tip or not ask(Contains(tip, old)):
        return []
    outside = [one for one in changes.between(ask, old, tip, branch) if not one.id and not changes.is_void(one.subject)]
    return [
        Event(at=now or change.at, event="direct_push", commit=change.commit, reason=change.subject, by=change.by)
        for change in outside[-MAX_PUSHED_COMMITS_NOTED:]
    ]


def with_attendance(records: Records, cards: Mapping[str, Card], now: float) -> Records:
    """Peers at rest write nothing, so a host's coming and going is noted with the next version, by its card's times."""
    heard = {card.host for card in hosts.present(records, cards)}
    attendance: dict[str, tuple[int, EventKind]] = {}
    events = []
    for host, card in sorted(cards.items()):
        state: EventKind = "host_stopped" if card.stopped else "host_joined" if host in heard else "host_silent"
        attendance[host] = (card.incarnation, state)
        incarnation, known = records.history.attendance.get(host, (0, "host_stopped"))
        if incarnation != card.incarnation:
            events.append(Event(at=card.started_at or now, event="host_joined", host=host))
            known = "host_joined"
        if known != state:
            events.append(Event(at=card.stopped_at or now, event=state, host=host))
    if attendance == records.history.attendance:
        return records
    return add(records.with_history(attendance=attendance), events)


def _stretches(numbers: Sequence[int]) -> tuple[tuple[int, int], ...]:
    found: list[tuple[int, int]] = []
    for number in numbers:
        first = found.pop()[0] if found and found[-1][1] == number - 1 else number
        found.append((first, number))
    return tuple(found)
