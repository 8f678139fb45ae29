"""What must be done on the forge so that one pull request shows what the records say.

Tasks follow from the difference between the two, and nothing is remembered of those that were done. So any peer can
take over at any point: it reads the pull request, and does what is left.
"""

from collections.abc import Iterator

from sluice_core.model.context import StepContext
from sluice_core.model.forge import (
    AddLabel,
    Close,
    FetchHead,
    MarkMerged,
    MoveBranch,
    RemoveLabel,
    Reopen,
    Retarget,
    Task,
)
from sluice_core.model.records import Records
from sluice_core.model.submissions import Submission
from sluice_core.pulls import comment, events, links, offers, preparing, showing, stacks
from sluice_core.pulls.reading import Reading

MAX_MERGE_DETECTION_S = 60
MAX_LATE_MOVE_S = 120


def due(records: Records, reading: Reading) -> tuple[Task, ...]:
    """Its tasks, in the order in which they are to be done."""
    found = () if reading.seen.is_deleted else (*_due(records, reading), *showing.answers(records, reading))
    return tuple(task for task in found if type(task) not in reading.seen.given_up)


def awaits_the_forge(records: Records, reading: Reading) -> bool:
    """Whether there is nothing to do for a landed pull request but to see what the forge does next."""
    pull, context, landed = reading.pull, reading.context, links.latest(records, reading.number)
    if not landed or not _is_to_finish(reading, landed) or pull.state != "open" or is_past_detection(context, landed):
        return False
    if not _has_landed_head(reading, landed):
        return pull.head in _heads(landed)  # Its branch has moved on, and the forge does not show that yet.
    return reading.seen.merging == "detected" and pull.base == records.branch and context.is_on_branch(pull.head)


def is_past_detection(context: StepContext, landed: Submission) -> bool:
    """Whether the forge has had its time to notice the merge by itself."""
    return not landed.is_unshown or context.waited(("forge", "merged", landed.id), MAX_MERGE_DETECTION_S)


def may_still_be_moved(records: Records, context: StepContext, number: int) -> bool:
    """Whether its branch must still be watched, after a landing that was dropped.

    A push that seemed lost may arrive after the branch was put back, since that gives it its lease again.
    """
    tracked, latest = records.forge.pull_requests.get(number), links.latest(records, number)
    if not tracked or not tracked.moves or (latest and (latest.waiting or latest.work)):
        return False
    return not context.waited(("forge", "moved", number), MAX_LATE_MOVE_S)


def _due(records: Records, reading: Reading) -> Iterator[Task]:
    latest = links.latest(records, reading.number)
    if latest and links.is_being_prepared(records, latest):
        yield from preparing.tasks(records, reading, latest)
    elif latest and links.is_being_pushed(records, latest):
        return
    elif latest and _is_to_finish(reading, latest) and _has_landed_head(reading, latest):
        yield from _finish(records, reading, latest)
        yield from showing.status(records, reading)
    else:
        if not latest or latest.id not in records.landing:
            yield from _move_branch(records, reading, latest)
            yield from _put_base_back(records, reading)
        if reading.pull.state == "open" and reading.number not in reading.listed:
            yield from showing.parting(records, reading)
            yield from _without_queue(reading)
            yield from showing.status(records, reading)
            return  # It is for another branch.
        if latest and _is_to_fetch(reading.context, latest):
            yield FetchHead(latest.head)
        comments = list(showing.comments(records, reading))
        yield from (*comments, *_label(records, reading))
        yield from showing.status(records, reading, has_news=bool(comments))


def _without_queue(reading: Reading) -> Iterator[Task]:
    """Tell whoever has labelled it, if its branch takes no pull requests. A label that was for another comes off."""
    seen, label = reading.seen, reading.rules.label
    if not (branch := reading.forge.unserved.get(reading.number)) or not (adding := events.label_adding(seen, label)):
        return
    if adding.by_writer:
        yield from showing.kept_as(reading, comment.without_queue(branch))
    if any(event.kind == "retargeted" for event in events.after_last(seen.events, [adding])):
        yield RemoveLabel(label)


def _is_to_finish(reading: Reading, submission: Submission) -> bool:
    """Whether it has landed, and its pull request is still to be marked. One that was reopened by hand is left."""
    if not submission.work or not reading.context.is_on_branch(submission.work.commit):
        return False
    was_never_closed = reading.pull.state == "open" and all(event.kind != "closed" for event in reading.seen.events)
    return links.link_of(submission).shown not in ("landed", "undone") or was_never_closed


def _heads(landed: Submission) -> tuple[str, ...]:
    """The head that landed, and the commits that sluice may have moved its branch to."""
    assert landed.work
    return landed.head, landed.shown_head, landed.work.commit


def _has_landed_head(reading: Reading, landed: Submission) -> bool:
    """Whether nothing was pushed since. A head that has moved is never marked merged, closed or deleted."""
    return reading.pull.head in _heads(landed) and reading.pushed in (None, *_heads(landed))


def _finish(records: Records, reading: Reading, landed: Submission) -> Iterator[Task]:
    """Retarget those above it, and mark it as merged. If the forge will not have that, close it."""
    seen, pull = reading.seen, reading.pull
    assert landed.work
    above = [other.number for other in reading.listed.values() if pull.branch and other.base == pull.branch]
    yield from (Retarget(records.branch, number) for number in above)
    can_be_marked = seen.merging == "call" and MarkMerged not in seen.given_up and pull.state != "merged"
    if can_be_marked and (pull.state == "open" or Reopen not in seen.given_up):
        if pull.state == "closed":
            yield Reopen()
        if pull.base != records.branch:
            yield Retarget(records.branch)
        yield MarkMerged(pull.head, landed.work.commit)
        return
    yield from showing.comments(records, reading)
    if pull.state == "open":
        if not awaits_the_forge(records, reading):
            yield Close(pull.head)
    elif reading.rules.delete_branch and seen.may_change_branch and not above and reading.pushed:
        yield MoveBranch(pull.branch, reading.pushed, None)


def _move_branch(records: Records, reading: Reading, latest: Submission | None) -> Iterator[Task]:
    """To the offer of its repair; or back, after a landing or an offer that was dropped."""
    tracked, pushed = records.forge.pull_requests.get(reading.number), reading.pushed
    if not tracked or not pushed or pushed not in (tracked.head, *tracked.moves):
        return
    own = latest if latest and latest.head == tracked.head and (latest.waiting or latest.work) else None
    if (own and pushed == own.shown_head) or reading.context.is_on_branch(pushed):
        return
    if own and own.shown_head in tracked.moves and offers.is_to_be_pushed(records, reading, own):
        yield MoveBranch(reading.pull.branch, pushed, own.shown_head)
    elif pushed != tracked.head:
        yield MoveBranch(reading.pull.branch, pushed, tracked.head)


def _put_base_back(records: Records, reading: Reading) -> Iterator[Task]:
    if (tracked := records.forge.pull_requests.get(reading.number)) and stacks.is_to_put_back(records, reading):
        yield Retarget(tracked.base)


def _is_to_fetch(context: StepContext, submission: Submission) -> bool:
    """Whether only its pull request has its head, which this peer lacks and may look at."""
    if not submission.waiting or submission.id not in context.out_of_reach:
        return False
    link = links.link_of(submission)
    return not link.untrusted and not link.under and submission.request.pin == submission.head


def _label(records: Records, reading: Reading) -> Iterator[Task]:
    """The label is on while a submission waits. On a fork sluice adds none that could pass for a writer's consent."""
    pull, label = reading.pull, reading.rules.label
    if not (tracked := records.forge.pull_requests.get(pull.number)):
        return
    if waiting := links.queued(records, pull.number):
        if tracked.labelling and not pull.has(label) and not links.link_of(waiting).untrusted:
            yield AddLabel(label)
        return
    adding = events.label_adding(reading.seen, label)
    if not adding or pull.state == "merged" or awaits_the_forge(records, reading):
        return
    if pull.state == "open":
        is_spent = adding.id <= tracked.label_event  # A newer one is a request that is yet to be acted on.
    else:
        is_spent = not ((latest := links.latest(records, pull.number)) and latest.state == "landed")
    if is_spent:
        yield RemoveLabel(label)
