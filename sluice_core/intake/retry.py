"""Retrying: a new envelope for the same head, with the same submitter, priority and source.

It lands after what the old one did, or after a retry of that. It never takes the place of newer work.
"""

from itertools import chain, islice
from shlex import quote

from sluice_core.base.refusal import Refusal
from sluice_core.base.text import some
from sluice_core.model.envelope import Envelope
from sluice_core.model.facts import Contains, Diverge, Facts
from sluice_core.model.records import Records
from sluice_core.model.submissions import Submission
from sluice_core.queue import kept_heads, lookup, order, same_work

MAX_RETRIES_SEARCHED = 1_000

_STANDING = ("queued", "landed", "empty")


def retry(records: Records, old: Submission, id: str, now: float) -> Envelope | Submission | Refusal:
    """The envelope to send, or the submission of that head that is already waiting, or a refusal."""
    if old.waiting:
        return Refusal("still_waiting", f"{old.id} has no outcome yet", f"sluicectl wait {old.id}")
    if old.state == "empty" and not old.undoes:
        message = f"{old.id} was empty, since {records.branch} had its content then"
        hint = f"if that has gone since: sluicectl submit --to {quote(records.branch)} {old.head[:12]}"
        return Refusal("nothing_to_retry", message, hint)
    if old.state in ("landed", "empty"):
        message = f"{records.branch} already has the content of {old.id} ({old.state})"
        return Refusal("nothing_to_retry", message, f"sluicectl status {old.id}")
    if old.undoes:
        hint = f"sluicectl undo {old.undoes[-1].id}" + (" --cascade" if len(old.undoes) > 1 else "")
        return Refusal("nothing_to_retry", f"{old.id} is an undo, which has no head to send again", hint)
    if refusal := why_withheld(old):
        return refusal
    waiting = lookup.waiting(records)
    if same := next((submission for submission in waiting if submission.head == old.head), None):
        return same
    if newer := next((submission for submission in waiting if _share_a_source(old, submission)), None):
        message = f"{newer.id}, from the same source branch, is waiting, and a retry of {old.id} would replace it"
        return Refusal("superseded", message, f"sluicectl wait {newer.id}, or withdraw it first")
    standing = {earlier: standing_for(records, earlier) for earlier in old.after}
    if lacking := [earlier for earlier, heir in standing.items() if heir is None]:
        hint = f"sluicectl retry {lacking[0]} first; or, to land without it, sluicectl submit {old.head[:12]}"
        return Refusal("not_landed", f"{old.id} is to land after {some(lacking)}, which did not land", hint)
    return Envelope(
        id=id,
        submitter=old.submitter,
        time=now,
        subject=old.subject,
        priority=old.priority,
        after=tuple(dict.fromkeys(filter(None, standing.values()))),
        source=old.request.source,
        retry_of=old.id,
        source_branch=old.request.source_branch,
        message=old.request.message,
        including=old.request.including,
        drops_tests=old.request.drops_tests,
        no_repair=old.request.no_repair,
    )


def not_yet_undone(records: Records, ask: Facts, tip: str | None, old: Submission) -> Refusal | None:
    """A landing that the branch has lost is `landed` until the rewind is accepted."""
    if old.state != "landed" or not old.work or (tip and ask(Contains(tip, old.work.commit))):
        return None
    hint = f"put the last landing back; or sluicectl accept --to {quote(records.branch)}, and retry it then"
    return Refusal("nothing_to_retry", f"{records.branch} was rewound past {old.id}, which is not yet undone", hint)


def why_withheld(old: Submission) -> Refusal | None:
    """Why its head is not to be fetched or sent again."""
    if old.is_head_dropped:
        return head_dropped(old.id)
    if old.is_unvouched and (link := old.pull_request):
        hint = f"read it, then comment /sluice queue {old.head[:12]} on #{link.number}"
        return Refusal("head_gone", f"the head of {old.id} is from a fork, and no writer has vouched for it", hint)
    return None


def head_dropped(id: str) -> Refusal:
    hint = "if it should land after all, run sluicectl submit in a clone that has it"
    return Refusal("head_gone", f"the head of {id} was dropped from the remote by sluicectl withdraw", hint)


def on_dropped_head(records: Records, ask: Facts, tip: str, old: Submission) -> Refusal | None:
    """Only a rejected submission is marked when a head below it is dropped, so git is asked about any other."""
    if kept_heads.is_rejected(old):
        return None
    below = lookup.by_commit(records, ask(Diverge(old.head, tip)).commits).values()
    for rejected in (list(filter(kept_heads.is_rejected, same)) for same in below):
        if rejected and all(one.is_head_dropped for one in rejected):
            return head_dropped(f"{rejected[0].id}, which {old.id} contains,")
    return None


def standing_for(records: Records, id: str) -> str | None:
    """The id to land after in place of `id`: itself or what took its place, whichever has landed or still may."""
    first = lookup.find(records, order.successor(records, id))
    if first is None:
        return None
    for submission in chain([first], lookup.waiting(records), islice(lookup.finished(records), MAX_RETRIES_SEARCHED)):
        is_same_work = submission.head == first.head or _share_a_source(first, submission)
        if is_same_work and submission.number >= first.number and submission.state in _STANDING:
            return submission.id
    heir = same_work.heirs(records).get(first.id)
    return heir.id if heir and heir.state in _STANDING else None


def _share_a_source(one: Submission, other: Submission) -> bool:
    return bool(one.request.source) and one.request.source == other.request.source
