"""Telling whoever made a request that it was not carried out. Nobody hears of an edit, so that is a new comment.

The records keep an answer until the pull request is seen to have it. Anyone can comment, so an *outsider*, who may not
write to the repository, is answered once on each pull request, and only a few of them are in an hour.
"""

from sluice_core.base.limits import MAX_NAME_CHARS, MAX_REASON_CHARS
from sluice_core.base.names import short_id
from sluice_core.base.text import one_line
from sluice_core.model.forge import Event, Heard
from sluice_core.model.records import Answer, Records
from sluice_core.pulls import events
from sluice_core.pulls.reading import Reading

MAX_ANSWERS = 50  # To writers, on one pull request. One of them may be a program that replies to each.
MAX_OUTSIDERS_ANSWERED = 10  # In an hour.

NOT_A_WRITER = "only someone who can write to the repository may ask sluice for anything"

_CANNOT_TELL = "sluice's token cannot tell whether you may write to the repository; sluicectl doctor says what it lacks"
_TO_A_WRITER, _TO_AN_OUTSIDER = "<!-- sluice answer ", "<!-- sluice outsider "
_HOUR_S = 3600


def give(records: Records, reading: Reading, request: Event, why: str) -> Records:
    """Each comment or label gets at most one answer."""
    if not why:
        return records
    why = _CANNOT_TELL if request.is_in_doubt and not request.by_writer else why
    due = {one.marker: one for one in records.forge.answers.get(reading.number, ())}
    kind = _TO_A_WRITER if request.by_writer else _TO_AN_OUTSIDER
    marker = kind + (f"{request.kind} {request.id} -->" if request.by_writer else f"{short_id(request.actor)} -->")
    posted = {one.text.splitlines()[0] for one in events.own_comments(reading.seen, reading.accounts, kind)}
    if marker in posted or (marker in due and why in due[marker].why):
        return records
    if marker in due:
        why = f"{due[marker].why}; and {why}"
    elif not request.by_writer:
        hour = int(reading.context.now // _HOUR_S)
        if (count := records.forge.outsiders_answered.get(hour, 0)) >= MAX_OUTSIDERS_ANSWERED:
            return records
        records = records.with_forge(outsiders_answered={hour: count + 1})
    elif len(posted | due.keys()) >= MAX_ANSWERS:
        return records
    to = "" if reading.accounts.made(request) else one_line(request.actor, MAX_NAME_CHARS)
    due[marker] = Answer(marker, to, one_line(why, MAX_REASON_CHARS))
    return records.with_forge(answers={**records.forge.answers, reading.number: tuple(due.values())})


def to_outsiders(records: Records, reading: Reading, heard: Heard) -> Records:
    for event in reading.seen.events:
        if not event.by_writer and events.commands(event) and heard.lacks(event):
            records = give(records, reading, event, NOT_A_WRITER)
    return records


def forget(records: Records, number: int) -> Records:
    if number not in records.forge.answers:
        return records
    return records.with_forge(answers={other: due for other, due in records.forge.answers.items() if other != number})
