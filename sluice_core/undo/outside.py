"""Undoing a commit from outside the queue, which takes back only what came from outside.

A merge is reverted to the side that has the branch's landings. After `git pull` on a stale branch, that is not the
first parent. A commit that cannot be reverted without the work of a landed submission is refused.
"""

from msgspec.structs import replace

from sluice_core.model.records import Records
from sluice_core.queue import lookup
from sluice_core.queue.outcomes import put


def note_bystanders(records: Records) -> Records:
    """Give each such undo the heads that wait beside it, which its commit will name.

    They may have been cut from the branch while it had that commit. They land without it, as they were meant to.
    """
    waiting = lookup.waiting(records)
    for undo in (one for one in waiting if one.undoes and one.undoes[0].is_outside):
        records = put(records, replace(undo, bystanders=tuple(one.head for one in waiting if not one.undoes)))
    return records
