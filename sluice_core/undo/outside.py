"""Undoing a commit from outside the queue, which takes back only what came from outside.

A merge is reverted to the side that has the branch's landings. After `git pull` on a stale branch, that is not the
first parent. A commit that cannot be reverted without the work of a landed submission is refused.
`ownership` says how the work comes back.
"""

from collections.abc import Collection, Sequence

from msgspec.structs import replace

from sluice_core.base.refusal import Refusal
from sluice_core.base.text import short, some
from sluice_core.model.facts import Contains, Facts, FromOutside
from sluice_core.model.history import BranchChange
from sluice_core.model.records import Records
from sluice_core.model.submissions import Submission
from sluice_core.queue import lookup
from sluice_core.queue.outcomes import put


def reverts_to(records: Records, ask: Facts, tip: str, commit: str) -> str | Refusal:
    """The parent that an undo of this commit goes back to, or why none will do."""
    change = ask(FromOutside(commit, tip, records.branch))
    if change is None:
        message = f"{short(commit)} has landings of {records.branch} on each side, which a revert would take with it"
        return Refusal("has_dependents", message, "revert by hand what should go, and submit that")
    if landed := [id for id in change.also_landed_by if lookup.state_of(records, id) != "undone"]:
        message = f"{some(landed)} landed the work of {short(commit)} too, and would be left without it"
        return Refusal("has_dependents", message, f"sluicectl undo {' '.join(landed)}")
    return already_undone(records, commit, change.within) or change.before


def already_undone(records: Records, commit: str, ids: Collection[str]) -> Refusal | None:
    """Whether an undo keeps the commit off the branch, having named it by one of these ids."""
    for undo in lookup.latest_finished(records) if ids else ():
        if undo.state == "landed" and undo.undoes and undo.undoes[0].id in ids:
            hint = f"sluicectl undo {undo.id} lands it again"
            return Refusal("already_undone", f"{short(commit)} is undone already", hint)
    return None


def as_undone(records: Records, ask: Facts, tip: str, step: BranchChange) -> BranchChange | Refusal:
    """A commit from outside as an undo would revert it, or why it may not."""
    before = reverts_to(records, ask, tip, step.commit)
    return before if isinstance(before, Refusal) else replace(step, before=before)


def note_bystanders(records: Records) -> Records:
    """Give each such undo the heads that wait beside it, which its commit will name.

    They may have been cut from the branch while it had that commit. They land without it, as they were meant to.
    """
    waiting = lookup.waiting(records)
    for undo in (one for one in waiting if one.undoes and one.undoes[0].is_outside):
        records = put(records, undo.with_progress(bystanders=tuple(one.head for one in waiting if not one.undoes)))
    return records


def were_undone_since(records: Records, ask: Facts, pushed: Sequence[str], submission: Submission) -> bool:
    """Whether any of these commits was undone after the submission came, which then never asked for it back.

    An undo spares the heads that it knows of. This is for those that came too late to be named in it.
    """
    landed = (one for one in records.submissions.values() if pushed and one.state == "landed")
    later = (work for undo in landed if undo.outcome.given_in >= submission.admitted_in for work in undo.undoes)
    return any(
        ask(Contains(work.commit, commit)) and not ask(Contains(work.before, commit))
        for work in later
        if work.is_outside
        for commit in pushed
    )
