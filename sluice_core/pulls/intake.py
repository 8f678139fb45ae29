"""Bringing the queue up to date with one reading of a pull request.

| the pull request                                           | the queue                                          |
|------------------------------------------------------------|----------------------------------------------------|
| has the head of a submission that has no pull request      | links the two                                      |
| is asked for by a writer, or is ready under one that waits | submits its head                                   |
| has a new head, and still has the label                    | submits that, in place of the one that waits       |
| lost the label, was cancelled or closed, or left its stack | withdraws its submission                           |

While a landing is being pushed, its pull requests are left alone. Whatever was asked meanwhile is acted on afterwards.
"""

from msgspec.structs import replace

from sluice_core.base.limits import MAX_NAME_CHARS
from sluice_core.base.names import make_id, submission_ref
from sluice_core.base.text import one_line
from sluice_core.landing import intents
from sluice_core.model.envelope import Arrival, Envelope
from sluice_core.model.outcomes import Withdrawn
from sluice_core.model.records import Records, TrackedPullRequest
from sluice_core.model.submissions import Submission
from sluice_core.pulls import gates, links, requests, stacks
from sluice_core.pulls.reading import Reading
from sluice_core.pulls.requests import Accounts, Asked
from sluice_core.queue import lookup
from sluice_core.queue.admit import admit, refuse_orphans, resolve_replacements
from sluice_core.queue.outcomes import conclude, put

MAX_IDLE_FORKS_TRACKED = 500

_WHY_UNLISTED = {"closed": "was closed", "merged": "was merged outside the queue", "open": "was given another base"}


def take_in(records: Records, reading: Reading) -> Records:
    pull, now, latest = reading.pull, reading.context.now, links.latest(records, reading.number)
    if (latest and links.is_being_pushed(records, latest)) or (pull.state == "open" and not pull.head):
        return records
    if pull.number in reading.listed:
        changed = _take_in_open(records, reading)
    else:
        changed = withdraw(records, latest, f"its pull request {_WHY_UNLISTED[pull.state]}", now)
    return changed if changed.counters.outcomes == records.counters.outcomes else refuse_orphans(changed, now)


def withdraw(records: Records, submission: Submission | None, why: str, now: float) -> Records:
    if not submission or not submission.waiting:
        return records
    records = _stop_preparing(records, submission, now)
    if (intent := records.intent) and submission.id in intent.members:
        return replace(records, intent=intents.withdraw(intent, submission.id) or intent)
    return conclude(records, submission, Withdrawn(reason=why), now)


def _take_in_open(records: Records, reading: Reading) -> Records:
    pull, before = reading.pull, records.forge.pull_requests.get(reading.number)
    head = before.head if before and pull.head in before.moves else pull.head
    asked = requests.read(reading.seen, before, head, reading.rules.label, Accounts(reading.context.cards))
    changed = links.track(records, pull.number, _with_base(records, reading, asked.tracked))
    changed = _follow_request(_link_by_head(changed, reading, head), reading, asked)
    if submission := links.queued(changed, pull.number):
        changed = _refresh(changed, reading, submission, asked)
    return changed if before or _is_worth_tracking(changed, reading) else records


def _is_worth_tracking(records: Records, reading: Reading) -> bool:
    """Whether anyone has asked for it. A fork's head is recorded even before, so that its first label can count."""
    known, pull = records.forge.pull_requests, reading.pull
    if known[pull.number].submission or known[pull.number].command or pull.has(reading.rules.label):
        return True
    return not pull.branch and sum(not one.submission for one in known.values()) <= MAX_IDLE_FORKS_TRACKED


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


def _link_by_head(records: Records, reading: Reading, head: str) -> Records:
    found = None if _has_submission(records, reading.number, head) else links.without_pull_request(records).get(head)
    if not found or not _may_link(reading, found):
        return records
    return _link(records, reading, found, links.queued(records, reading.number))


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
        if not waiting and asked.action == "queue":
            return links.retrack(records, number, note=why)
        return withdraw(records, waiting, why, reading.context.now)
    if _has_submission(records, number, asked.tracked.head):
        return records
    if asked.action == "queue" or _is_new_head(records, number, asked) or _is_wanted_from_above(records, reading):
        return _submit(records, reading)
    return records


def _why_not_queued(records: Records, reading: Reading, asked: Asked) -> str:
    waiting, under = links.queued(records, reading.number), reading.under
    if asked.action == "cancel":
        return "it was cancelled on its pull request"
    if under is None or (waiting and not set(links.link_of(waiting).under) <= set(under)):
        return "a pull request under it has left its stack; check its base, and queue it again"
    is_label_due = records.forge.pull_requests[reading.number].labelling or asked.action == "queue"
    if waiting and not (reading.pull.has(reading.rules.label) or is_label_due):
        return "its label was removed"
    return ""


def _is_new_head(records: Records, number: int, asked: Asked) -> bool:
    """Whether it was pushed while the last request stood. That lasts until the pull request shows the outcome."""
    latest = links.latest(records, number)
    if not latest or latest.head == asked.tracked.head:
        return False
    if links.queued(records, number):
        return True
    was_taken_back = latest.state in ("withdrawn", "undone")
    return asked.label_stands and not was_taken_back and links.link_of(latest).shown == "queued"


def _is_wanted_from_above(records: Records, reading: Reading) -> bool:
    readiness, is_wanted = reading.seen.readiness, reading.number in stacks.awaited(records)
    return is_wanted and readiness is not None and not gates.unmet(reading.pull, readiness, reading.rules)


def _submit(records: Records, reading: Reading) -> Records:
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
        including=old.request.including if old else (),
        source=f"pull/{pull.number}",
        source_branch=pull.branch,
        retry_of=earlier.id if earlier and earlier.state == "failed" and earlier.head == tracked.head else "",
    )
    records = _stop_preparing(records, old, now) if old else records
    records = admit(records, [Arrival("", tracked.head, tracked.head, envelope)], now)
    return _link(records, reading, records.submissions[id], old)


def _link(records: Records, reading: Reading, new: Submission, old: Submission | None) -> Records:
    """Make `new` the pull request's submission, in place of the `old` one that waited."""
    pull, now = reading.pull, reading.context.now
    records = links.retrack(records, pull.number, submission=new.id)
    if new.waiting and not pull.has(reading.rules.label):
        records = links.retrack(records, pull.number, labelling=True)
    if old and new.waiting:
        records, new = _stop_preparing(records, old, now), new.with_request(replaces=(*new.request.replaces, old.id))
    else:
        records = withdraw(records, old, "its pull request has another head", now)
    records = links.relink(put(records, links.linked(new, pull)), new.id, gate=None)
    return stacks.note_queued(resolve_replacements(records, now), pull.number, new.id)


def _refresh(records: Records, reading: Reading, submission: Submission, asked: Asked) -> Records:
    """Bring a waiting submission's gates, message and priority up to date."""
    pull, readiness, tracked = reading.pull, reading.seen.readiness, records.forge.pull_requests[reading.number]
    if asked.action == "queue" and not pull.has(reading.rules.label):
        records = links.retrack(records, pull.number, labelling=True)
    if asked.sets_priority:
        submission = replace(submission, priority=tracked.priority)
        records = put(records, submission)
    is_judged = readiness is not None and pull.head == submission.head
    if records.intent and submission.id in records.landing:
        if records.intent.refusal and is_judged:  # A gate that has closed since may be why the push is refused.
            return links.relink(records, submission.id, gate=_gate(reading, submission))
        return records

    submission = stacks.placed(records, links.linked(submission, pull), reading.under or ())
    untrusted = not pull.branch and not tracked.trusted
    if not submission.request.ref and submission.request.source.startswith("pull/") and not untrusted:
        submission = submission.with_request(ref=submission_ref(reading.forge.prefix, records.branch, submission.id))
    reviewed = is_judged and reading.rules.reviews_approve_ci and gates.is_reviewed(reading.seen)
    records, gate = put(records, submission), _gate(reading, submission)
    return links.relink(records, submission.id, gate=gate, untrusted=untrusted, reviewed=reviewed)


def _gate(reading: Reading, submission: Submission) -> str | None:
    """What it waits for on the forge. None if its reviews and statuses were not read."""
    pull, readiness = reading.pull, reading.seen.readiness
    if pull.head != submission.head:
        return "its branch to be put back, after a landing that was dropped"
    if reading.pushed not in (None, pull.head):
        return "the forge to show its latest push"
    return gates.unmet(pull, readiness, reading.rules) if readiness else None


def _stop_preparing(records: Records, submission: Submission, now: float) -> Records:
    """Drop its landing, if nobody may have pushed that yet."""
    return intents.drop(records, now) if links.is_being_prepared(records, submission) else records
