"""Undo: taking a landed submission back. Neither the records nor the branch is ever rewound.

An undo is a submission that reverts its targets. It goes to the front of the queue, and must pass the checks. When it
lands, its targets become `undone` and their waiting dependents are refused. A dependent names a target in `after`, or
is stacked on its head. `ownership` says how undone work comes back with a later head.
"""

from collections.abc import Collection, Iterable, Sequence
from itertools import islice

from msgspec import Struct
from msgspec.structs import replace

from sluice_core.base.limits import MAX_GIVEN_MESSAGE_CHARS, MAX_NAME_CHARS, MAX_SUBJECT_CHARS, MAX_UNDONE_AT_ONCE
from sluice_core.base.names import ID_PATTERN, OID_PATTERN
from sluice_core.base.refusal import Refusal, unknown_id
from sluice_core.base.text import one_line, short
from sluice_core.model import changes, messages
from sluice_core.model.facts import Contains, Describe, Diverge, Facts, Marks
from sluice_core.model.history import OUTSIDE_ID_CHARS, BranchChange, LandedChange
from sluice_core.model.outcomes import Arrived, Landed, Refused
from sluice_core.model.records import Records
from sluice_core.model.submissions import Progress, Request, Submission
from sluice_core.queue import lookup, order
from sluice_core.queue.admit import enqueue, forget_failed_keys
from sluice_core.undo import effects, outside

_SHORTEST_HASH = 7


class Undo(Struct, frozen=True, kw_only=True, omit_defaults=True, tag="undo"):
    """Take back `ids`, the `last` so many that landed, or a commit from `outside`, as the one submission `id`."""

    id: str
    submitter: str
    at: float
    ids: tuple[str, ...] = ()
    last: int = 0
    cascade: bool = False
    reason: str = ""
    outside: BranchChange | None = None


def admit(records: Records, command: Undo) -> Records | Refusal:
    if known := lookup.find(records, command.id):  # The write before this one was taken after all.
        return records if known.undoes else Refusal("usage", f"the id {command.id} is taken", "try again")
    if not ID_PATTERN.fullmatch(command.id):
        return Refusal("usage", "an id is 4 to 32 lower-case letters and digits", "sluicectl undo --help")
    taken = choose(records, command)
    if isinstance(taken, Refusal):
        return taken
    works = tuple(submission.work for submission in taken if submission.work)
    asked_for = [work for work in works if work.id in command.ids] or works  # Less what only cascades.
    more = f" and {len(taken) - 1} more" if len(taken) > 1 else ""
    undo = Submission(
        id=command.id,
        head=works[0].commit,
        subject=f'Revert "{one_line(taken[-1].subject, MAX_SUBJECT_CHARS - 30)}"{more}',
        submitter=one_line(command.submitter, MAX_NAME_CHARS) or "unknown",
        request=Request(at=command.at, message=messages.tidy(command.reason)[:MAX_GIVEN_MESSAGE_CHARS]),
        undoes=works,
        stage=Progress(is_for_red_tip=all(records.hold and records.hold.names([work]) for work in asked_for)),
    )
    return enqueue(_forget_failures_of(records, works), undo, ahead=0)


def again(records: Records, old: Submission, id: str, now: float) -> Undo | Submission | None:
    """The retry of an undo that did not land, or the same undo if one is waiting. None for anything else."""
    if not old.undoes or old.state not in ("failed", "conflict", "refused", "withdrawn"):
        return None
    same = next((submission for submission in lookup.waiting(records) if submission.undoes == old.undoes), None)
    undo, first = Undo(id=id, submitter=old.submitter, at=now, reason=old.request.message), old.undoes[0]
    if first.is_outside:
        subject = old.subject.removeprefix('Revert "').removesuffix('"')
        return same or replace(undo, outside=BranchChange(commit=first.commit, before=first.before, subject=subject))
    return same or replace(undo, ids=tuple(work.id for work in old.undoes))


def choose(records: Records, command: Undo) -> list[Submission] | Refusal:
    """What the command would take back, newest first: all of it or none."""
    if command.outside:
        return _choose_outside(records, command.outside)
    if command.last < 0 or bool(command.ids) == bool(command.last):
        return Refusal("usage", "give either ids or --last with a number from 1, not both", "sluicectl undo --help")
    landed = [submission for submission in landings(records) if submission.state == "landed"]
    ids = [submission.id for submission in landed[::-1][: command.last]] or list(command.ids)
    if len(ids) < command.last:
        message = f"{len(landed)} submissions have landed on {records.branch} and can be undone, not {command.last}"
        return Refusal("not_landed", message, "sluicectl status --all")
    if refusal := next(filter(None, (_why_not(records, id) for id in ids)), None):
        return refusal
    dependents = dependents_of(records, landed, ids)
    if dependents and not command.cascade:
        message = f"{', '.join(dependents)} landed on top of {', '.join(ids)}, and would be left without it"
        return Refusal("has_dependents", message, "add --cascade to take them all back")
    taken = {*ids, *dependents}
    if len(taken) > MAX_UNDONE_AT_ONCE:
        message = f"that is {len(taken)} submissions, and one undo takes back at most {MAX_UNDONE_AT_ONCE}"
        return Refusal("over_limit", message, "undo the newest of them first")
    if refusal := _why_busy(records, taken):
        return refusal
    chosen = effects.without_repeats(records, [submission for submission in reversed(landed) if submission.id in taken])
    if why := effects.objection(records, [submission.work for submission in chosen if submission.work]):
        hint = "undo by id all that should go, and submit again any head that should not"
        return Refusal("has_dependents", why, hint)
    return chosen


def find_outside(ask: Facts, branch: str, tip: str, commit: str) -> BranchChange | None:
    """The recent commit from outside the queue whose hash begins so. It may be one of those that a pull brought."""
    line = islice(changes.back_from(ask, tip, branch), changes.MAX_CHANGES_SEARCHED)
    recent = [change for change, _ in line if not change.id]
    for change in tuple(recent):
        local = ask(Describe(change.commit)).parents[0]
        if local != change.before and (fork := ask(Diverge(local, change.before)).fork):
            recent += changes.between(ask, fork, local, branch)
    found = list({change for change in recent if not change.id and change.commit.startswith(commit.lower())})
    return found[0] if len(found) == 1 and len(commit) >= _SHORTEST_HASH else None


def _choose_outside(records: Records, change: BranchChange) -> list[Submission] | Refusal:
    """It stands in for a submission, which belongs to nobody."""
    if not all(map(OID_PATTERN.fullmatch, (change.commit, change.before))):
        return Refusal("usage", "a commit and its parent are given by their whole hashes", "sluicectl undo --help")
    work = LandedChange(change.commit[:OUTSIDE_ID_CHARS], change.before, change.commit)
    nobody = "whoever pushed it past the queue"
    landed = Landed(reason="", arrived=Arrived(work=work))
    stand_in = Submission(id=work.id, head=work.commit, subject=change.subject, submitter=nobody, stage=landed)
    return outside.already_undone(records, work.commit, [work.id]) or _why_busy(records, [work.id]) or [stand_in]


def held_back(records: Records) -> set[str]:
    """The submissions that depend on something that a waiting undo would change. They wait for its outcome."""
    waiting = lookup.waiting(records)
    changing = [other for undo in waiting if undo.undoes for other in effects.would_change(records, undo.undoes)]
    ids = {id for changed in changing for id in effects.work_carried_by(records, changed)}
    landings = order.last_landings(lookup.find(records, id) for id in ids)
    return {other.id for other in waiting if ids and not ids.isdisjoint(order.depends_on(records, other, landings))}


def undos_ahead(records: Records, submission: Submission) -> tuple[str, ...]:
    """The undos ahead of this one. Two that are each safe may not be safe together, so it waits for them."""
    return tuple(other.id for other in lookup.waiting(records) if other.undoes and other.number < submission.number)


def undone_lately(records: Records) -> list[Submission]:
    """The submissions, other than undos, that an undo keeps off the branch."""
    found = (lookup.find(records, id) for id in lookup.in_state(records, "undone")[-MAX_UNDONE_AT_ONCE:])
    return [one for one in found if one and one.undone_by and not one.undoes]


def last_undo(records: Records, undone: Iterable[Submission]) -> str | None:
    """The commit of the newest undo among the live records and the undos of these."""
    known = (*records.submissions.values(), *(lookup.find(records, one.undone_by) for one in undone if one.undone_by))
    undos = [one.arrived for one in known if one and one.undoes and one.arrived and not one.is_rewound]
    return max(undos, key=lambda undo: undo.number).work.commit if undos else None


def are_on_branch(records: Records, ask: Facts, tip: str, works: Iterable[LandedChange]) -> bool:
    """Whether the branch itself shows each of these landings. The records could name any two commits."""
    return all(ask(Contains(tip, work.commit)) and _is_one_change(records, ask, tip, work) for work in works)


def not_on_branch(records: Records, ask: Facts, tip: str, undo: Submission) -> Refused:
    """The refusal of an undo for which `are_on_branch` is false."""
    for work in undo.undoes:
        if ask(Contains(tip, work.commit)) and not ask(Contains(work.commit, work.before)):
            why = f"a force push rewrote {work.id}, so {records.branch} does not show where that landing begins"
            return Refused(reason=f"{why}; git revert its commits, which end at {short(work.commit)}", is_for_good=True)
    return Refused(reason=f"{records.branch} no longer holds what it undoes")


def _is_one_change(records: Records, ask: Facts, tip: str, work: LandedChange) -> bool:
    if work.is_outside:
        return outside.reverts_to(records, ask, tip, work.commit) == work.before
    # A landing that a force push rewrote may still name the lost commit that it was made on.
    is_on_it = ask(Contains(work.commit, work.before))
    return is_on_it and [mark.work for mark in ask(Marks(work.commit, work.before))] == [work]


def landings(records: Records) -> list[Submission]:
    """What is `landed` or was taken back by an undo, in the order in which it first reached the branch."""
    landed = [(one.arrived.number, one) for one in lookup.finished(records) if one.arrived and not one.is_rewound]
    return [submission for _, submission in sorted(landed, key=lambda pair: pair[0])]


def _forget_failures_of(records: Records, works: tuple[LandedChange, ...]) -> Records:
    """Forget the failures of an earlier try at this undo. Otherwise it would be blamed again with no run."""
    keys = {failure.key for undo in records.submissions.values() if undo.undoes == works for failure in undo.failures}
    return forget_failed_keys(records, keys)


def _why_not(records: Records, id: str) -> Refusal | None:
    found = lookup.find(records, id)
    if found is None:
        return unknown_id(id)
    if id in records.landing:
        return Refusal("busy", f"{id} is landing now", f"sluicectl wait {id}, then undo it")
    if found.state == "undone":
        hint = f"sluicectl undo {found.undone_by} lands it again" if found.undone_by else f"sluicectl status {id}"
        return Refusal("already_undone", f"{id} is undone already", hint)
    if found.state != "landed":
        hint = f"sluicectl withdraw {id}" if found.waiting else f"sluicectl status {id}"
        if found.state == "empty":
            hint = "if its change came from outside the queue, sluicectl undo COMMIT takes that back"
        return Refusal("not_landed", f"{id} has not landed: it is {'waiting' if found.waiting else found.state}", hint)
    if not found.work:
        hint = f"git log --grep 'Sluice-Submission: {id}' finds it; revert that and submit the revert"
        return Refusal("forgotten_id", f"{id} landed so long ago that no more is kept of it", hint)
    return None


def _why_busy(records: Records, taken: Collection[str]) -> Refusal | None:
    for submission in lookup.waiting(records):
        if twice := [work.id for work in submission.undoes if work.id in taken]:
            message = f"{submission.id}, an undo of {twice[0]}, is waiting"
            return Refusal("busy", message, f"sluicectl wait {submission.id}")
    landing = [records.submissions[id] for id in records.landing]
    if dependents := dependents_of(records, landing, taken):
        message = f"{dependents[0]}, which depends on it, is landing now"
        return Refusal("busy", message, f"sluicectl wait {dependents[0]}")
    return None


def dependents_of(records: Records, in_order: Sequence[Submission], ids: Collection[str]) -> list[str]:
    """Those of the submissions that depend on any of `ids`, directly or not. Each comes after all it depends on."""
    found, landing = dict.fromkeys(ids), records.landing
    landings = order.last_landings([*in_order, *(lookup.find(records, id) for id in ids)])
    for submission in in_order:
        # Sharing a commit makes no dependent of a waiting submission, since it would then land that commit itself.
        may_yet_change = submission.waiting and submission.id not in landing
        needs = (
            order.lands_after(records, submission)
            if may_yet_change
            else order.depends_on(records, submission, landings)
        )
        if not found.keys().isdisjoint(needs):
            found.setdefault(submission.id)
    return [id for id in found if id not in ids]
