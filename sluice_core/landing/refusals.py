"""Finding the member for whose sake the remote refuses a landing, as for a protected file.

The host that was refused twice pushes the empty commit that cancels the landing. If the remote refuses that too, no
member is the cause: the landing stands, and the branch is held. If it takes it, a lone member is refused when:

- the remote's words name a path that it changes; or
- it was refused before, and the remote has since taken others.

Otherwise those whose path is named, or else all, are *turned away*: they go behind the others, and are each pushed
alone. With nobody else to try, or once that has happened a few times with no landing between, the branch is held.

Even one that is named costs an empty commit: until the branch moves, another peer's push could still land it.
"""

import re

from msgspec.structs import replace

from sluice_core.base.limits import MAX_REASON_CHARS
from sluice_core.base.text import one_line
from sluice_core.model.blockers import awaits_someone
from sluice_core.model.context import StepContext
from sluice_core.model.facts import Diverge
from sluice_core.model.intents import Inquiry, Intent
from sluice_core.model.outcomes import Refused
from sluice_core.model.records import Records
from sluice_core.model.submissions import TurnedAway
from sluice_core.plan.bars import Bars
from sluice_core.policy.model import Policy
from sluice_core.queue import lookup, order
from sluice_core.queue.admit import refuse_orphans
from sluice_core.queue.outcomes import conclude, put

MAX_TURNED_AWAY_IN_A_ROW = 4

_PREFIXES = re.compile(r"\b(remote|error): ")
# Any refusal may have these words, so a file of such a name is not named by them.
_USUAL_WORDS = frozenset(
    ["branch", "commit", "declined", "error", "failed", "file", "hook", "pre-receive", "protected", "push", "remote"]
)


def in_short(words: str) -> str:
    """The remote's words, as people are shown them."""
    return one_line(_PREFIXES.sub("", words), MAX_REASON_CHARS) or "refused"


def inquiry_for(records: Records, context: StepContext, policy: Policy, intent: Intent, words: str) -> Inquiry | None:
    """What an empty commit could show, now that this host has been refused the landing with these words."""
    if intent.refuses_any or intent.cancelled:
        return None
    host, members = context.card.host, intent.members
    paths = {work.id: context.ask(Diverge(work.commit, work.before)).paths for work in intent.works}
    named = [id for id in members if any(_is_named(path, words.casefold(), records.branch) for path in paths[id])]
    earlier = records.submissions[members[0]].progress.turned_away if len(members) == 1 else None
    if len(members) == 1 and (named or (earlier and earlier.last_landing != records.position.last_landing)):
        return Inquiry(host=host, suspects=members, is_proven=True)
    if named and not any(records.submissions[id].progress.turned_away for id in named):
        return Inquiry(host=host, suspects=tuple(named), are_named=True)  # That happens to each only once.
    if records.position.cancelled_in_a_row >= MAX_TURNED_AWAY_IN_A_ROW:
        return None
    has_others = len(members) > 1 or _could_another_land(records, context, policy, members)
    return Inquiry(host=host, suspects=tuple(named) or members) if has_others else None


def without_inquiry(intent: Intent, *, refuses_any: bool) -> Intent:
    """The empty commit was refused, or its host has not pushed it."""
    assert intent.cancelled and intent.inquiry
    stage = None if intent.inquiry.is_only_cause else replace(intent.cancelled, inquiry=None)
    return replace(intent, stage=stage, refuses_any=refuses_any)


def conclude_inquiry(records: Records, intent: Intent, now: float) -> Records:
    """The remote has taken the empty commit, and the intent is dropped."""
    assert intent.inquiry
    waiting = [one for one in lookup.waiting(records) if one.id in intent.inquiry.suspects]
    if not intent.inquiry.is_proven:
        for member in waiting:
            times = member.progress.turned_away.times if member.progress.turned_away else 0
            away = TurnedAway(times=times + 1, last_landing=records.position.last_landing)
            records = put(records, member.with_progress(turned_away=away))
        count = records.position.cancelled_in_a_row
        return records.with_position(cancelled_in_a_row=count if intent.inquiry.are_named else count + 1)
    for culprit in waiting:
        why = f"the remote refuses it on {records.branch}: {intent.refusal}"
        records = conclude(records, culprit, Refused(reason=why, is_by_remote=True), now)
    for other in (one for one in lookup.waiting(records) if one.progress.turned_away):
        records = put(records, other.with_progress(turned_away=None))
    return refuse_orphans(records, now)


def _is_named(path: str, words: str, branch: str) -> bool:
    path = path.casefold()
    if path not in words or path in _USUAL_WORDS or path == branch.casefold():
        return False
    return re.search(rf"(?<![\w./-]){re.escape(path)}(?![\w/-]|\.\w)", words) is not None


def _could_another_land(records: Records, context: StepContext, policy: Policy, members: tuple[str, ...]) -> bool:
    bars, graph = Bars(records, context.cards, policy), order.dependencies(records)
    others = (id for id, found in bars.of_each.items() if not any(map(awaits_someone, found)))
    return not records.pause and any(set(members).isdisjoint(order.dependencies_first([id], graph)) for id in others)
