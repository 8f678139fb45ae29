"""What an undo leaves behind. Undoing an undo lands work again, and undoing that takes it back, and so on down.

However deep that goes, two things must stay true, or `landed` would no longer mean that the work is there: nothing
stands without what it depends on, and no work is landed again that another has brought back already.
"""

from collections.abc import Sequence

from sluice_core import lookup, order
from sluice_core.outcomes import conclude
from sluice_core.records import Records, Submission, Work


def take_effect(records: Records, undo: Submission, now: float) -> Records:
    """An undo has just become `landed` or `undone`, so what it names becomes the other, and so on down."""
    changed = [undo]
    for cause in changed:
        for original in filter(None, (lookup.find(records, work.id) for work in cause.undoes)):
            if original.state != cause.state or not original.work:
                continue
            if cause.state == "undone" and original.undone_by != cause.id:
                continue  # Another took it back, so this revert never touched its work.
            # The time stays that of the first landing, which is what time to land is measured by.
            at = original.finished_at or now
            if cause.state == "landed":
                why = f"taken back by {cause.id} ({cause.submitter})"
                first = original.landed_number or original.outcome_number
                records = conclude(records, original, "undone", why, at, undone_by=cause.id, landed_number=first)
            else:
                why = f"landed again, since {cause.id}, which took it back, was undone"
                records = conclude(records, original, "landed", why, at, undone_by=None)
            changed.append(records.submissions[original.id])
    return records


def would_change(records: Records, works: Sequence[Work]) -> list[Submission]:
    """Those whose state an undo of `works` would change, as they would then be."""
    undo = Submission(id="undo", head="", subject="", submitter="", number=0, state="landed", undoes=tuple(works))
    after = take_effect(records, undo, 0.0)
    return [each for id, each in after.submissions.items() if each.state != lookup.state_of(records, id)]


def once_each(records: Records, newest_first: Sequence[Submission]) -> list[Submission]:
    """Less those that go anyway with an undo among them which had landed them again. Nothing is reverted twice."""
    undos = [each.work for each in newest_first if each.undoes and each.work]
    following = {other.id for work in undos for other in would_change(records, [work]) if other.id != work.id}
    return [each for each in newest_first if each.id not in following]


def objection(records: Records, works: Sequence[Work]) -> str:
    """Why these may not be undone as things stand, or "" if they may."""
    changed = {each.id: each for each in would_change(records, works)}
    landed = [each for each in lookup.finished(records) if each.state == "landed"]
    staying = [each for each in landed if each.id not in changed]
    again = [each for each in changed.values() if each.state == "landed"]
    holder = {id: each.id for each in staying for id in holdings(records, each)}
    for work in (*works, *(work for each in again for work in each.undoes)):
        if holder.get(work.id, work.id) != work.id and lookup.state_of(records, work.id) == "undone":
            return f"it would take the work of {work.id} from under {holder[work.id]}, which brought it back"
    for each in again:
        if twice := [id for id in holdings(records, each) if id in holder]:
            return f"it would land {each.id} again, but {holder[twice[0]]} has the work of {twice[0]} already"
        holder |= dict.fromkeys(holdings(records, each), each.id)
    leaving = [each for each in landed if each.id in changed]
    # One that stays may name work as brought back which was there at the time, so it does not stand in for that.
    going = {id for each in leaving for id in holdings(records, each) if id == each.id or id not in holder}
    for each in staying + again:
        for id in order.depends_on(records, each):
            if id in going or (each.id in changed and id not in holder and lookup.state_of(records, id) == "undone"):
                return f"{each.id} would stand without {id}, which it depends on"
    return ""


def holdings(records: Records, each: Submission) -> list[str]:
    """Itself, the undone submissions that it brought back whole or in part, and those that they had brought back."""
    ids, found = [each.id], [each]
    for holder in found:
        new = [id for id in (*(work.id for work in holder.restores), *holder.revives) if id not in ids]
        ids += new
        found += filter(None, (lookup.find(records, id) for id in new))
    return ids
