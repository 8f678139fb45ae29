"""A submitter's inbox: their outcomes past a cursor, oldest first.

The cursors are files of the archive, so every host sees them and the live records do not grow. A cursor moves only
over outcomes that were shown, which are named by id and state: a reader's own numbering may not be the one written.
"""

from collections.abc import Collection

import msgspec

from sluice_core.base.names import digest
from sluice_core.model.records import Records
from sluice_core.model.submissions import Submission
from sluice_core.queue import history, lookup

MAX_INBOX_LOOKBACK = 1_024


def unread(records: Records, submitter: str) -> list[Submission]:
    cursor = _cursors(records, submitter).get(submitter, 0)
    found, newer, older = [], 0, 0
    for submission in lookup.finished(records):
        # One that was kept live for long is archived after newer ones, so the first old one is not the end.
        if newer >= records.counters.outcomes - cursor or older >= MAX_INBOX_LOOKBACK:
            break
        if submission.outcome.number <= cursor:
            older += 1
            continue
        newer += 1
        if submission.submitter == submitter:
            found.append(submission)
    return sorted(found, key=lambda submission: submission.outcome.number)


def acknowledge(records: Records, submitter: str, shown: Collection[tuple[str, str]]) -> Records:
    seen, cursor = set(shown), 0
    for submission in unread(records, submitter):
        if (submission.id, submission.state) not in seen:
            break
        cursor = submission.outcome.number
    if not cursor:
        return records
    cursors = msgspec.json.encode(_cursors(records, submitter) | {submitter: cursor}) + b"\n"
    return history.with_archive_edited(records, {_path(submitter): cursors})


def _cursors(records: Records, submitter: str) -> dict[str, int]:
    """A damaged file only makes outcomes show again."""
    try:
        cursors = msgspec.json.decode(records.archive.get(_path(submitter)), type=dict[str, int])
    except (msgspec.DecodeError, UnicodeDecodeError):
        return {}
    return {name: cursor for name, cursor in cursors.items() if cursor <= records.counters.outcomes}


def _path(submitter: str) -> str:
    return f"archive/inbox/{digest(submitter)[:1]}.json"
