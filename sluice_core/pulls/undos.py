"""Undos, on the pull requests that they take back: asking for one, cancelling it, and the approvals that it needs.

An undo needs as many as the branch does, each a `/sluice approve` that was said after it was asked for. Whoever asks
does not count. Nobody can tell who asked from a clone, so the first writer to approve then stands as the asker.
Approvals are counted anew at each reading, so one that is deleted no longer counts.
"""

from msgspec.structs import replace

from sluice_core.base.limits import MAX_REASON_CHARS
from sluice_core.base.names import make_id
from sluice_core.base.refusal import Refusal
from sluice_core.base.text import one_line
from sluice_core.checks import forge_gate
from sluice_core.model.forge import Event, ForgeView
from sluice_core.model.records import Records
from sluice_core.model.submissions import Submission
from sluice_core.policy.model import PullRequestRules
from sluice_core.pulls import events, links
from sluice_core.pulls.reading import Reading
from sluice_core.pulls.requests import NO_RIGHT_TO_MERGE
from sluice_core.pulls.withdrawing import withdraw
from sluice_core.queue import lookup
from sluice_core.queue.outcomes import put
from sluice_core.undo import undoing


def waiting(records: Records) -> list[Submission]:
    return [one for one in lookup.waiting(records) if one.undoes]


def take_in(records: Records, reading: Reading) -> Records:
    """Carry out the new commands on a pull request that has landed, and count the approvals of its undo."""
    said = [event for event in reading.seen.events if events.is_command(event)]
    if not (landed := _landed(records, reading.number, or_archived=any(map(_is_about_an_undo, said)))):
        return records
    if (heard := links.link_of(landed).command) is None:
        records, heard = _begin_hearing(put(records, landed), landed.id, said), max((one.id for one in said), default=0)
    if undo := _undo_of(records, landed.id):
        records = _counting_after(records, undo, reading.number, heard)
    for event in (event for event in said if event.id > heard):
        records = _carry_out(put(records, records.submissions.get(landed.id, landed)), reading, landed.id, event)
    if (undo := _undo_of(records, landed.id)) and undo.id not in records.landing:
        reviews = undo.progress.reviews
        given = {**reviews.given, reading.number: _approvals(reading, undo, said)}
        records = put(records, undo.with_progress(reviews=replace(reviews, given=given)))
    return records


def note_the_forge(records: Records, forge: ForgeView, rules: PullRequestRules) -> Records:
    """How many reviews each undo needs. Whatever cannot be read bars it, so that others go past."""
    needed = None if forge.reviews_needed is None else max(forge.reviews_needed, rules.approvals)
    for undo in (one for one in waiting(records) if one.id not in records.landing):
        reviews = undo.progress.reviews
        given = {number: count for number, count in reviews.given.items() if number not in forge.unread}
        records = put(records, undo.with_progress(reviews=replace(reviews, needed=needed, given=given)))
    return records


def tell_pull_requests(records: Records) -> Records:
    """Have each pull request show that an undo of it waits, and then how that ended."""
    for undo in [one for one in records.submissions.values() if one.undoes]:
        is_current = undo.waiting or undo.outcome.given_in > records.seq
        for work in undo.undoes:
            target = lookup.find(records, work.id) if is_current else records.submissions.get(work.id)
            link = target.pull_request if target else None
            is_shown = link is not None and link.undo is not None and link.undo[0] == undo.id
            if target and link and (is_current or is_shown) and link.undo != (undo.id, undo.state):
                records = links.relink(put(records, target), target.id, undo=(undo.id, undo.state), is_amended=True)
    return records


def _landed(records: Records, number: int, *, or_archived: bool) -> Submission | None:
    targets = (lookup.find(records, work.id) for undo in waiting(records) for work in undo.undoes)
    if target := next((one for one in targets if one and one.pull_request and one.pull_request.number == number), None):
        return target
    if latest := links.latest(records, number):
        return latest if latest.work else None
    finished = lookup.latest_finished(records) if or_archived else ()
    return next((one for one in finished if one.work and one.pull_request and one.pull_request.number == number), None)


def _is_about_an_undo(event: Event) -> bool:
    return any(words[:1] in (["undo"], ["approve"]) for words in events.commands(event))


def _begin_hearing(records: Records, id: str, said: list[Event]) -> Records:
    """The records do not say which of these commands were answered before it landed, so none is carried out."""
    records = links.relink(records, id, command=max((one.id for one in said), default=0))
    if not said or not _is_about_an_undo(said[-1]):
        return records
    note = "sluice cannot tell whether that command is new, so say it again if it is"
    return links.relink(records, id, note=note, is_amended=True)


def _undo_of(records: Records, id: str) -> Submission | None:
    return next((undo for undo in waiting(records) if any(work.id == id for work in undo.undoes)), None)


def _counting_after(records: Records, undo: Submission, number: int, command: int) -> Records:
    reviews = undo.progress.reviews
    return put(records, undo.with_progress(reviews=replace(reviews, after={number: command, **reviews.after})))


def _carry_out(records: Records, reading: Reading, id: str, event: Event) -> Records:
    note = ""
    for words in events.commands(event):
        if words[:1] == ["undo"]:
            records, note = _undo(records, reading, id, event, " ".join(words[1:]))
        elif words[:1] == ["approve"]:
            note = "" if _undo_of(records, id) else "no undo of it is waiting, so there is nothing to approve"
        elif words == ["cancel"]:
            records, note = _cancel(records, reading, id, event)
        elif reading.number not in reading.listed:
            note = "it has landed, so the only commands are undo REASON, and approve or cancel for an undo"
    return links.relink(records, id, command=event.id, note=one_line(note, MAX_REASON_CHARS), is_amended=True)


def _undo(records: Records, reading: Reading, id: str, event: Event, reason: str) -> tuple[Records, str]:
    """The records with the undo, or why there is none."""
    if event.actor not in reading.seen.mergers:
        return records, NO_RIGHT_TO_MERGE
    source = f"{forge_gate.COMMENT_SOURCE}{event.id}"
    undo_id = make_id(records.branch, f"#{reading.number}", source)
    if lookup.state_of(records, undo_id):
        return records, ""
    command = undoing.Undo(id=undo_id, submitter=event.actor, at=reading.context.now, ids=(id,), reason=reason)
    if isinstance(changed := undoing.admit(records, command), Refusal):
        how = f"; in a clone, sluicectl undo {id} says how to go on" if changed.code == "has_dependents" else ""
        return records, changed.message + how
    undo = changed.submissions[undo_id].with_request(source=source)
    return _counting_after(changed, undo, reading.number, event.id), ""


def _cancel(records: Records, reading: Reading, id: str, event: Event) -> tuple[Records, str]:
    """The records without its undo, or why that stays."""
    if not (undo := _undo_of(records, id)):
        return records, "no undo of it is waiting, so there is nothing to cancel"
    if links.is_being_pushed(records, undo) and not (records.intent and records.intent.cancelled):
        return records, "its undo was already being pushed"
    return withdraw(records, undo, f"it was cancelled by {event.actor} on #{reading.number}", reading.context.now), ""


def _approvals(reading: Reading, undo: Submission, said: list[Event]) -> int:
    after = undo.progress.reviews.after[reading.number]
    approving = (
        one for one in said if one.id > after and any(words[:1] == ["approve"] for words in events.commands(one))
    )
    approvers = list(dict.fromkeys(event.actor for event in approving))
    asker = undo.submitter if forge_gate.has_known_asker(undo) else next(iter(approvers), "")
    return len(reading.seen.reviewers.intersection(approvers) - {asker})
