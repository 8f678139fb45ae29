"""What keeps a pull request from being queued unasked, by `auto` or for one on top of it: a cancel or an outcome.

It stands until a request, or a push that is known to have come later. A forge may show a head, or list a push, well
after what followed it. So only git can tell, whose fetch is newer than the reading. Git does not show a fork's branch,
so there a cancel stands until a request.
"""

from msgspec.structs import replace

from sluice_core.model.forge import PullRequest
from sluice_core.model.outcomes import Replaced, Withdrawn
from sluice_core.model.records import Records, TrackedPullRequest
from sluice_core.pulls import links
from sluice_core.pulls.reading import Reading
from sluice_core.queue import lookup


def may_be_queued_unasked(records: Records, pull: PullRequest) -> bool:
    tracked = records.forge.pull_requests.get(pull.number)
    if not tracked or pull.draft:
        return not pull.draft
    last = lookup.find(records, tracked.submission)
    return not (tracked.asked_by == "cancel" or tracked.stopped_at or (last and last.head == tracked.head))


def note(records: Records, reading: Reading) -> Records:
    """It has been turned down, with whatever its author had pushed by now."""
    tracked = records.forge.pull_requests[reading.number]
    pushed = tracked.head if reading.pushed in tracked.moves else reading.pushed
    return links.retrack(records, reading.number, stopped_at=pushed or "")


def after_any_push(tracked: TrackedPullRequest, reading: Reading, head: str) -> TrackedPullRequest:
    is_current = not reading.pull.branch or reading.pushed == reading.pull.head
    if not is_current or tracked.stopped_at in ("", head):
        return tracked
    return replace(tracked, stopped_at="", asked_by="" if tracked.asked_by == "cancel" else tracked.asked_by)


def recall(records: Records, reading: Reading) -> Records:
    """A pull request is forgotten while it is closed, or is for another branch. The outcome of its head is not."""
    head = reading.pull.head
    of_head = lookup.by_commit(records, [head]).get(head, ())
    own = (one for one in of_head if one.pull_request and one.pull_request.number == reading.number)
    last = max(own, key=lambda one: one.number, default=None)
    if not last or isinstance(last.stage, Replaced) or (isinstance(last.stage, Withdrawn) and last.stage.is_unasked):
        return records
    return links.retrack(records, reading.number, stopped_at=head)
