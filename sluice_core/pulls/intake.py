"""Bringing the queue up to date with one reading of a pull request.

| the pull request                                           | the queue                                          |
|------------------------------------------------------------|----------------------------------------------------|
| has the head of a submission that has no pull request      | links the two                                      |
| is asked for by a writer, or is ready under one that waits | submits its head                                   |
| is ready, and the policy has `auto`                        | submits its head, unless that was turned down      |
| has a new head, and still has the label                    | submits that, in place of the one that waits       |
| was unlabelled, cancelled, closed, retargeted or unstacked | withdraws its submission                           |

While a landing is being pushed, its pull requests are left alone. Whatever was asked meanwhile is acted on afterwards.
"""

from msgspec.structs import replace

from sluice_core.base.limits import MAX_NAME_CHARS
from sluice_core.base.names import make_id, submission_ref
from sluice_core.base.text import one_line
from sluice_core.checks import trust
from sluice_core.model.envelope import Arrival, Envelope
from sluice_core.model.forge import Event, Heard, PullRequest
from sluice_core.model.outcomes import Empty
from sluice_core.model.records import Records, TrackedPullRequest
from sluice_core.model.submissions import Submission
from sluice_core.pulls import answers, events, judging, links, requests, stacks, stops, undos
from sluice_core.pulls.reading import Reading
from sluice_core.pulls.requests import Asked
from sluice_core.pulls.withdrawing import stop_preparing, withdraw
from sluice_core.queue import lookup, order
from sluice_core.queue.admit import admit, refuse_orphans, resolve_replacements
from sluice_core.queue.outcomes import put

MAX_IDLE_FORKS_TRACKED = 500

_UNLABELLED = "its label was removed"
_WHY_UNLISTED = {"closed": "was closed", "merged": "was merged outside the queue", "open": "was given another base"}


def take_in(records: Records, reading: Reading) -> Records:
    pull, now, latest = reading.pull, reading.context.now, links.latest(records, reading.number)
    if (latest and links.is_being_pushed(records, latest)) or (pull.state == "open" and not pull.head):
        return records
    if pull.number in reading.listed:
        changed = _take_in_open(records, reading)
    elif pull.state == "merged" and latest and isinstance(latest.stage, Empty):
        changed = put(records, replace(latest, stage=replace(latest.stage, reason=_why_unlisted(pull))))
        if latest.stage.reason != _why_unlisted(pull):
            changed = links.relink(changed, latest.id, is_amended=True)
    elif latest and pull.state != "merged" and pull.head and stops.has_lost_its_label(records, reading):
        changed = withdraw(stops.make(records, latest), latest, _UNLABELLED, now)
    else:
        changed = withdraw(records, latest, _why_unlisted(pull), now, is_unasked=True)
    changed = undos.take_in(stops.note_head(changed, reading), reading)
    return changed if changed.counters.outcomes == records.counters.outcomes else refuse_orphans(changed, now)


def _why_unlisted(pull: PullRequest) -> str:
    return f"its pull request {_WHY_UNLISTED[pull.state]}"


def _take_in_open(records: Records, reading: Reading) -> Records:
    pull, before = reading.pull, records.forge.pull_requests.get(reading.number)
    head = before.head if before and pull.head in before.moves else pull.head
    known = stops.after_any_push(records, before or stops.as_kept(records, pull), reading, head)
    has_landed = (latest := links.latest(records, pull.number)) is not None and latest.work is not None
    asked = requests.read(
        reading.seen, known, head, reading.rules.label, reading.accounts, is_known=bool(before), has_landed=has_landed
    )
    if asked.action in ("new base", "closed", "unlabelled") and not links.queued(records, pull.number):
        asked = replace(asked, action="")  # A head that is submitted from a clone names its own branch.
    changed = links.track(records, pull.number, _with_base(records, reading, asked.tracked))
    changed = changed if before else stops.recall(changed, reading, is_asked_for=asked.action == "queue")
    for request, why in asked.refusals:
        changed = answers.give(changed, reading, request, why)
    changed = answers.to_outsiders(changed, reading, known.command)
    changed = _follow_request(_link_by_head(changed, reading, asked), reading, asked)
    changed = _approve(changed, reading, asked.approval) if asked.approval else changed
    if submission := links.queued(changed, pull.number):
        changed = _refresh(changed, reading, submission, asked)
    if (latest := links.latest(changed, pull.number)) and not latest.work:
        changed = links.relink(changed, latest.id, command=asked.tracked.command)  # They stay spent if it lands.
        if before and before.head != head and reading.rules.auto and stops.outlasts_a_push(changed, pull.number):
            changed = links.relink(changed, latest.id, is_amended=True)
    return changed if before or _is_worth_tracking(changed, reading) else records


def _is_worth_tracking(records: Records, reading: Reading) -> bool:
    """Whether anyone has asked for it. A fork's head is recorded even before, so that its first label can count."""
    known, pull = records.forge.pull_requests, reading.pull
    tracked = known[pull.number]
    is_commanded = any(map(events.is_command, reading.seen.events))
    if tracked.submission or is_commanded or tracked.is_stopped or tracked.stopped_at or pull.has(reading.rules.label):
        return True
    has_something_to_keep = not pull.branch or tracked.command != Heard()
    return has_something_to_keep and sum(not one.submission for one in known.values()) <= MAX_IDLE_FORKS_TRACKED


def _with_base(records: Records, reading: Reading, tracked: TrackedPullRequest) -> TrackedPullRequest:
    """Record its base, unless that is one which sluice gave it for a landing."""
    if tracked.retargeted and (tracked.submission in records.landing or stacks.is_to_put_back(records, reading)):
        return tracked
    return replace(tracked, base=reading.pull.base, retargeted=False)


def _has_submission(records: Records, number: int, head: str) -> bool:
    """Whether this head of the pull request is queued, or has landed."""
    latest = links.latest(records, number)
    if not latest or latest.head != head:
        return False
    return latest.state == "landed" or links.queued(records, number) is not None


def _link_by_head(records: Records, reading: Reading, asked: Asked) -> Records:
    number, head = reading.number, asked.tracked.head
    found = None if _has_submission(records, number, head) else links.without_pull_request(records).get(head)
    if not found or not _may_link(reading, found):
        return records
    old = links.queued(records, number)
    if not (old or asked.action) and (asked.tracked.is_stopped or not asked.label_stands):
        records = links.retrack(records, number, asked_by="", stopped_at="")  # That was for one that has ended.
    return _link(records, reading, found, old)


def _may_link(reading: Reading, submission: Submission) -> bool:
    """Anyone can open a pull request from a fork with any head. That must not hold up, or rename, a writer's work."""
    if reading.pull.branch:
        return True
    has_another = any(other.branch and other.head == reading.pull.head for other in reading.listed.values())
    return not has_another and (reading.rules.required or not submission.waiting)


def _follow_request(records: Records, reading: Reading, asked: Asked) -> Records:
    """Withdraw its submission, submit its head, or leave it as it is."""
    number, waiting = reading.number, links.queued(records, reading.number)
    if why := _why_not_queued(records, reading, asked):
        if not waiting and asked.request and asked.action == "queue":
            return answers.give(records, reading, asked.request, why)
        is_a_stop = asked.action == "cancel" or _is_unlabelled(records, reading, asked)
        records = stops.make(records, waiting) if waiting and is_a_stop else records
        return withdraw(records, waiting, why, reading.context.now, is_unasked=not is_a_stop)
    if _has_submission(records, number, asked.tracked.head):
        return records
    if asked.action == "queue" or _is_new_head(records, number, asked):
        return _submit(records, reading, asked.including)
    askers = order.askers_above(records, number)
    if askers - {"auto"}:
        return _submit_for_those_above(records, reading, has_a_merger="a merger" in askers)
    if reading.rules.auto and stops.may_be_queued_unasked(records, reading.pull):
        is_ready = judging.is_ready_by_itself(records, reading)
        return _submit(links.retrack(records, number, asked_by="auto"), reading) if is_ready else records
    return records


def _submit_for_those_above(records: Records, reading: Reading, *, has_a_merger: bool) -> Records:
    """One that can never land is submitted too, so that its refusal ends their wait."""
    if stacks.must_be_asked_for(records, reading):
        return records
    if stops.stands(records, reading.number):
        return stacks.refuse_those_above(records, reading)
    if not (judging.is_ready(records, reading) or judging.can_never_land(records, reading)):
        return records
    return _submit(links.retrack(records, reading.number, asked_by="a merger" if has_a_merger else ""), reading)


def _approve(records: Records, reading: Reading, command: Event) -> Records:
    """As `sluicectl approve` does with no key."""
    submission = links.queued(records, reading.number)
    if not submission or submission.id in records.landing:
        return answers.give(records, reading, command, "it is not waiting, so there is nothing to approve")
    if reading.tip.policy.approvers:
        why = f"the policy names approvers, so one of them must run sluicectl approve {submission.id}"
        return answers.give(records, reading, command, why)
    return put(records, submission.with_progress(approval=submission.progress.approval or trust.KEYLESS))


def _why_not_queued(records: Records, reading: Reading, asked: Asked) -> str:
    waiting, under = links.queued(records, reading.number), reading.under
    if asked.action == "cancel":
        return "it was cancelled on its pull request"
    if _is_unlabelled(records, reading, asked):
        return _UNLABELLED
    if asked.action == "new base":
        return "its pull request was given another base"
    if under is None or (waiting and not set(links.link_of(waiting).under) <= set(under)):
        return "a pull request under it has left its stack; check its base, and queue it again"
    tracked = records.forge.pull_requests[reading.number]
    if waiting and tracked.asked_by == "auto":
        return "" if reading.rules.auto else "the policy no longer has auto = true; say /sluice queue to queue it"
    return "its pull request was closed" if asked.action == "closed" else ""


def _is_unlabelled(records: Records, reading: Reading, asked: Asked) -> bool:
    if asked.action == "unlabelled":
        return asked.tracked.asked_by != "auto"
    return asked.action != "queue" and asked.had_label and stops.has_lost_its_label(records, reading)


def _is_new_head(records: Records, number: int, asked: Asked) -> bool:
    """Whether it was pushed while the last request stood. That lasts until the pull request shows the outcome."""
    latest = links.latest(records, number)
    if not latest or latest.head == asked.tracked.head:
        return False
    if links.queued(records, number):
        return True
    was_taken_back = latest.state in ("withdrawn", "undone") or asked.tracked.is_stopped
    return asked.label_stands and not was_taken_back and links.link_of(latest).shown == "queued"


def _submit(records: Records, reading: Reading, including: tuple[str, ...] = ()) -> Records:
    pull, now, old = reading.pull, reading.context.now, links.queued(records, reading.number)
    tracked = records.forge.pull_requests[pull.number]
    id = make_id(records.branch, f"#{pull.number}", tracked.head)
    while lookup.state_of(records, id):
        id = make_id(id)
    earlier = lookup.find(records, tracked.submission)
    envelope = Envelope(
        id=id,
        submitter=one_line(pull.author, MAX_NAME_CHARS) or "unknown",
        time=now,
        priority=old.priority if old else tracked.priority,
        after=old.after if old else (),
        including=including or (old.request.including if old else ()),
        source=f"pull/{pull.number}",
        source_branch=pull.branch,
        retry_of=earlier.id if earlier and earlier.state == "failed" and earlier.head == tracked.head else "",
    )
    records = stop_preparing(records, old, now) if old else records
    records = admit(records, [Arrival("", tracked.head, tracked.head, envelope)], now)
    new = records.submissions[id]
    if old and old.shown_head == new.head:  # Its author has taken the offer of a repair, which resets no limit.
        new = new.with_mending(failures=old.mending.failures, runs=old.mending.runs, rounds=old.mending.rounds)
    return _link(records, reading, new, old)


def _link(records: Records, reading: Reading, new: Submission, old: Submission | None) -> Records:
    """Make `new` the pull request's submission, in place of the `old` one that waited."""
    pull, now = reading.pull, reading.context.now
    records = links.retrack(records, pull.number, submission=new.id)
    tracked = records.forge.pull_requests[pull.number]
    if new.waiting and not pull.has(reading.rules.label) and tracked.asked_by != "auto":
        records = links.retrack(records, pull.number, labelling=True)
    if old and new.waiting:
        records, new = stop_preparing(records, old, now), new.with_request(replaces=(*new.request.replaces, old.id))
    else:
        records = withdraw(records, old, "its pull request has another head", now)
    records = links.relink(put(records, links.linked(new, pull)), new.id, gate=None, command=tracked.command)
    return stacks.note_queued(resolve_replacements(records, now), pull.number, new.id)


def _refresh(records: Records, reading: Reading, submission: Submission, asked: Asked) -> Records:
    """Bring a waiting submission's gates, message and priority up to date."""
    pull, tracked = reading.pull, records.forge.pull_requests[reading.number]
    if asked.action == "queue" and not pull.has(reading.rules.label):
        records = links.retrack(records, pull.number, labelling=True)
    if asked.sets_priority:
        submission = replace(submission, priority=tracked.priority)
    if not (records.intent and submission.id in records.landing):
        submission = stacks.placed(records, links.linked(submission, pull), reading.under or ())
        untrusted = not pull.branch and not tracked.trusted
        if not submission.request.ref and submission.request.source.startswith("pull/") and not untrusted:
            ref = submission_ref(reading.forge.prefix, records.branch, submission.id)
            submission = submission.with_request(ref=ref)
        records = links.relink(
            put(records, submission),
            submission.id,
            untrusted=untrusted,
            shows_all=stacks.shows_all(records, reading),
        )
        return judging.judge(records, reading, records.submissions[submission.id])
    # A gate that has closed since may be why the push is refused.
    is_judged = (
        bool(records.intent.refusal) and reading.seen.readiness is not None and pull.head == submission.shown_head
    )
    return judging.judge(put(records, submission), reading, submission) if is_judged else put(records, submission)
