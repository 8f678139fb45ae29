"""Reconciling the records with the branch. Where the two differ, the branch is right.

A fetch is not atomic, so the tip that it shows may be older than the records. So an intent is dropped, or a rewind or
a loss believed, only after a second fetch. A function here returns None to ask for one.
"""

from collections.abc import Callable

from msgspec.structs import replace

from sluice_core.base.text import short
from sluice_core.checks import keys
from sluice_core.landing import intents, optional_runs, refusals, shortcuts
from sluice_core.model.context import StepContext
from sluice_core.model.facts import Contains, Facts, Marks
from sluice_core.model.history import LandedChange
from sluice_core.model.holds import Hold
from sluice_core.model.intents import Intent
from sluice_core.model.outcomes import Undone
from sluice_core.model.records import Records
from sluice_core.model.submissions import Relations, Request, Submission
from sluice_core.model.trailers import Trailers
from sluice_core.queue import commit_log, holds, lookup
from sluice_core.queue.admit import enqueue
from sluice_core.queue.outcomes import conclude, put, refuse
from sluice_core.undo import effects, undoing


def check_memory(records: Records, context: StepContext) -> Records | None:
    """Hold the branch if its records vanished or went backwards. None if it is too early to say."""
    remembered, tip = context.view.remembered, context.view.tip
    if holds.went_back(records, remembered):
        assert remembered
        are_the_same = records.counters.first_id and records.counters.first_id == remembered.first_id
        why = "went backwards" if are_the_same else "vanished"
        lost = Hold("records_lost", f"the records of {records.branch} {why}")
        if not holds.is_lost(records) and not context.settled():
            return None
        # Whatever ends the hold must begin an epoch later than the one remembered here.
        records = replace(records, epoch=remembered.epoch)
        return records if holds.is_lost(records) else holds.impose(records, lost)
    return check_landings(records, context.ask, tip)


def check_landings(records: Records, ask: Callable[[Marks], tuple[Trailers, ...]], tip: str | None) -> Records:
    """Hold a branch that sluice has landed on, but that has no records. Readers can check this too."""
    is_new = records.tip is None and not records.position.accepted and not holds.is_lost(records)
    if tip and is_new and any(mark.branch == records.branch for mark in ask(Marks(tip, None))):
        why = f"{records.branch} has landings by sluice, but its records are gone"
        return holds.impose(records, Hold("records_lost", why))
    return records


def end_intent(records: Records, context: StepContext) -> Records | None:
    """End the intent if the branch has left its base. None if it is too early to say."""
    intent = records.intent
    if not intent or context.view.tip == intent.base:
        return records
    records = finish_landing(records, context.ask, context.view.tip, context.now)
    if not records.intent:
        return records
    if not context.settled():
        return None
    records = intents.drop(records, context.now)
    if context.is_on_branch(intent.base):  # If not, a landing may have to be put back from an earlier version.
        records = records.cut_off()
    if intent.inquiry and context.is_on_branch(intents.void_commit(context.ask, intent)):
        return refusals.conclude_inquiry(records, intent, context.now)
    return records


def finish_landing(records: Records, ask: Facts, tip: str | None, now: float) -> Records:
    """If the branch has the intent's commit, record its submissions as landed. Readers do this too, in memory."""
    intent = records.intent
    if not intent or not _has_landed(ask, tip, intent):
        return records
    if records.position.noted and not commit_log.was_forced(records, ask, intent.commit):
        records = commit_log.note(records, ask, intent.commit)
    records = intents.finish(records, now)
    landed = keys.read_tip(ask, records.branch, intent.commit)
    if not isinstance(landed, keys.Tip) or not ask(Contains(intent.commit, intent.base)):
        return records
    return shortcuts.note_landing(optional_runs.note_landing(records, ask, intent, landed), ask, intent, landed)


def follow(records: Records, context: StepContext, tip: str) -> Records | None:
    """Bring the records up to the tip, or hold the branch as rewound. None if it is too early to say."""
    ask = context.ask
    if (_is_rewritten(records, ask, tip) or commit_log.was_forced(records, ask, tip)) and not context.settled():
        return None
    if records.seq or records.submissions:  # A branch that nobody has used gets no records.
        records = commit_log.note(records, ask, tip)
    if records.tip is None:
        return _correct(records, ask, tip, context.now, add_unknown=False).with_position(accepted=False)
    if (last := _lost_landing(records, ask, tip)) and not records.position.accepted:
        why = f"{records.branch} no longer holds the last landing, {last}"
        return holds.impose(replace(records, runs={}), Hold("rewound", why))
    return _take_as_it_is(records, ask, tip, context.now)


def foresee(records: Records, ask: Facts, tip: str | None, now: float) -> Records:
    """For a reader, in memory: what a peer is about to make of a force push, and of a rewind that was accepted."""
    if tip is None or records.tip is None or holds.is_lost(records):
        return records
    if records.position.accepted and _lost_landing(records, ask, tip):
        return _take_as_it_is(commit_log.note(records, ask, tip), ask, tip, now)
    return records.with_position(forced_in=records.seq + 1) if commit_log.was_forced(records, ask, tip) else records


def without_branch(records: Records, context: StepContext) -> Records:
    """The branch does not exist. It may only have been missed, by a fetch that raced its making."""
    due = [submission for submission in lookup.waiting(records) if submission.id not in records.landing]
    if due and context.settled():
        for submission in due:
            if submission.admitted_in <= records.seq:
                records = refuse(records, submission, f"no such branch: {records.branch}", context.now)
    context.followup.again |= bool(due)
    if not context.view.settled:
        return records
    # The other holds were about a tip or a push that no longer exists.
    hold = records.hold if records.hold and records.hold.kind == "rewound" else None
    return replace(records, runs={}, hold=hold).with_checks(optional_runs={})


def _has_landed(ask: Facts, tip: str | None, intent: Intent) -> bool:
    """A forged intent could name a commit that the branch had all along."""
    marks = ask(Marks(intent.commit, intent.base)) if tip and ask(Contains(tip, intent.commit)) else ()
    return bool(marks) and tuple(mark.work for mark in marks) == intent.works


def _lost_landing(records: Records, ask: Facts, tip: str) -> str | None:
    """Restored records may know of one that is later than their tip."""
    last = records.position.last_landing
    return last if last and last != tip and not ask(Contains(tip, last)) else None


def _is_rewritten(records: Records, ask: Facts, tip: str) -> bool:
    if (seen := records.tip) is None:
        return False
    return (seen != tip and not ask(Contains(tip, seen))) or _lost_landing(records, ask, tip) is not None


def _take_as_it_is(records: Records, ask: Facts, tip: str, now: float) -> Records:
    if _is_rewritten(records, ask, tip):
        records = _forget_the_tip(_take_back(records, ask, tip, now) if _lost_landing(records, ask, tip) else records)
    records = records.with_position(accepted=False)
    if records.hold and records.hold.kind == "rewound":
        records = replace(records, hold=None)
    return records if tip == records.tip else _correct(records, ask, tip, now, add_unknown=True)


def _forget_the_tip(records: Records) -> Records:
    """The branch was rewritten, so drop all that rests on commits which may be gone, or would keep them alive."""
    for submission in lookup.waiting(records):
        plain = submission.unrepaired().unexamined()
        records = put(records, plain.with_trouble(planned=None) if plain.planned_repair else plain)
    return replace(records, trials={}, runs={}).cut_off()


def _take_back(records: Records, ask: Facts, tip: str, now: float) -> Records:
    """An accepted rewind: what the branch no longer holds is no longer `landed`."""
    for earlier in reversed(undoing.landings(records)):
        submission = lookup.find(records, earlier.id) or earlier
        if submission.work and ask(Contains(tip, submission.work.commit)):
            return records.with_position(last_landing=submission.work.commit)
        if submission.arrived and submission.state == "landed":
            why = f"{records.branch} was rewound past it, to {short(tip)}"
            records = conclude(records, submission, Undone(reason=why, arrived=submission.arrived), now)
            records = effects.take_effect(records, records.submissions[submission.id], now)
    return records.with_position(last_landing=None)


def _correct(records: Records, ask: Facts, tip: str, now: float, *, add_unknown: bool) -> Records:
    marks = ask(Marks(tip, records.tip))
    records = records.with_position(tip=tip, height=records.position.height + 1)
    for mark in (mark for mark in marks if mark.branch == records.branch):
        known = lookup.find(records, mark.id)
        if known is None and add_unknown:
            records = enqueue(records, _from_mark(records, mark, now), ahead=0)
        elif known and known.head == mark.head and not (known.work and known.state == "landed"):
            records = put(records, known)
        else:
            continue
        records = effects.record_landed(records, mark.work, now).with_position(last_landing=mark.commit)
    return records


def _from_mark(records: Records, mark: Trailers, now: float) -> Submission:
    def works(ids: tuple[str, ...]) -> tuple[LandedChange, ...]:
        return tuple(found.work for id in ids if (found := lookup.find(records, id)) and found.work)

    return Submission(
        id=mark.id,
        head=mark.head,
        subject=mark.subject,
        submitter=mark.submitter,
        request=Request(at=now, drops_tests=mark.drops_tests),
        undoes=works(mark.undoes),
        relations=Relations(restores=works(mark.restores)),
    )
