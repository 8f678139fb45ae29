"""Records and cards to bytes and back. The bytes are the same in every profile.

Every format is read, except one that is newer than this release, and only the newest is written. Anyone who can push
can write records, so nothing in them is taken on trust.
"""

from collections.abc import Iterable, Iterator, Mapping

import msgspec
from msgspec import Struct
from msgspec.structs import replace

from sluice_core.base.limits import MAX_NAME_CHARS, MAX_RECORDS_BYTES
from sluice_core.base.names import ID_PATTERN, OID_PATTERN, records_name
from sluice_core.model import format1
from sluice_core.model.archive import LIVE_PATH, NO_ARCHIVE, Archive
from sluice_core.model.cards import Card
from sluice_core.model.history import Event, NotedCommit
from sluice_core.model.outcomes import ClashSearch, Failed, Forgotten
from sluice_core.model.records import FORMAT, Records
from sluice_core.model.submissions import Analysis, Progress, Submission

_MOST_COUNTED = 2**48
_MALFORMED = (msgspec.DecodeError, *format1.MALFORMED)


class Unreadable(Struct, frozen=True):
    """Records that must be reported and left alone."""

    reason: str


class Copy(Unreadable, frozen=True):
    """Sound records under a name that is not their branch's, such as a backup. They are no queue."""


class _Header(Struct):
    format: int


_records = msgspec.json.Decoder(Records)
_page = msgspec.json.Decoder(list[Submission])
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
        if found == 1:
            records = format1.records(msgspec.json.decode(data), files)
        else:
            records = replace(_records.decode(data), archive=Archive(files, {}))
    except _MALFORMED as error:
        return Unreadable(f"the records do not parse: {error}")
    if flaw := next(_flaws(records), None):
        return Unreadable(f"the records do not hold together: {flaw}")
    return records


def encode(records: Records) -> dict[str, bytes | None]:
    """The files that differ from the version that these records were decoded from."""
    live = msgspec.json.encode(replace(records, format=FORMAT, archive=NO_ARCHIVE)) + b"\n"
    return {**records.archive.changes, LIVE_PATH: live}


def encode_page(submissions: Iterable[Submission]) -> bytes:
    return msgspec.json.encode(list(submissions)) + b"\n"


def decode_page(data: bytes) -> dict[str, Submission]:
    """A page that is gone or damaged has only lost details: the index still has its ids and states."""
    try:
        is_a_list = data.startswith(b"[")
        found = _page.decode(data) if is_a_list else format1.page(msgspec.json.decode(data)).values()
    except _MALFORMED:
        return {}
    return {submission.id: submission for submission in found if not submission.waiting}


def decode_commits(data: bytes) -> list[NotedCommit]:
    try:
        return msgspec.json.decode(data, type=list[NotedCommit])
    except _MALFORMED:
        return []


def decode_events(data: bytes) -> list[Event]:
    try:
        return _events.decode(data)
    except _MALFORMED:
        return []


def decode_card(data: bytes) -> Card | None:
    """None if it is malformed."""
    try:
        found = msgspec.json.decode(data)
        return msgspec.convert(found, Card) if "format" in found else format1.card(found)
    except _MALFORMED:
        return None


def _flaws(records: Records) -> Iterator[str]:
    counters = [records.format - 1, records.epoch, records.seq, records.counters.decided, records.counters.rejected]
    counters += [records.history.pages, records.history.event_pages, records.history.commit_pages]
    counters += [callback.takeovers for callback in records.callbacks.values()]
    counters += [records.intent.time] if records.intent else []
    if not all(0 <= counter < _MOST_COUNTED for counter in counters):
        yield "a counter is out of range"
    for id, submission in records.submissions.items():
        if id != submission.id or not ID_PATTERN.fullmatch(id) or not OID_PATTERN.fullmatch(submission.head):
            yield f"submission {id[:40]!r} has a bad id or head"
        if isinstance(submission.stage, Forgotten):
            yield f"submission {id[:40]!r} has no outcome"
        # Peers push a waiting submission's ref again, with credentials that the records' writer may lack.
        ref, pin = submission.request.ref, submission.request.pin
        if submission.waiting and ref and not (f"/for/{records.branch}" in ref and OID_PATTERN.fullmatch(pin)):
            yield f"submission {id[:40]!r} is not pinned by a submission ref"
    named = [id for trial in records.trials.values() for id in trial.members]
    if intent := records.intent:
        named += intent.members + intent.withdrawn + intent.preparing
        if not intent.committer.isprintable():
            yield "the intent's committer is malformed"
    if any(id not in records.submissions for id in named):
        yield "a trial or the intent names a submission that is not there"
    if not all(commit is None or OID_PATTERN.fullmatch(commit) for commit in _commits(records)):
        yield "a commit's name is malformed"
    if not all(ID_PATTERN.fullmatch(step.run) for one in records.submissions.values() for step in one.mending.steps):
        yield "a repair has a bad id"
    if any(id != run.id or not ID_PATTERN.fullmatch(id) for id, run in records.runs.items()):
        yield "a run has a bad id"


def _commits(records: Records) -> Iterator[str | None]:
    """All that a peer may ask git about."""
    yield from (records.tip, records.position.last_landing, records.checks.untested_since or None)
    yield from (records.intent.base, records.intent.commit) if records.intent else ()
    yield from (trial.base for trial in records.trials.values())
    for run in records.runs.values():
        yield from (run.base, run.reverts.before, run.reverts.commit) if run.reverts else (run.base,)
    yield from (due.commit for due in records.checks.optional_runs.values())
    yield from (one.repaired.commit for result in records.results.values() for one in result.attempts if one.repaired)
    for audit in records.checks.audits.values():
        yield from (audit.since, audit.commit or None)
    for pull in records.forge.pull_requests.values():
        yield from (pull.head, *pull.moves)
    for submission in records.submissions.values():
        for work in (*submission.undoes, *submission.relations.restores, *submission.relations.taken_over):
            yield from (work.before, work.commit)
        yield from (step.result.commit for step in submission.mending.steps)
        if submission.pull_request and (offer := submission.pull_request.repair.offer):
            yield from (offer.base or None, offer.commit or None)
        yield submission.planned_repair.base if submission.planned_repair else None
        match submission.stage:
            case Progress(analysis=Analysis(base=base)):
                yield base
            case Failed(failures=failures, clash=ClashSearch(own_base=own_base)):
                yield from (own_base, *(failure.base for failure in failures))
