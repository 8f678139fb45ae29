"""Stacks of pull requests. One waits until all those under it are queued, and then lands after them."""

from collections.abc import Sequence

from msgspec.structs import replace

from sluice_core.model.forge import Retarget
from sluice_core.model.records import Records
from sluice_core.model.submissions import Submission
from sluice_core.pulls import events, links
from sluice_core.pulls.reading import Reading
from sluice_core.queue import dropped, lookup, order
from sluice_core.queue.outcomes import put, refuse


def awaited(records: Records) -> set[int]:
    """The pull requests that are to be queued once they are ready, since one above them waits."""
    return {number for one in lookup.waiting(records) if one.pull_request for number in one.pull_request.under}


def placed(records: Records, submission: Submission, under: Sequence[int]) -> Submission:
    """The submission, landing after those of `under` that are queued, and waiting for the others."""
    below = {number: _standing_for(records, number) for number in reversed(under)}
    after = dict.fromkeys(order.successor(records, id) for id in submission.after)
    new = [id for id in below.values() if id and id not in after]
    link = replace(links.link_of(submission), under=tuple(number for number, id in below.items() if not id))
    return replace(submission, after=(*submission.after, *new), pull_request=link)


def shows_all(records: Records, reading: Reading) -> bool:
    """Whether it is against the branch itself, and not by sluice's retargeting of a stack."""
    last = [event for event in reading.seen.events if event.kind == "retargeted"][-1:]
    is_direct = reading.under == () and reading.pull.base == records.branch
    return is_direct and all(events.is_new_base(reading.seen, one, reading.accounts) for one in last)


def must_be_asked_for(records: Records, reading: Reading) -> bool:
    """Whether one on top of it was asked for, and that does not queue this one, since its base has been changed."""
    is_awaited = bool(order.askers_above(records, reading.number) - {"auto"})
    return is_awaited and any(events.is_new_base(reading.seen, one, reading.accounts) for one in reading.seen.events)


def note_queued(records: Records, number: int, id: str) -> Records:
    """The pull request `number` now has the submission `id`, so those above it land after that."""
    for upper in lookup.waiting(records):
        if (link := upper.pull_request) and number in link.under:
            link = replace(link, under=tuple(other for other in link.under if other != number))
            records = put(records, replace(upper, after=(*upper.after, id), pull_request=link))
    return records


def refuse_those_above(records: Records, reading: Reading) -> Records:
    """This one is stopped, and a request for one on top of it does not overrule that."""
    why = f"it is built on #{reading.number}, which {dropped.NEEDS_QUEUEING} before this"
    for upper in lookup.waiting(records):
        if upper.pull_request and reading.number in upper.pull_request.under:
            records = refuse(records, upper, why, reading.context.now)
    return records


def is_to_put_back(records: Records, reading: Reading) -> bool:
    """Whether sluice retargeted it for a landing that was dropped, while what it was stacked on has yet to land."""
    tracked = records.forge.pull_requests.get(reading.number)
    if not (tracked and tracked.retargeted and reading.under) or Retarget in reading.seen.given_up:
        return False
    lower = links.latest(records, reading.under[0])
    return reading.pull.base == records.branch and not (lower and lower.state == "landed")


def _standing_for(records: Records, number: int) -> str | None:
    """The id of the submission that brings this pull request's work, or has brought it."""
    tracked = records.forge.pull_requests.get(number)
    id = order.successor(records, tracked.submission) if tracked else ""
    if tracked and (last := lookup.find(records, id)) and not last.waiting and last.head != tracked.head:
        return None  # It has been pushed to since, and the diffs above it hide that work too.
    return id if lookup.state_of(records, id) in ("queued", "landed", "empty") else None
