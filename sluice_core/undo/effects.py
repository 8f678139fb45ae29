"""The effects of a landing on undone work, and of an undo.

Undoing an undo lands the work again, and that can be undone in turn. At any depth, two things must hold for `landed` to
mean that the work is on the branch: no submission stays without one that it depends on, and no work is landed twice.
"""

from collections.abc import Mapping, Sequence

from sluice_core.base.text import short
from sluice_core.model.history import LandedChange
from sluice_core.model.outcomes import Arrived, Landed, Undone
from sluice_core.model.records import Records
from sluice_core.model.submissions import Submission
from sluice_core.queue import descent, lookup, order
from sluice_core.queue.outcomes import conclude, put


def record_landed(records: Records, work: LandedChange, now: float, *, is_unchecked: bool = False) -> Records:
    submission = records.submissions[work.id]
    if submission.state == "landed":
        return records
    reason = f"landed on {records.branch} as {short(work.commit)}"
    if is_unchecked:
        reason += "; no check ran, since none reads what it changes"
    moved = submission.arrived.moved if submission.arrived else None
    arrived = Arrived(
        work=work,
        height=records.position.height,
        number=records.counters.outcomes + 1,
        moved=moved,
        drops_tests=submission.drops_tests,
    )
    outcome = Landed(reason=reason, arrived=arrived, unrun_drivers=submission.progress.unrun_drivers)
    records = conclude(records, submission, outcome, now)
    if not (submission.undoes or submission.relations.restores or submission.relations.revives):
        return records
    moves_a_push = bool(submission.undoes and pushes_under(records, submission.undoes))
    return take_effect(_forget_analyses_at_stake(records, moves_a_push), records.submissions[work.id], now)


def _forget_analyses_at_stake(records: Records, moves_a_push: bool) -> Records:
    """Work has been undone or brought back, so the own commits of heads that are tied to such work may differ.

    Any head may be built on a commit from outside the queue, and nothing notes that.
    """
    for submission in lookup.waiting(records):
        relations = submission.relations
        is_on_undone_work = any(lookup.state_of(records, id) == "undone" for id in relations.stacked_on)
        if moves_a_push or relations.restores or relations.revives or relations.shares or is_on_undone_work:
            records = put(records, submission.unexamined())
    return records


def take_effect(records: Records, undo: Submission, now: float) -> Records:
    """An undo has just landed, or been undone. Give its targets the opposite state, and so on for theirs.

    Each target is followed to its end before the next, which is the order in which their commits are reverted.
    """
    before, due = records, [(undo, work) for work in reversed(undo.undoes)]
    while due:
        cause, work = due.pop()
        original = lookup.find(records, work.id)
        if not original or original.state != cause.state or not original.arrived:
            continue
        if cause.state == "undone" and original.undone_by != cause.id:
            continue  # Another took it back, so this revert never touched its work.
        # The time stays that of the first landing, which is what time to land is measured by.
        records = conclude(records, original, _turned_over(original.arrived, cause), now)
        due += [(records.submissions[original.id], work) for work in reversed(original.undoes)]
    known = records.submissions.get(undo.id)
    if known and known.arrived and known.arrived.moved is None and undo.undoes and undo.state == "landed":
        moved = {one.id: one.state == "landed" for one in _changed(before, records) if not one.undoes}
        records = put(records, known.with_arrived(moved=moved))
    return records


def _turned_over(arrived: Arrived, undo: Submission) -> Landed | Undone:
    if undo.state == "undone":
        return Landed(reason=f"landed again, since {undo.id}, which took it back, was undone", arrived=arrived)
    why = f"taken back by {undo.id} ({undo.submitter})"
    return Undone(reason=f"{why}: {undo.request.message}" if undo.request.message else why, arrived=arrived, by=undo.id)


def would_change(records: Records, works: Sequence[LandedChange]) -> list[Submission]:
    """Those whose state an undo of `works` would change, as they would then be."""
    return _changed(records, _after(records, works))


def _after(records: Records, works: Sequence[LandedChange]) -> Records:
    landed = Landed(reason="", arrived=Arrived(work=LandedChange("undo", "", "")))
    undo = Submission(id="undo", head="", subject="", submitter="", undoes=tuple(works), stage=landed)
    return take_effect(records, undo, 0.0)


def _changed(before: Records, after: Records) -> list[Submission]:
    return [one for id, one in after.submissions.items() if one.state != lookup.state_of(before, id)]


def _mismatch(records: Records, works: Sequence[LandedChange], holder: Mapping[str, str]) -> str:
    """Reverting an undo's commit moves just the work that this commit moved, whatever its targets have become since."""
    for work in works:
        target, after = lookup.find(records, work.id), _after(records, [work])
        if target and target.undoes:
            if (moves := _moves(records, target)) is None:
                return f"{target.id} has no note of whose work it moved, and other undos have moved that work too"
            for one in (one for one in _changed(records, after) if not one.undoes and one.id not in moves):
                return f"it would have to make {one.id} {one.state}, but {target.id} never touched that work"
            for id, was_put_back in moves.items():
                if (lookup.state_of(after, id) == "landed") == was_put_back:
                    return f"it would move the work of {id}, which another undo has moved since {target.id} did"
                moved = lookup.find(records, id) if was_put_back else None
                carried = work_carried_by(records, moved) if moved else ()
                for other in (other for other in carried if holder.get(other, other) != other):
                    return f"it would take the work of {other} from under {holder[other]}, which brought it back"
        records = after
    return ""


def _moves(records: Records, undo: Submission) -> Mapping[str, bool] | None:
    """Whose work an undo put back (true) or took off. None if that is in doubt.

    If its outcome has no note of that, it is known only for a lone undo, or a row of them that each undid the one
    before, where no other undo has touched the same work.
    """
    if undo.arrived and undo.arrived.moved is not None:
        return undo.arrived.moved
    row = [undo]
    while len(row[-1].undoes) == 1 and (below := lookup.find(records, row[-1].undoes[0].id)) and below.undoes:
        if below in row:
            return None
        row.append(below)
    targets = [lookup.find(records, work.id) for work in row[-1].undoes if not work.is_outside]
    if not all(target and target.work and not target.undoes for target in targets):
        return None
    ids = {*(one.id for one in row), *(work.id for work in row[-1].undoes)}
    others = (other for other in lookup.finished(records) if other.work and other.id not in ids)
    if any(work.id in ids for other in others for work in other.undoes):
        return None
    return {target.id: len(row) % 2 == 0 for target in targets if target}


def pushes_under(records: Records, works: Sequence[LandedChange]) -> list[str]:
    """The commits from outside the queue whose work an undo of `works` would move, one way or the other."""
    changing = (work for one in would_change(records, works) for work in one.undoes)
    return [work.id for work in (*works, *changing) if work.is_outside]


def without_repeats(records: Records, newest_first: Sequence[Submission]) -> list[Submission]:
    """Drop any submission that another undo in the list re-landed: reverting that undo already removes it."""
    undos = [submission.work for submission in newest_first if submission.undoes and submission.work]
    following = {other.id for work in undos for other in would_change(records, [work]) if other.id != work.id}
    return [submission for submission in newest_first if submission.id not in following]


def objection(records: Records, works: Sequence[LandedChange]) -> str:
    """Why these may not be undone as things stand, or "" if they may."""
    changed = {submission.id: submission for submission in would_change(records, works)}
    finished = list(lookup.finished(records))
    landed, landings = [one for one in finished if one.state == "landed"], order.last_landings(finished)
    staying = [submission for submission in landed if submission.id not in changed]
    again = [submission for submission in changed.values() if submission.state == "landed"]
    holder = {id: submission.id for submission in staying for id in work_carried_by(records, submission)}
    for work in (*works, *(work for submission in again for work in submission.undoes)):
        if holder.get(work.id, work.id) != work.id and lookup.state_of(records, work.id) == "undone":
            return f"it would take the work of {work.id} from under {holder[work.id]}, which brought it back"
    for id in (id for id in pushes_under(records, works) if id in holder):
        return f"it would move the work of {id}, which {holder[id]} has brought back"
    for submission in again:
        if twice := [id for id in work_carried_by(records, submission) if id in holder]:
            return f"it would land {submission.id} again, but {holder[twice[0]]} has the work of {twice[0]} already"
        for other in staying if submission.descent.heir_of else ():
            if taken := descent.contested(records, submission, other):
                return f"it would land {submission.id} again, but {other.id} has landed in the place of {taken}"
        holder |= dict.fromkeys(work_carried_by(records, submission), submission.id)
    leaving = [submission for submission in landed if submission.id in changed]
    # The work that would leave the branch. Work that a leaving submission only brought back stays if another has it.
    going = {id for one in leaving for id in work_carried_by(records, one) if id == one.id or id not in holder}
    for submission in staying + again:
        for id in order.depends_on(records, submission, landings):
            is_gone = submission.id in changed and id not in holder and lookup.state_of(records, id) == "undone"
            if is_gone or id in going:
                return f"{submission.id} would stand without {id}, which it depends on"
    return _mismatch(records, works, holder)


def work_carried_by(records: Records, submission: Submission) -> list[str]:
    """The ids whose work it carries: its own, and any undone work that it brought back, directly or not."""
    ids, found = [submission.id], [submission]
    for holder in found:
        brought_back = (*(work.id for work in holder.relations.restores), *holder.relations.revives)
        new = [id for id in brought_back if id not in ids]
        ids += new
        found += filter(None, (lookup.find(records, id) for id in new))
    return ids
