"""Undone work that comes back in a head which replaces another.

`sluicectl checkout` hands out a rejected head's change on the tip, with none of its commits. So ancestry cannot tell
that the finished work brings back what that head would have. It does if the head that it replaces was built on that
work, it was itself made from a branch that lacked the work, and its own change has the work in it.
"""

from sluice_core.model.context import StepContext
from sluice_core.model.facts import ChangedPaths, Conflicted, Contains, Facts, Form, Part, TreeOf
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
    olds = (old.relations for id in submission.request.replaces if (old := lookup.find(records, id)))
    ids = {id for old in olds for id in (*old.stacked_on, *(work.id for work in old.restores))}
    if not (ids := {id for id in ids if lookup.state_of(records, id) == "undone"}):
        return ()
    holders = (one for one in lookup.latest_finished(records) if one.state == "landed")
    ids -= {id for holder in holders for id in effects.work_carried_by(records, holder)}
    ids -= {*own.revives, *(id for mark in own.restores for id in (mark.id, *mark.restores))}
    found = []
    for undone in sorted(filter(None, (lookup.find(records, id) for id in ids)), key=lambda one: one.number):
        undo = lookup.find(records, undone.undone_by) if undone.undone_by else None
        if undone.work and undo and undo.work and context.is_on_branch(undo.work.commit):
            is_made_without = context.ask(Contains(submission.head, undo.work.commit))
            if is_made_without and _has(context.ask, submission.head, own.bases[0], undone.work):
                found.append(undone.work)
    return tuple(found)


def _has(ask: Facts, head: str, base: str, work: LandedChange) -> bool:
    """Whether reverting the work would touch what the head has changed. A fix on top of it makes that a conflict."""
    tree, reverted = ask(TreeOf(head)), ask(Form(head, (Part(None, (work,)),)))
    touched = reverted.paths if isinstance(reverted, Conflicted) else ask(ChangedPaths(tree, reverted.trees[-1]))
    return not ask(ChangedPaths(ask(TreeOf(base)), tree)).isdisjoint(touched)
