"""The envelope: a commit on top of the head, with the same tree, whose message says how it is submitted."""

import math

import msgspec
from msgspec import Struct

from sluice_core.base.limits import (
    MAX_AFTER,
    MAX_DROPS_REASON_CHARS,
    MAX_ENVELOPE_BYTES,
    MAX_GIVEN_MESSAGE_CHARS,
    MAX_NAME_CHARS,
    MAX_PRIORITY,
    MAX_SUBJECT_CHARS,
)
from sluice_core.base.names import ID_PATTERN, make_id
from sluice_core.base.text import one_line
from sluice_core.model.messages import subject_of
from sluice_core.model.pushed import Pushed

HEADING = b"sluice envelope 1\n\n"


class Envelope(Struct, frozen=True, kw_only=True, omit_defaults=True):
    id: str
    submitter: str
    time: float
    subject: str = ""
    priority: int = 0
    after: tuple[str, ...] = ()
    replaces: tuple[str, ...] = ()
    source: str = ""  # The same for every head from one clone's branch. A later one replaces an earlier.
    named: bool = False  # The pusher gave the `submitter`, so it overrules a name that was taken from the commit.
    retry_of: str = ""  # The submission whose failure is to be forgotten.
    source_branch: str = ""  # The name of the local branch that the head was taken from.
    message: str = ""  # The message of the commit that it lands as.
    including: tuple[str, ...] = ()  # Withdrawn or replaced submissions whose work is meant to land with it.
    leaves_out: tuple[str, ...] = ()  # Those that it replaces, and whose work its head lacks.
    drops_tests: str = ""  # The reason for which it may lose tests.
    no_repair: bool = False


class Arrival(Struct, frozen=True):
    """A submission ref, read. One with a defect is admitted only to be refused."""

    ref: str
    pin: str
    head: str
    envelope: Envelope
    defect: str = ""


def write_envelope(envelope: Envelope) -> bytes:
    return HEADING + msgspec.json.encode(envelope) + b"\n"


def read_arrival(ref: str, pushed: Pushed) -> Arrival:
    """Read whatever was pushed to a submission ref: an envelope, a bare head, or rubbish."""
    bare = Envelope(
        id=make_id(ref, pushed.oid),
        submitter=one_line(pushed.committer, MAX_NAME_CHARS) or "unknown",
        time=float(pushed.time),
        subject=subject_of(pushed.message.decode(errors="replace")),
        source=ref,
    )
    if pushed.kind != "commit":
        return Arrival(ref, pushed.oid, pushed.oid, bare, f"{ref} is a {pushed.kind}, not a commit")
    if not pushed.message.startswith(HEADING):
        return Arrival(ref, pushed.oid, pushed.oid, bare)
    envelope = _open(ref, pushed)
    if isinstance(envelope, str):
        return Arrival(ref, pushed.oid, pushed.oid, bare, f"the envelope {envelope}")
    return Arrival(ref, pushed.oid, pushed.parents[0], envelope, _defect(envelope))


def _open(ref: str, pushed: Pushed) -> Envelope | str:
    if len(pushed.message) > MAX_ENVELOPE_BYTES:
        return f"is larger than {MAX_ENVELOPE_BYTES} bytes"
    if len(pushed.parents) != 1:
        return "must have the head as its one parent"
    try:
        envelope = msgspec.json.decode(pushed.message[len(HEADING) :], type=Envelope)
    except (msgspec.DecodeError, UnicodeDecodeError, RecursionError) as error:
        return f"does not parse: {error}"
    if not ID_PATTERN.fullmatch(envelope.id) or not ref.endswith(f"/{envelope.id}"):
        return "must be pushed to a ref that ends in its id"
    return msgspec.structs.replace(
        envelope,
        submitter=one_line(envelope.submitter, MAX_NAME_CHARS) or "unknown",
        subject=one_line(envelope.subject, MAX_SUBJECT_CHARS),
        source=one_line(envelope.source, MAX_SUBJECT_CHARS),
        source_branch=one_line(envelope.source_branch, MAX_SUBJECT_CHARS),
        drops_tests=one_line(envelope.drops_tests, MAX_DROPS_REASON_CHARS),
        time=envelope.time if math.isfinite(envelope.time) and 0 <= envelope.time < 2**36 else 0.0,
    )


def _defect(envelope: Envelope) -> str:
    if abs(envelope.priority) > MAX_PRIORITY:
        return f"the priority must be between {-MAX_PRIORITY} and {MAX_PRIORITY}"
    lists = (envelope.after, envelope.replaces, envelope.including, envelope.leaves_out)
    if max(map(len, lists)) > MAX_AFTER:
        return f"it names more than {MAX_AFTER} other submissions"
    if not all(ID_PATTERN.fullmatch(id) for ids in lists for id in ids):
        return "it names a submission by something that is not an id"
    if len(envelope.message) > MAX_GIVEN_MESSAGE_CHARS:
        return f"its message has more than {MAX_GIVEN_MESSAGE_CHARS} characters"
    return ""
