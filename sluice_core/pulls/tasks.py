"""What must be done on the forge so that one pull request shows what the records say.

Tasks follow from the difference between the two, and nothing is remembered of those that were done. So any peer can
take over at any point: it reads the pull request, and does what is left.
"""

from collections.abc import Iterator

from sluice_core.checks.keys import Tip
from sluice_core.model.context import StepContext
from sluice_core.model.forge import (
    AddLabel,
    Close,
    Comment,
    DeleteComment,
    FetchHead,
    MarkMerged,
    MoveBranch,
    RemoveLabel,
    Reopen,
    Retarget,
    Seen,
    Task,
)
from sluice_core.model.records import Records
from sluice_core.model.submissions import Submission
from sluice_core.policy.model import PullRequestRules
from sluice_core.pulls import comment, intake, links, preparing, requests, stacks
from sluice_core.pulls.requests import Accounts
from sluice_core.report.status import Reporter

MAX_MERGE_DETECTION_S = 60
MAX_LATE_MOVE_S = 120


def rules_of(tip: Tip) -> PullRequestRules:
    """A pull request that removes the table from the policy must still be shown as merged."""
    return tip.policy.pull_requests or PullRequestRules()


def due(records: Records, context: StepContext, tip: Tip, seen: Seen) -> tuple[Task, ...]:
    """In the order in which they are to be done."""
    found = () if seen.is_deleted else _due(records, context, tip, seen)
    return tuple(task for task in found if type(task) not in seen.given_up)


def awaits_the_forge(records: Records, context: StepContext, seen: Seen) -> bool:
    """Whether there is nothing to do for a landed pull request but to see what the forge does next."""
    landed = links.latest(records, seen.pull.number)
    if not landed or not _is_to_finish(context, seen, landed) or seen.pull.state != "open":
        return False
    if is_past_detection(context, landed):
        return False
    if not _has_landed_head(context, seen, landed):
        return seen.pull.head in _heads(landed)  # Its branch has moved on, and the forge does not show that yet.
    return seen.merging == "detected" and seen.pull.base == records.branch and context.is_on_branch(seen.pull.head)


def is_past_detection(context: StepContext, landed: Submission) -> bool:
    return not landed.is_unshown or context.waited(("forge", "merged", landed.id), MAX_MERGE_DETECTION_S)


def _due(records: Records, context: StepContext, tip: Tip, seen: Seen) -> Iterator[Task]:
    forge, pull, intent = context.view.forge, seen.pull, records.intent
    assert forge and forge.listed is not None
    latest = links.latest(records, pull.number)
    if latest and intent and intent.preparing and latest.id in intent.members:
        yield from preparing.tasks(records, context, seen, latest)
        return
    if latest and intake.is_being_pushed(records, latest):
        return
    if latest and _is_to_finish(context, seen, latest) and _has_landed_head(context, seen, latest):
        yield from _finish(records, context, tip, seen, latest)
        return
    if not latest or latest.id not in records.landing:
        yield from _reverse(records, context, seen)
    if pull.state == "open" and pull.number not in forge.listed:
        return  # It belongs to another branch's queue now.
    if latest and latest.waiting and latest.id in context.out_of_reach and _may_be_fetched(latest):
        yield FetchHead(latest.head)
    yield from _comment(records, context, tip, seen)
    yield from _label(records, context, rules_of(tip).label, seen, latest)


def _is_to_finish(context: StepContext, seen: Seen, submission: Submission) -> bool:
    """Whether it has landed, and its pull request is still to be marked. One that was reopened by hand is left."""
    if not submission.work or not context.is_on_branch(submission.work.commit):
        return False
    was_never_closed = seen.pull.state == "open" and all(event.kind != "closed" for event in seen.events)
    return links.link_of(submission).shown not in ("landed", "undone") or was_never_closed


def _heads(landed: Submission) -> tuple[str, str]:
    assert landed.work
    return landed.head, landed.work.commit


def _has_landed_head(context: StepContext, seen: Seen, landed: Submission) -> bool:
    """A head that has moved since the intent is never marked merged, closed or deleted."""
    return {seen.pull.head, context.view.branches.get(seen.pull.branch, seen.pull.head)} <= set(_heads(landed))


def _finish(records: Records, context: StepContext, tip: Tip, seen: Seen, landed: Submission) -> Iterator[Task]:
    forge, pull = context.view.forge, seen.pull
    assert forge and forge.listed is not None and landed.work
    above = [other.number for other in forge.listed.values() if pull.branch and other.base == pull.branch]
    yield from (Retarget(records.branch, number) for number in above)
    can_be_marked = seen.merging == "call" and MarkMerged not in seen.given_up and pull.state != "merged"
    if can_be_marked and (pull.state == "open" or Reopen not in seen.given_up):
        if pull.state == "closed":
            yield Reopen()
        if pull.base != records.branch:
            yield Retarget(records.branch)
        yield MarkMerged(pull.head, landed.work.commit)
        return
    yield from _comment(records, context, tip, seen)
    if pull.state == "open":
        if not awaits_the_forge(records, context, seen):
            yield Close(pull.head)
    elif rules_of(tip).delete_branch and seen.may_change_branch and not above and pull.branch in context.view.branches:
        yield MoveBranch(pull.branch, context.view.branches[pull.branch], None)


def may_still_be_moved(records: Records, context: StepContext, number: int) -> bool:
    """A push that seemed lost may arrive after its branch was put back, since that gives it its lease again."""
    tracked, latest = records.forge.pull_requests.get(number), links.latest(records, number)
    if not tracked or not tracked.moves or (latest and (latest.waiting or latest.work)):
        return False
    return not context.waited(("forge", "moved", number), MAX_LATE_MOVE_S)


def _reverse(records: Records, context: StepContext, seen: Seen) -> Iterator[Task]:
    """Put back what was changed for a landing that was dropped."""
    if not (tracked := records.forge.pull_requests.get(seen.pull.number)):
        return
    now = context.view.branches.get(seen.pull.branch)
    if now and now in tracked.moves and not context.is_on_branch(now):
        yield MoveBranch(seen.pull.branch, now, tracked.head)
    if stacks.is_to_put_back(records, context, seen):
        yield Retarget(tracked.base)


def _may_be_fetched(submission: Submission) -> bool:
    link = links.link_of(submission)
    return not link.untrusted and not link.under and submission.request.pin == submission.head


def _comment(records: Records, context: StepContext, tip: Tip, seen: Seen) -> Iterator[Task]:
    if not (
        text := comment.write(
            records, Reporter.of_records(records, context.cards, context.now, tip.policy), tip, seen.pull
        )
    ):
        return
    own = requests.own_comments(seen, Accounts(context.cards))
    if not own:
        yield Comment(text)
    elif (shown := own[0].text.replace("\r\n", "\n").strip()) != text:
        is_waiting = links.is_queued(records, links.latest(records, seen.pull.number))
        yield Comment(text, own[0].id, is_minor=is_waiting and comment.differs_only_in_progress(shown, text))
    yield from (DeleteComment(event.id) for event in own[1:])  # A request that timed out may have got through later.


def _label(records: Records, context: StepContext, label: str, seen: Seen, latest: Submission | None) -> Iterator[Task]:
    """The label is on while a submission waits. On a fork sluice adds none that could pass for a writer's consent."""
    tracked, adding = records.forge.pull_requests.get(seen.pull.number), requests.label_adding(seen, label)
    if not tracked:
        return
    if latest and links.is_queued(records, latest):
        if tracked.labelling and not seen.pull.has(label) and not links.link_of(latest).untrusted:
            yield AddLabel(label)
    elif adding and seen.pull.state != "merged" and not awaits_the_forge(records, context, seen):
        is_landed = latest is not None and latest.state == "landed" and seen.pull.state == "closed"
        if not is_landed and (adding.id <= tracked.label_event or seen.pull.state == "closed"):
            yield RemoveLabel(label)
