"""Following the branch, which is the truth: where it went, and what it shows that the records do not.

A fetch is not a snapshot, so a tip may be older than the records beside it. An intent is dropped, and a
rewind or a loss believed, only on a tip fetched after those records were read.
"""

from collections.abc import Callable

from msgspec.structs import replace

from sluice_core import advisories, aftermath, holds, landing, lookup, undo
from sluice_core.admit import enqueue
from sluice_core.facts import Contains, Facts, Marks
from sluice_core.outcomes import conclude, put
from sluice_core.records import Hold, Intent, Records, Submission, Work
from sluice_core.scene import Scene
from sluice_core.text import short
from sluice_core.trailers import Mark


def check_memory(records: Records, scene: Scene) -> Records | None:
    """Hold the branch if its records vanished or went backwards. None if it is too early to say."""
    remembered, tip = scene.view.remembered, scene.view.tip
    if holds.went_back(records, remembered):
        assert remembered
        why = "went backwards" if records.origin and records.origin == remembered.origin else "vanished"
        lost = Hold("records_lost", f"the records of {records.branch} {why}")
        if not holds.is_lost(records) and not scene.settled():
            return None
        # Whatever ends the hold must begin an epoch later than the one remembered here.
        records = replace(records, epoch=remembered.epoch)
        return records if holds.is_lost(records) else holds.impose(records, lost)
    return check_landings(records, scene.ask, tip)


def check_landings(records: Records, ask: Callable[[Marks], tuple[Mark, ...]], tip: str | None) -> Records:
    """Hold a branch that has landings of its own and no records. It takes no memory, so readers do it too."""
    is_new = records.tip is None and not records.accepted and not holds.is_lost(records)
    if tip and is_new and any(mark.branch == records.branch for mark in ask(Marks(tip, None))):
        why = f"{records.branch} has landings by sluice, but its records are gone"
        return holds.impose(records, Hold("records_lost", why))
    return records


def end_intent(records: Records, scene: Scene) -> Records | None:
    """End the intent if the branch has left its base. None if it is too early to say."""
    intent = records.intent
    if not intent or scene.view.tip == intent.base:
        return records
    records = finish_landing(records, scene.ask, scene.view.tip, scene.now)
    if not records.intent:
        return records
    return landing.drop(records, scene.now) if scene.settled() else None


def finish_landing(records: Records, ask: Facts, tip: str | None, now: float) -> Records:
    """Record all that follows from a landing that the branch holds. Readers do it too, and a command writes it."""
    intent = records.intent
    if not intent or not _has_landed(ask, tip, intent):
        return records
    return advisories.note_landing(landing.finish(records, now), ask, intent)


def follow(records: Records, scene: Scene, tip: str) -> Records | None:
    """Bring the records up to the tip, or hold the branch as rewound. None if it is too early to say."""
    if records.tip is None:
        return replace(_correct(records, scene, tip, add_unknown=False), accepted=False)
    last = records.last_landing  # Restored records may know of one that is later than their tip.
    if not scene.is_on_branch(records.tip) or (last and not scene.is_on_branch(last)):
        if not scene.settled():
            return None
        if last and not scene.is_on_branch(last):
            if not records.accepted:
                why = f"{records.branch} no longer holds the last landing, {last}"
                return holds.impose(replace(records, runs={}), Hold("rewound", why))
            records = _take_back(records, scene)
        records = _forget_the_tip(records)
    records = replace(records, accepted=False)
    if records.hold and records.hold.kind == "rewound":
        records = replace(records, hold=None)
    return records if tip == records.tip else _correct(records, scene, tip, add_unknown=True)


def without_branch(records: Records, scene: Scene) -> Records:
    """The branch does not exist. It may only have been missed, by a fetch that raced its making."""
    due = [each for each in lookup.waiting(records) if not (records.intent and each.id in records.intent.members)]
    if due and scene.settled():
        for each in due:
            if each.admitted_in <= records.seq:
                records = conclude(records, each, "refused", f"no such branch: {records.branch}", scene.now)
    scene.again |= bool(due)
    if not scene.view.settled:
        return records
    # Every other hold spoke of a tip, or of a push, that is no more.
    hold = records.hold if records.hold and records.hold.kind == "rewound" else None
    return replace(records, runs={}, advisories={}, hold=hold)


def _has_landed(ask: Facts, tip: str | None, intent: Intent) -> bool:
    """A forged intent could name a commit that the branch had all along."""
    marks = ask(Marks(intent.commit, intent.base)) if tip and ask(Contains(tip, intent.commit)) else ()
    return bool(marks) and tuple(mark.work for mark in marks) == intent.works


def _forget_the_tip(records: Records) -> Records:
    """The branch was rewritten. The commits that trials and shapes rest on may be gone from the remote."""
    for each in lookup.waiting(records):
        records = put(records, replace(each, shape=None))
    return replace(records, trials={}, runs={})


def _take_back(records: Records, scene: Scene) -> Records:
    """An accepted rewind: what the branch no longer holds is no longer `landed`."""
    for landed in reversed(undo.landings(records)):
        each = lookup.find(records, landed.id) or landed
        if each.work and scene.is_on_branch(each.work.commit):
            return replace(records, last_landing=each.work.commit)
        if each.state == "landed":
            why = f"{records.branch} was rewound past it, to {short(scene.view.tip or '')}"
            records = conclude(records, each, "undone", why, scene.now)
            records = aftermath.take_effect(records, records.submissions[each.id], scene.now)
    return replace(records, last_landing=None)


def _correct(records: Records, scene: Scene, tip: str, *, add_unknown: bool) -> Records:
    marks = scene.ask(Marks(tip, records.tip))
    records = replace(records, tip=tip, height=records.height + 1)
    for mark in (mark for mark in marks if mark.branch == records.branch):
        known = lookup.find(records, mark.id)
        if known is None and add_unknown:
            records = enqueue(records, _from_mark(records, mark, scene.now), ahead=0)
        elif known and known.head == mark.head and not (known.work and known.state == "landed"):
            records = put(records, known)
        else:
            continue
        records = replace(landing.record_landed(records, mark.work, scene.now), last_landing=mark.commit)
    return records


def _from_mark(records: Records, mark: Mark, now: float) -> Submission:
    def works(ids: tuple[str, ...]) -> tuple[Work, ...]:
        return tuple(found.work for id in ids if (found := lookup.find(records, id)) and found.work)

    return Submission(
        id=mark.id,
        head=mark.head,
        subject=mark.subject,
        submitter=mark.submitter,
        number=0,
        submitted_at=now,
        undoes=works(mark.undoes),
        restores=works(mark.restores),
    )
