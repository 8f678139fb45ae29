"""Whether an approval of a stacked pull request still covers all that it would land.

Its diff hid whatever the branch under it had. If that branch has lost a commit since, the commit would land through
this pull request, and nobody may have seen it. So the approval *lapses* at any later rewrite of that branch, unless the
head that was replaced is known, and the approved commit has nothing from it that was lost.
"""

from collections.abc import Iterator

from sluice_core.model.facts import Contains, Own
from sluice_core.model.forge import Review, Rewrite
from sluice_core.model.records import Records
from sluice_core.pulls import links
from sluice_core.pulls.reading import Reading


def has_lapsed(records: Records, reading: Reading, review: Review) -> bool:
    waiting = links.queued(records, reading.number)
    found_above = links.link_of(waiting).reviewed_above if waiting and waiting.shown_head == reading.pull.head else ""
    if found_above and _has_lost_nothing(records, reading, reading.pull.head, found_above):
        return False  # The forge may since have forgotten the rewrites, or the pull request under it.
    lower = records.forge.pull_requests.get(reading.lower.number) if reading.lower else None
    own_moves = lower.moves if lower else ()
    replaced = (one.replaced for one in _rewrites_since(records, reading, review) if one.replaced not in own_moves)
    return not all(_has_lost_nothing(records, reading, review.commit, head) for head in replaced)


def head_below(records: Records, reading: Reading) -> str:
    """The head of the one under it, as its author pushed it, or ""."""
    if not (lower := reading.lower):
        return ""
    tracked = records.forge.pull_requests.get(lower.number)
    return tracked.head if tracked and lower.head in tracked.moves else lower.head


def _rewrites_since(records: Records, reading: Reading, review: Review) -> Iterator[Rewrite]:
    """Those of each branch that may have been its base at the review. One that is not known may have lost anything."""
    later = [event for event in reading.seen.events if event.kind == "retargeted"][review.retargetings :]
    bases = {reading.pull.base, *(event.bases[0] if len(event.bases) > 1 else "" for event in later)}
    for base in sorted(bases - {records.branch}):
        yield from (one for one in reading.seen.rewrites.get(base, [Rewrite(review.at)]) if one.at >= review.at)


def _has_lost_nothing(records: Records, reading: Reading, commit: str, earlier_below: str) -> bool:
    """Whether all that `commit` has from an earlier head under it has landed, or is still under it."""
    ask, below = reading.context.ask, head_below(records, reading)
    if below and earlier_below == below:
        return True
    if not reading.forge.at_hand.issuperset((commit, earlier_below, below or commit)):
        return False
    hidden = (one for one in ask(Own(commit, reading.tip.commit)).commits if ask(Contains(earlier_below, one)))
    return all(below and ask(Contains(below, one)) for one in hidden)
