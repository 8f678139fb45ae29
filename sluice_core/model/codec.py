"""Records to bytes and back. The bytes are the same in every profile.

Hosts upgrade one at a time, so fields that this release does not know are carried through a write, and a
newer format is not read at all. Anyone who can push can write records, so nothing in them is taken on trust.
"""

from collections.abc import Iterator, Mapping
from typing import Any

import msgspec
from msgspec import Struct
from msgspec.structs import replace

from sluice_core.base.limits import MAX_NAME_CHARS, MAX_RECORDS_BYTES
from sluice_core.base.names import ID_PATTERN, OID_PATTERN, records_name
from sluice_core.model.archive import LIVE_PATH, NO_ARCHIVE, Archive
from sluice_core.model.history import Event
from sluice_core.model.records import FORMAT, Records, Submission

_MOST_COUNTED = 2**48
_MALFORMED = (msgspec.DecodeError, UnicodeDecodeError, RecursionError)


class Unreadable(Struct, frozen=True):
    """Records that must be reported and left alone."""

    reason: str


class Copy(Unreadable, frozen=True):
    """Sound records under a name that is not their branch's, such as a backup. They are no queue."""


class _Header(Struct):
    format: int


_records = msgspec.json.Decoder(Records)
_page = msgspec.json.Decoder(dict[str, Submission])
_events = msgspec.json.Decoder(list[Event])


def read(name: str, files: Mapping[str, bytes]) -> Records | Unreadable:
    """The records that are kept under `name`. Whatever comes from a ref or a folder is read through this."""
    records = decode(files)
    if isinstance(records, Records) and records_name(records.branch) != name:
        return Copy(f"they are a copy of those of the branch {records.branch[:MAX_NAME_CHARS]!r}")
    return records


def decode(files: Mapping[str, bytes]) -> Records | Unreadable:
    data = files.get(LIVE_PATH)
    if data is None:
        return Unreadable(f"the records have no {LIVE_PATH}")
    if len(data) > MAX_RECORDS_BYTES:
        return Unreadable(f"the records are larger than {MAX_RECORDS_BYTES} bytes")
    try:
        found = msgspec.json.decode(data, type=_Header).format
        if found > FORMAT:
            return Unreadable(f"the records have format {found}, newer than {FORMAT}: upgrade sluice on this host")
        records = _records.decode(data)
        foreign = None
        if (known := _dump(records)) != data:
            foreign = (msgspec.json.decode(known), msgspec.json.decode(data))
    except _MALFORMED as error:
        return Unreadable(f"the records do not parse: {error}")
    if flaw := next(_flaws(records), None):
        return Unreadable(f"the records do not hold together: {flaw}")
    return replace(records, archive=Archive(files, {}, foreign))


def encode(records: Records) -> dict[str, bytes | None]:
    """The files that differ from the version that these records were decoded from."""
    data = _dump(records)
    if records.archive.foreign:
        data = msgspec.json.encode(_graft(msgspec.json.decode(data), *records.archive.foreign)) + b"\n"
    return {**records.archive.changes, LIVE_PATH: data}


def encode_page(records: Records, submissions: Mapping[str, Submission]) -> bytes:
    page = {"submissions": msgspec.json.decode(msgspec.json.encode(submissions))}
    if records.archive.foreign:
        _graft(page, *records.archive.foreign)
    return msgspec.json.encode(page["submissions"]) + b"\n"


def decode_page(data: bytes) -> dict[str, Submission]:
    """A page that is gone or damaged has only lost details: the index still has its ids and states."""
    try:
        return _page.decode(data)
    except _MALFORMED:
        return {}


def decode_events(data: bytes) -> list[Event]:
    try:
        return _events.decode(data)
    except _MALFORMED:
        return []


def _dump(records: Records) -> bytes:
    return msgspec.json.encode(replace(records, archive=NO_ARCHIVE)) + b"\n"


def _graft(new: Any, known: Any, whole: Any) -> Any:
    """Copy the fields that this release does not know, those in `whole` but not in `known`, into `new`."""
    if isinstance(new, dict) and isinstance(known, dict) and isinstance(whole, dict):
        for name, value in whole.items():
            if name not in known:
                new.setdefault(name, value)
            elif name in new:
                new[name] = _graft(new[name], known[name], value)
    elif isinstance(new, list) and isinstance(known, list) and isinstance(whole, list):
        return [whole[known.index(item)] if item in known else item for item in new]
    return new


def _flaws(records: Records) -> Iterator[str]:
    counters = [records.format - 1, records.epoch, records.seq, records.pages, records.decided, records.rejected]
    counters += [records.event_pages]
    counters += [callback.takeovers for callback in records.chores.values()]
    counters += [records.intent.time] if records.intent else []
    if not all(0 <= counter < _MOST_COUNTED for counter in counters):
        yield "a counter is out of range"
    for id, submission in records.submissions.items():
        if id != submission.id or not ID_PATTERN.fullmatch(id) or not OID_PATTERN.fullmatch(submission.head):
            yield f"submission {id[:40]!r} has a bad id or head"
        # Peers push a waiting submission's ref again, with credentials that the records' writer may lack.
        if (
            submission.waiting
            and submission.ref
            and not (f"/for/{records.branch}" in submission.ref and OID_PATTERN.fullmatch(submission.pin))
        ):
            yield f"submission {id[:40]!r} is not pinned by a submission ref"
    named = [id for trial in records.trials.values() for id in trial.members]
    commits = [records.tip, records.last_landing, *(trial.base for trial in records.trials.values())]
    commits += [run.base for run in records.runs.values()]
    commits += [advisory.commit for advisory in records.advisories.values()]
    commits += [submission.shape.base for submission in records.submissions.values() if submission.shape]
    works = [work for submission in records.submissions.values() for work in (*submission.undoes, *submission.restores)]
    commits += [commit for work in works for commit in (work.before, work.commit)]
    commits += [commit for pull in records.forge.pull_requests.values() for commit in (pull.head, *pull.moves)]
    clashes = [submission.clash for submission in records.submissions.values() if submission.clash]
    commits += [commit for clash in clashes for commit in (clash.own_base, clash.fails_on, clash.passes_on or None)]
    commits += [records.untested_since or None]
    commits += [commit for audit in records.audits.values() for commit in (audit.since, audit.commit or None)]
    if intent := records.intent:
        named += intent.members + intent.withdrawn + intent.preparing
        commits += [intent.base, intent.commit]
        if not intent.committer.isprintable():
            yield "the intent's committer is malformed"
    if any(id not in records.submissions for id in named):
        yield "a trial or the intent names a submission that is not there"
    if not all(commit is None or OID_PATTERN.fullmatch(commit) for commit in commits):
        yield "a commit's name is malformed"
    if any(id != run.id or not ID_PATTERN.fullmatch(id) for id, run in records.runs.items()):
        yield "a run has a bad id"
