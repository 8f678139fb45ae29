"""Finishing rejected work with `submit --replaces`: which submissions it may name, and what it keeps of them.

It takes a rejected submission whose head may be handed out. Unless it gives its own, it keeps their message, and lands
after what they were to land after, or after whatever has taken the place of that. It does not wait for what nobody can
finish, such as work that was withdrawn.
"""

from collections.abc import Sequence

from sluice_core.base.limits import MAX_AFTER
from sluice_core.base.refusal import Refusal
from sluice_core.base.text import some
from sluice_core.intake.retry import standing_for, why_withheld
from sluice_core.model.facts import Facts
from sluice_core.model.records import Records
from sluice_core.model.reports import FinishingReport
from sluice_core.model.submissions import Submission
from sluice_core.queue import kept_heads, lookup, lost_work, order, same_work


def finishing(records: Records, olds: Sequence[Submission], after: Sequence[str]) -> FinishingReport | Refusal:
    """`after` is what the new submission names itself."""
    if refusal := next(filter(None, map(_why_not, olds)), None):
        return refusal
    ids = [old.id for old in olds]
    standing = {} if after else {id: standing_for(records, id) for old in olds for id in old.after if id not in ids}
    if lacking := [id for id, heir in standing.items() if heir is None and _can_be_finished(records, id)]:
        hint = f"finish {lacking[0]} first, or name it in --replaces too if this has its work; or give another --after"
        return Refusal("not_landed", f"{some(ids)} was to land after {some(lacking)}, which did not land", hint)
    after = after or list(dict.fromkeys(filter(None, standing.values())))
    if len(after) > MAX_AFTER:
        return Refusal("usage", f"these were to land after more than {MAX_AFTER} others", "give --after")
    left = {one.id for one in same_work.unlanded(records)}
    return {
        "after": list(after),
        "message": next((old.request.message for old in olds if old.request.message), ""),
        "taken": [id for id in ids if id not in left],
    }


def rebase_past_force_push(records: Records, ask: Facts, tip: str, old: Submission) -> tuple[str, ...]:
    """What a rebase must leave behind, if its head has work that a force push took off the branch. Otherwise nothing.

    Such a head is handed out only as it is: a cherry-pick or a squash of it would hide that work from the queue.
    """
    lost = lost_work.carried(records, ask, tip, old)
    return lost.rebase_from or tuple(lost.unwanted)[-1:]


def _can_be_finished(records: Records, id: str) -> bool:
    found = lookup.find(records, order.successor(records, id))
    return found is not None and not _why_not(found)


def _why_not(old: Submission) -> Refusal | None:
    if not kept_heads.is_rejected(old):
        message = f"--replaces takes a rejected submission, and {old.id} is {'an undo' if old.undoes else old.state}"
        hint = f"sluicectl wait {old.id}, or withdraw it" if old.waiting else "leave --replaces out"
        return Refusal("not_rejected", message, f"{hint}; sluicectl unlanded lists those that it takes")
    if refusal := why_withheld(old):
        return Refusal(refusal.code, refusal.message, f"{refusal.hint}; or leave --replaces out")
    return None
