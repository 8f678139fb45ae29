"""Undone work that comes back in a head which replaces another.

`sluicectl checkout` hands out a rejected head's change on the tip, with none of its commits. So ancestry cannot tell
that the finished work brings back what that head would have. It does if the head that it replaces was built on that
work, it was itself made from a branch that lacked the work, and its own change is seen to have all of the work in it:
as that landed, or as the replaced head had mended it. In doubt the work stays undone, and nothing says that it is back.
"""

from sluice_core.model import changes
from sluice_core.model.context import StepContext
from sluice_core.model.facts import Contains, IsAtHand
from sluice_core.model.history import LandedChange
from sluice_core.model.ownership import Ownership
from sluice_core.model.records import Records
from sluice_core.model.submissions import Submission
from sluice_core.queue import lookup
from sluice_core.undo import effects


def undone_work(
    records: Records, context: StepContext, submission: Submission, own: Ownership
) -> tuple[LandedChange, ...]:
    """Oldest first, less what its commits show."""
    olds = [old for id in submission.request.replaces if (old := lookup.find(records, id))]
    ids = {id for old in olds for id in (*old.relations.stacked_on, *(work.id for work in old.relations.restores))}
    if not (ids := {id for id in ids if lookup.state_of(records, id) == "undone"}):
        return ()
    holders = (one for one in lookup.latest_finished(records) if one.state == "landed")
    ids -= {id for holder in holders for id in effects.work_carried_by(records, holder)}
    ids -= {*own.revives, *(id for mark in own.restores for id in (mark.id, *mark.restores))}
    ask, found = context.ask, []
    mended = [old.head for old in olds if ask(IsAtHand(old.head))]
    for undone in sorted(filter(None, (lookup.find(records, id) for id in ids)), key=lambda one: one.number):
        undo = lookup.find(records, undone.undone_by) if undone.undone_by else None
        if (work := undone.work) and undo and undo.work and context.is_on_branch(undo.work.commit):
            is_made_without = ask(Contains(submission.head, undo.work.commit)) and context.is_on_branch(work.before)
            versions = [work.commit, *mended]
            if is_made_without and changes.is_made_again(ask, work.before, versions, own.bases[0], submission.head):
                found.append(work)
    return tuple(found)
