"""Commits that were pushed past the queue, and then force-pushed away, as for a password in one.

A head that was cut from the branch meanwhile must not bring them back. One that is such a commit itself asks for them.
Landings that the same force push took are `dropped` work.
"""

from collections.abc import Iterable, Sequence
from itertools import islice

from sluice_core.base.text import short
from sluice_core.model import changes
from sluice_core.model.context import StepContext
from sluice_core.model.facts import Facts, IsAtHand, Own
from sluice_core.model.outcomes import Refused
from sluice_core.model.ownership import Ownership, with_ancestors
from sluice_core.model.records import Records
from sluice_core.queue import history

MAX_PURGED = 200
MAX_OF_ONE_FORCE_PUSH = 50
MAX_EVENTS_SEARCHED = 2_000


def note(records: Records, context: StepContext, old_tip: str, tip: str) -> Records:
    """Of a long row, the oldest are kept, since the others contain them. This host may never have had the old tip."""
    has_it = context.ask(IsAtHand(old_tip))
    lost = _from_git(context.ask, records.branch, old_tip, tip) if has_it else _from_events(records, context)
    kept = (*records.position.purged, *lost[:MAX_OF_ONE_FORCE_PUSH])
    return records.with_position(purged=tuple(dict.fromkeys(kept))[-MAX_PURGED:])


def carried(records: Records, own: Ownership, heads: Iterable[str] = ()) -> list[str]:
    """Those among its own commits, oldest first, less any that one of these submitted heads asks for."""
    purged = frozenset(records.position.purged)
    asked_for = with_ancestors(own.commits, purged.intersection(heads))
    return [commit for commit in own.commits if commit in purged and commit not in asked_for]


def refusal(records: Records, lost: Sequence[str]) -> Refused | None:
    """For a head that has `carried` these."""
    if not lost:
        return None
    why = f"it is built on {short(lost[-1])}, which a force push took off {records.branch}"
    return Refused(reason=f"{why}; if that work is meant to land, submit that commit first", rebase_from=(lost[-1],))


def _from_git(ask: Facts, branch: str, old_tip: str, tip: str) -> list[str]:
    by_sluice = (one for one in changes.between(ask, tip, old_tip, branch) if one.id or changes.is_void(one))
    landed = {commit for one in by_sluice for commit in ask(Own(one.commit, one.before)).commits}
    return [commit for commit in ask(Own(old_tip, tip)).commits if commit not in landed]


def _from_events(records: Records, context: StepContext) -> list[str]:
    """The direct pushes since the latest one that the branch still has."""
    lost: list[str] = []
    for event in islice(history.newest_first(records), MAX_EVENTS_SEARCHED):
        if event.event == "direct_push":
            if context.ask(IsAtHand(event.commit)) and context.is_on_branch(event.commit):
                break
            lost.append(event.commit)
    return [commit for commit in reversed(lost) if commit not in records.position.purged]
