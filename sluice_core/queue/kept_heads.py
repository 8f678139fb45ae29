"""Keeping heads on the remote with no ref for each, so that work which was handed in is not lost.

- The head of a rejected submission is kept. Its own ref is deleted only after that.
- It is let go after 14 days, or at once if the submission is withdrawn. Past MAX_KEPT_HEADS, the oldest go sooner.
- Its age is no difference of two dates, since either could be wrong. Peers count the days one by one as they pass.
"""

from collections.abc import Container, Iterable

from msgspec.structs import replace

from sluice_core.model.kept import Holder, Kept, KeptHead
from sluice_core.model.outcomes import Rejected
from sluice_core.model.records import Records
from sluice_core.model.submissions import Submission
from sluice_core.queue import lookup

MAX_KEPT_HEADS = 10_000
DAY_S = 86_400
# Two more than are promised: a head may come at the very end of its first day, and a clock that jumps may add one.
DAYS_COUNTED = 16

Name = tuple[str, str]  # A submission's branch and id.


def is_rejected(submission: Submission) -> bool:
    """Whether it has a head, and an outcome after which its submitter still needs that."""
    return isinstance(submission.stage, Rejected) and not submission.undoes


def going_with(records: Records, withdrawn: Submission) -> list[Submission]:
    """The rejected submissions whose head a withdrawal drops: itself, or those of which it was another try."""
    if is_rejected(withdrawn):
        return [withdrawn]
    same = lookup.by_commit(records, [withdrawn.head]).get(withdrawn.head, [])
    earlier = (one for one in same if one.number < withdrawn.number and one.submitter == withdrawn.submitter)
    return list(filter(is_rejected, earlier))


def dropped_with(records: Records, id: str) -> list[str]:
    """Those whose head was dropped lately by the withdrawal of this one, and itself if its own has been."""
    dropped = ((one.id, one.stage) for one in records.submissions.values() if one.is_head_dropped)
    return [other for other, stage in dropped if isinstance(stage, Rejected) and id in (other, stage.dropped_with)]


def holders(kept: Kept) -> dict[Name, Holder]:
    return {(one.branch, one.id): one.holder for one in kept.heads}


def is_due(submission: Submission, holder: Holder | None) -> bool:
    """Whether the head of this rejected submission has yet to be taken in, or to be let go."""
    return holder is None or (submission.is_head_dropped and holder != "nothing")


def with_heads(kept: Kept, heads: Iterable[KeptHead], host: str, now: float) -> Kept:
    """Take these in. One that is known already stays as it is, unless it is to be held by nothing."""
    if not kept.heads:
        kept = Kept(counted_by=host, counted_at=now)
    known = {(one.branch, one.id): one for one in kept.heads}
    for new in heads:
        if (new.branch, new.id) not in known or new.holder == "nothing":
            known[new.branch, new.id] = replace(new, day=kept.day, at=now)
    return replace(kept, heads=tuple(known.values())[-MAX_KEPT_HEADS:])


def has_a_day_passed(kept: Kept, watched_s: float, host: str, now: float | None) -> bool:
    """A peer knows that it has, once it has watched the count stand still for so long on its monotonic clock.

    So that hosts which never run for a whole day still count, the one that counted last may go by its own wall clock
    once each time that it starts. It then gives that as `now`.
    """
    return watched_s >= DAY_S or (now is not None and host == kept.counted_by and now - kept.counted_at >= DAY_S)


def needs_counting(kept: Kept, in_sight: Container[Name]) -> bool:
    """Whether another day could change anything. If not, none is counted, so that an idle fleet pushes nothing."""
    return any(one.holder != "nothing" or (one.branch, one.id) not in in_sight for one in kept.heads)


def next_day(kept: Kept, host: str, now: float, in_sight: Container[Name]) -> Kept:
    """Count one day, and let go of what is too old. Those `in_sight` stay noted, or they would be taken in anew."""
    day, heads = kept.day + 1, []
    for one in kept.heads:
        if day - one.day < DAYS_COUNTED:
            heads.append(one)
        elif (one.branch, one.id) in in_sight:
            heads.append(replace(one, holder="nothing"))
    return Kept(heads=tuple(heads), day=day, counted_by=host, counted_at=now)
