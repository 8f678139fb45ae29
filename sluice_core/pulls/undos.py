"""Undos, on the pull requests that they take back: asking for one, cancelling it, and the approvals that it needs.

An undo needs as many as the branch does, each a `/sluice approve` that was said after it was asked for. Whoever asks
does not count. Nobody can tell who asked from a clone, so the first writer to approve then stands as the asker.
Approvals are counted anew at each reading, so one that is deleted no longer counts.

A command is only for an undo that had been asked for by then. No clocks are compared, so of one that is first read
together with an undo from a clone, that cannot be told. Such an approval does not count, and such a cancel makes the
undo wait until a writer says which is meant.
"""

from typing import Any

from msgspec.structs import replace

from sluice_core.base.names import make_id
from sluice_core.base.refusal import Refusal
from sluice_core.checks import forge_gate
from sluice_core.model.forge import Event, ForgeView, Heard
from sluice_core.model.records import Records
from sluice_core.model.submissions import Submission
from sluice_core.policy.model import PullRequestRules
from sluice_core.pulls import answers, events, links, requests
from sluice_core.pulls.reading import Reading
from sluice_core.pulls.withdrawing import withdraw
from sluice_core.queue import lookup
from sluice_core.queue.outcomes import put
from sluice_core.undo import undoing


def waiting(records: Records) -> list[Submission]:
    return [one for one in lookup.waiting(records) if one.undoes]


def take_in(records: Records, reading: Reading) -> Records:
    """Carry out the new commands on a pull request that has landed, and count the approvals of its undo."""
    said = [event for event in reading.seen.events if events.is_command(event)]
    too_late = _said_after_closing(records, reading)
    or_archived = bool(too_late) or any(map(_is_about_an_undo, reading.seen.events))
    if not (landed := _landed(records, reading.number, or_archived=or_archived)):
        for event in too_late:
            for words in events.commands(event):
                records = answers.give(records, reading, event, events.refusal(words, _why_too_late(reading, words)))
        return records
    if (heard := links.link_of(landed).command) is None:
        records, heard = _begin_hearing(put(records, landed), reading, landed.id, said), events.hearing(Heard(), said)
    asking = [
        one for one in reading.seen.events if _is_about_an_undo(one) or events.is_request(one, reading.rules.label)
    ]
    spent, late = events.hearing(heard, reading.seen.events), events.late_cancels(reading.seen.events, heard, asking)
    for event in (*events.new_commands(said, heard), *late):
        so_far = events.hearing(heard, said[: said.index(event) + 1])
        for words in events.commands(event):
            records = put(records, records.submissions.get(landed.id, landed))
            records = links.relink(records, landed.id, command=so_far, is_amended=True)
            records, why = _carry_out(records, reading, landed.id, event, words)
            records = answers.give(records, reading, event, why and events.refusal(words, why))
    if any(heard.lacks(one) for one in reading.seen.events if not one.by_writer and events.commands(one)):
        records = answers.to_outsiders(put(records, records.submissions.get(landed.id, landed)), reading, heard)
    if landed.id in records.submissions and spent != heard:
        records = links.relink(records, landed.id, command=spent)
    if (undo := _undo_of(records, landed.id)) and undo.id not in records.landing:
        records = _count(records, reading, undo, said, spent)
    return records


def note_the_forge(records: Records, forge: ForgeView, rules: PullRequestRules) -> Records:
    """How many reviews each undo needs. Whatever cannot be read bars it, so that others go past."""
    needed = None if forge.reviews_needed is None else max(forge.reviews_needed, rules.approvals)
    for undo in (one for one in waiting(records) if one.id not in records.landing):
        reviews = undo.progress.reviews
        given = {number: count for number, count in reviews.given.items() if number not in forge.unread}
        records = _with_reviews(records, undo, needed=needed, given=given)
    return records


def tell_pull_requests(records: Records) -> Records:
    """Have each pull request show that an undo of it waits, how that ended, and who has brought its work back."""
    for undo in [one for one in records.submissions.values() if one.undoes]:
        is_current = undo.waiting or undo.outcome.given_in > records.seq
        for work in undo.undoes:
            target = lookup.find(records, work.id) if is_current else records.submissions.get(work.id)
            link = target.pull_request if target else None
            is_shown = link is not None and link.undo is not None and link.undo[0] == undo.id
            if target and link and (is_current or is_shown) and link.undo != (undo.id, undo.state):
                records = links.relink(put(records, target), target.id, undo=(undo.id, undo.state), is_amended=True)
    for holder in [one for one in records.submissions.values() if one.relations.restores and one.work]:
        records = _tell_the_restored(records, holder)
    return records


def _tell_the_restored(records: Records, holder: Submission) -> Records:
    """What they had brought back comes and goes with them. Of two that hold the same work, the first is named."""
    is_current, ids = holder.outcome.given_in > records.seq, [work.id for work in holder.relations.restores]
    for id in ids:
        if not (target := lookup.find(records, id) if is_current else records.submissions.get(id)):
            continue
        ids += [work.id for work in target.relations.restores if work.id not in ids]
        if not target.pull_request:
            continue
        named = target.pull_request.aftermath.restored_by
        if holder.state == "landed" and not (named and lookup.state_of(records, named) == "landed"):
            records = _with_aftermath(records, target, restored_by=holder.id)
        elif holder.state != "landed" and named == holder.id:
            records = _with_aftermath(records, target, restored_by="")
    return records


def _landed(records: Records, number: int, *, or_archived: bool) -> Submission | None:
    targets = (lookup.find(records, work.id) for undo in waiting(records) for work in undo.undoes)
    if target := next((one for one in targets if one and one.pull_request and one.pull_request.number == number), None):
        return target
    if latest := links.latest(records, number):
        return latest if latest.work else None
    finished = lookup.latest_finished(records) if or_archived else ()
    return next((one for one in finished if one.work and one.pull_request and one.pull_request.number == number), None)


def _said_after_closing(records: Records, reading: Reading) -> list[Event]:
    pull, happened = reading.pull, reading.seen.events
    closings = [event for event in happened if event.kind == "closed"]
    if pull.state == "open" or pull.base != records.branch or not closings:
        return []
    return list(filter(events.is_command, events.after_last(happened, closings)))


def _why_too_late(reading: Reading, words: list[str]) -> str:
    """For a pull request that has ended with no landing on record."""
    if reading.pull.state == "closed":
        return "it is closed and has not landed; to queue it, reopen it first"
    if words[:1] != ["undo"]:
        return "it is merged already"
    commit = f"its commit {reading.pull.merge_commit}" if reading.pull.merge_commit else "its commit"
    return f"sluice has no record of landing it, so run sluicectl undo in a clone, with {commit}"


def _is_about_an_undo(event: Event) -> bool:
    return any(words[:1] in (["undo"], ["approve"]) for words in events.commands(event))


def _begin_hearing(records: Records, reading: Reading, id: str, said: list[Event]) -> Records:
    """The records do not say which of these commands were answered before it landed, so none is carried out."""
    records = links.relink(records, id, command=events.hearing(Heard(), said))
    if said and events.cancels(said[-1]) and (undo := _undo_of(records, id)):
        records = _doubt(records, undo, reading.number, is_doubted=True)
    if not said or not _is_about_an_undo(said[-1]):
        return records
    why = "sluice cannot tell whether that command is new, so say it again if it is"
    return answers.give(records, reading, said[-1], why)


def _undo_of(records: Records, id: str) -> Submission | None:
    return next((undo for undo in waiting(records) if any(work.id == id for work in undo.undoes)), None)


def _with_reviews(records: Records, undo: Submission, **changes: Any) -> Records:
    return put(records, undo.with_progress(reviews=replace(undo.progress.reviews, **changes)))


def _doubt(records: Records, undo: Submission, number: int, *, is_doubted: bool) -> Records:
    others = (one for one in undo.progress.reviews.doubted if one != number)
    return _with_reviews(records, undo, doubted=(*others, *[number] * is_doubted))


def _carry_out(records: Records, reading: Reading, id: str, event: Event, words: list[str]) -> tuple[Records, str]:
    """With why the command was not carried out."""
    undo, command = _undo_of(records, id), "".join(words[:1])
    if command == "undo":
        return _undo(records, reading, id, event, " ".join(words[1:]))
    if command not in ("approve", "cancel"):
        usage = "it has landed, so the only commands are undo REASON, and approve or cancel for an undo"
        return records, "" if reading.number in reading.listed else usage
    if not undo:
        return records, f"no undo of it is waiting, so there is nothing to {command}"
    if reading.number not in undo.progress.reviews.after:
        note = f"that {command} may have been said before the undo was asked for, so say it again if it is meant for it"
        return _doubt(records, undo, reading.number, is_doubted=True) if command == "cancel" else records, note
    if command == "cancel":
        return _cancel(records, reading, undo, event)
    return _doubt(records, undo, reading.number, is_doubted=False), _why_not_counted(reading, undo, event)


def _why_not_counted(reading: Reading, undo: Submission, approval: Event) -> str:
    if not forge_gate.has_known_asker(undo):
        return ""  # It may stand for the request.
    if approval.actor == undo.submitter:
        return "you asked for the undo, so only an approval by someone else counts"
    return "" if approval.actor in reading.seen.reviewers else "the branch's protection does not count your approval"


def _with_aftermath(records: Records, target: Submission, **changes: Any) -> Records:
    before = links.link_of(target).aftermath
    if (after := replace(before, **changes)) == before:
        return records
    return links.relink(put(records, target), target.id, aftermath=after, is_amended=True)


def _undo(records: Records, reading: Reading, id: str, event: Event, reason: str) -> tuple[Records, str]:
    """The records with the undo, or why there is none."""
    if event.actor not in reading.seen.mergers:
        return records, requests.NO_RIGHT_TO_MERGE
    source = f"{forge_gate.COMMENT_SOURCE}{event.id}"
    undo_id = make_id(records.branch, f"#{reading.number}", source)
    if lookup.state_of(records, undo_id):
        return records, ""
    if _undo_of(records, id):
        return records, "an undo of it is waiting already"
    command = undoing.Undo(id=undo_id, submitter=event.actor, at=reading.context.now, ids=(id,), reason=reason)
    if isinstance(changed := undoing.admit(records, command), Refusal):
        how = f"; in a clone, sluicectl undo {id} says how to go on" if changed.code == "has_dependents" else ""
        return records, changed.message + how
    undo = changed.submissions[undo_id].with_request(source=source)
    return _with_reviews(changed, undo, after={reading.number: links.link_of(records.submissions[id]).command}), ""


def _cancel(records: Records, reading: Reading, undo: Submission, event: Event) -> tuple[Records, str]:
    """The records without the undo, or why that stays."""
    if links.is_being_pushed(records, undo) and not (records.intent and records.intent.cancelled):
        return records, "its undo was already being pushed"
    return withdraw(records, undo, f"it was cancelled by {event.actor} on #{reading.number}", reading.context.now), ""


def _count(records: Records, reading: Reading, undo: Submission, said: list[Event], heard: Heard) -> Records:
    """Only a reading that was made after the undo is sure to have all that was said before it."""
    reviews, number = undo.progress.reviews, reading.number
    if number not in reviews.after and reading.seen.read_in < undo.admitted_in:
        return records
    after = {number: heard, **reviews.after}
    later = filter(after[number].lacks, said)
    approving = (one for one in later if any(words[:1] == ["approve"] for words in events.commands(one)))
    approvers = list(dict.fromkeys(event.actor for event in approving))
    asker = undo.submitter if forge_gate.has_known_asker(undo) else next(iter(approvers), "")
    count = len(reading.seen.reviewers.intersection(approvers) - {asker})
    askers = {} if forge_gate.has_known_asker(undo) else {**reviews.askers, number: asker}
    return _with_reviews(records, undo, after=after, given={**reviews.given, number: count}, askers=askers)
