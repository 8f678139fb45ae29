"""Commits that were pushed past the queue, and then force-pushed away, as for a password in one.

A head that was cut from the branch meanwhile must not bring them back. One that is such a commit itself asks for them.
Landings that the same force push took are `dropped` work.
"""

from collections.abc import Iterable, Sequence
from itertools import islice

from sluice_core.base.text import short
from sluice_core.model import changes
from sluice_core.model.context import StepContext
from sluice_core.model.facts import Contains, Diverge, Facts, IsAtHand, Own
from sluice_core.model.outcomes import Refused
from sluice_core.model.records import Records
from sluice_core.queue import history, lookup

MAX_PURGED = 200
MAX_OF_ONE_FORCE_PUSH = 90  # Under half of those, since a rewound branch notes both of its sides.
MAX_EVENTS_SEARCHED = 2_000

_ASKING = ("landed", "failed", "conflict")  # A fix may go on top of work that was rejected.


def note(records: Records, context: StepContext, old_tip: str, tip: str) -> Records:
    """Remember the direct pushes that `old_tip` has and `tip` lacks. This host may never have had the old tip.

    Of a long row, those are kept that the others contain, and the newest.
    """
    if context.ask(IsAtHand(old_tip)):
        lost = _from_git(context.ask, records.branch, old_tip, tip)
    else:
        lost = _from_events(records, context)
        lost += [] if old_tip == records.position.last_landing else [old_tip]
    lost = [*lost[:-1][: MAX_OF_ONE_FORCE_PUSH - 1], *lost[-1:]]
    return records.with_position(purged=tuple(dict.fromkeys((*records.position.purged, *lost)))[-MAX_PURGED:])


def carried(records: Records, ask: Facts, tip: str, head: str, heads: Iterable[str] = ()) -> list[str]:
    """Those that a head would bring back, oldest first, less any that was submitted, or is among `heads`.

    They need not be its own: a rewritten landing still speaks for the commits under its old head.
    """
    if not (purged := records.position.purged):
        return []
    own, since = ask(Own(head, tip)), ask(Diverge(head, tip)).commits
    found = [one for one in purged if (one in own.commits or one in since) and not ask(Contains(tip, one))]
    sent = (one.head for one in (lookup.latest_finished(records) if found else ()) if one.state in _ASKING)
    asking = [one for one in {*heads, *sent}.intersection(purged) if ask(IsAtHand(one))]
    found = [one for one in found if not any(ask(Contains(other, one)) for other in asking)]
    return [*(one for one in found if one not in own.commits), *(one for one in own.commits if one in found)]


def refusal(records: Records, lost: Sequence[str]) -> Refused | None:
    """For a head that has `carried` these."""
    if not lost:
        return None
    why = f"it is built on {short(lost[-1])}, which a force push took off {records.branch}"
    return Refused(reason=f"{why}; if that work is meant to land, submit that commit first", rebase_from=(lost[-1],))


def _from_git(ask: Facts, branch: str, old_tip: str, tip: str) -> list[str]:
    pushes = (one for one in changes.between(ask, tip, old_tip, branch) if not one.id and not changes.is_void(one))
    lost = {commit: parents for one in pushes for commit, parents in ask(Own(one.commit, one.before)).commits.items()}
    return sorted(lost, key=lambda commit: not lost.keys().isdisjoint(lost[commit]))


def _from_events(records: Records, context: StepContext) -> list[str]:
    """The direct pushes since the latest one that the branch still has."""
    lost: list[str] = []
    for event in islice(history.newest_first(records), MAX_EVENTS_SEARCHED):
        if event.event == "direct_push":
            if context.ask(IsAtHand(event.commit)) and context.is_on_branch(event.commit):
                break
            lost.append(event.commit)
    return [commit for commit in reversed(lost) if commit not in records.position.purged]
