"""What keeps a pull request from being queued unasked: by `auto`, for one on top of it, or for its new head.

A cancel, the removal of its label and `sluicectl withdraw` all make the same *stop*. It outlasts a closing, and stands
until a request, or a push that changes the work and is known to have come later. A forge may show a head, or list a
push, well after what followed it. So only git can tell, whose fetch is newer than the reading. Git does not show a
fork's branch, so there a stop stands until a request.

Any other outcome keeps only `auto` from queueing that head again.
"""

from msgspec.structs import replace

from sluice_core.model.forge import Heard, PullRequest
from sluice_core.model.outcomes import Replaced, Withdrawn
from sluice_core.model.records import KeptStop, Records, TrackedPullRequest
from sluice_core.model.submissions import Submission
from sluice_core.pulls import events, links, reviews
from sluice_core.pulls.reading import Reading
from sluice_core.queue import lookup

MAX_STOPS_KEPT = 500  # Of pull requests that are closed, or are for another branch.


def stands(records: Records, number: int) -> bool:
    tracked = records.forge.pull_requests.get(number)
    return tracked is not None and tracked.is_stopped


def may_be_queued_unasked(records: Records, pull: PullRequest) -> bool:
    tracked = records.forge.pull_requests.get(pull.number)
    if not tracked or pull.draft:
        return not pull.draft
    last = lookup.find(records, tracked.submission)
    return not (tracked.is_stopped or tracked.stopped_at or (last and last.head == tracked.head))


def made(tracked: TrackedPullRequest) -> TrackedPullRequest:
    return replace(tracked, asked_by="stop", stopped_at="")


def make(records: Records, submission: Submission) -> Records:
    """Someone is taking the submission out of the queue, so its pull request is stopped."""
    link = submission.pull_request
    if not link or not (tracked := records.forge.pull_requests.get(link.number)):
        return records
    return links.track(records, link.number, made(tracked))


def has_lost_its_label(records: Records, reading: Reading) -> bool:
    """Whether it waits, and someone has taken off the label that it had."""
    tracked, label = records.forge.pull_requests.get(reading.number), reading.rules.label
    if not tracked or not links.queued(records, reading.number) or tracked.asked_by == "auto":
        return False
    seen, accounts = reading.seen, reading.accounts
    addings = events.of_label(seen.events, label, "labelled")
    since = events.after_last(seen.events, addings)
    is_moved = any(events.is_new_base(seen, one, accounts) for one in since)
    if is_moved and any(map(accounts.made, events.of_label(since, label))):
        return False  # The queue of its new base has taken off a label that was void.
    was_added = any(one.id > tracked.label_event for one in addings)
    return not reading.pull.has(label) and (was_added or not tracked.labelling)


def note_head(records: Records, reading: Reading) -> Records:
    """A new stop is for whatever its author had pushed by now."""
    tracked = records.forge.pull_requests.get(reading.number)
    if not tracked or not tracked.is_stopped or tracked.stopped_at:
        return records
    pushed = tracked.head if reading.pushed in tracked.moves else reading.pushed
    return links.retrack(records, reading.number, stopped_at=pushed or "")


def after_any_push(records: Records, tracked: TrackedPullRequest, reading: Reading, head: str) -> TrackedPullRequest:
    is_current = not reading.pull.branch or reading.pushed == reading.pull.head
    if not is_current or tracked.stopped_at in ("", head):
        return tracked
    if not tracked.is_stopped:
        return replace(tracked, stopped_at="")
    if not reviews.can_compare(reading, tracked.stopped_at):
        return tracked
    if reviews.is_the_same_change(records, reading, tracked.stopped_at):
        return replace(tracked, stopped_at=head)
    return replace(tracked, stopped_at="", asked_by="")


def outlasts_a_push(records: Records, number: int) -> bool:
    """Whether it stands, though the head is no longer the one that was withdrawn."""
    latest = links.latest(records, number)
    if not latest or latest.state != "withdrawn" or not stands(records, number):
        return False
    return latest.head != records.forge.pull_requests[number].head


def keep(records: Records, reading: Reading) -> Records:
    """A pull request is forgotten while it is closed, or is for another branch. Its stop is not, nor that one ended."""
    tracked, latest = records.forge.pull_requests[reading.number], links.latest(records, reading.number)
    has_ended = reading.pull.state == "merged" or (latest and latest.work)
    if has_ended or not (tracked.is_stopped or tracked.command.cancels):
        return records
    new = KeptStop(tracked.is_stopped, tracked.stopped_at, tracked.command.cancels)
    kept = {**records.forge.stops, reading.number: new}
    staying = sorted(kept, key=lambda number: (kept[number].stands, number))[-MAX_STOPS_KEPT:]
    return records.with_forge(stops={number: kept[number] for number in staying})


def as_kept(records: Records, pull: PullRequest) -> TrackedPullRequest:
    """All that is known of one that is not tracked."""
    kept = records.forge.stops.get(pull.number, KeptStop())
    tracked = TrackedPullRequest(head=pull.head, base=pull.base, command=Heard(cancels=kept.cancels))
    return replace(made(tracked), stopped_at=kept.head) if kept.stands else tracked


def recall(records: Records, reading: Reading, *, is_asked_for: bool) -> Records:
    """It is tracked again, and the outcome of its head still counts."""
    if reading.number in (kept := records.forge.stops):
        records = records.with_forge(stops={number: one for number, one in kept.items() if number != reading.number})
    head, tracked = reading.pull.head, records.forge.pull_requests[reading.number]
    of_head = lookup.by_commit(records, [head]).get(head, ())
    own = (one for one in of_head if one.pull_request and one.pull_request.number == reading.number)
    last = max(own, key=lambda one: one.number, default=None)
    if not last or isinstance(last.stage, Replaced) or (isinstance(last.stage, Withdrawn) and last.stage.is_unasked):
        return records
    return records if is_asked_for or tracked.is_stopped else links.retrack(records, reading.number, stopped_at=head)
