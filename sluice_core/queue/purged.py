"""Commits that were pushed past the queue, and then force-pushed away, as for a password in one.

A head that was cut from the branch meanwhile must not bring them back. One that is such a commit itself asks for them.
"""

from collections.abc import Iterable

from sluice_core.model.facts import Facts, IsAtHand, Own
from sluice_core.model.ownership import Ownership, with_ancestors
from sluice_core.model.records import Records

MAX_PURGED = 200
MAX_OF_ONE_FORCE_PUSH = 50


def note(records: Records, ask: Facts, old_tip: str, tip: str) -> Records:
    """Of a long row, the oldest are kept, since the others contain them. This host may never have had the old tip."""
    lost = list(ask(Own(old_tip, tip)).commits)[:MAX_OF_ONE_FORCE_PUSH] if ask(IsAtHand(old_tip)) else []
    return records.with_position(purged=tuple(dict.fromkeys((*records.position.purged, *lost, old_tip)))[-MAX_PURGED:])


def carried(records: Records, own: Ownership, heads: Iterable[str] = ()) -> list[str]:
    """Those among its own commits, oldest first, less any that one of these submitted heads asks for."""
    purged = frozenset(records.position.purged)
    asked_for = with_ancestors(own.commits, purged.intersection(heads))
    return [commit for commit in own.commits if commit in purged and commit not in asked_for]
