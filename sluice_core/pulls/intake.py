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
from sluice_core.model.context import StepContext
from sluice_core.model.envelope import Arrival, Envelope
from sluice_core.model.forge import ForgeView, PullRequest, Seen
from sluice_core.model.outcomes import Withdrawn
from sluice_core.model.records import Records, TrackedPullRequest
from sluice_core.model.submissions import Submission
from sluice_core.policy.model import PullRequestRules
from sluice_core.pulls import gates, links, requests, stacks
from sluice_core.pulls.requests import Accounts, Asked
from sluice_core.queue import lookup
from sluice_core.queue.admit import admit, refuse_orphans, resolve_replacements
from sluice_core.queue.outcomes import conclude, put

MAX_IDLE_FORKS_TRACKED = 500


def take_in(records: Records, context: StepContext, rules: PullRequestRules, seen: Seen) -> Records:
    forge, number = context.view.forge, seen.pull.number
    assert forge and forge.listed is not None
    latest = links.latest(records, number)
    if (latest and is_being_pushed(records, latest)) or (seen.pull.state == "open" and not seen.pull.head):
        return records
    if number in forge.listed:
        changed = _take_in_open(records, context, rules, seen)
    else:
        ended = {"closed": "was closed", "merged": "was merged outside the queue", "open": "was given another base"}
        changed = withdraw(records, latest, f"its pull request {ended[seen.pull.state]}", context.now)
    return changed if changed.counters.outcomes == records.counters.outcomes else refuse_orphans(changed, context.now)


def is_being_pushed(records: Records, submission: Submission) -> bool:
    intent = records.intent
    return bool(intent and submission.id in intent.members and not (intent.refusal or intent.preparing))


def withdraw(records: Records, submission: Submission | None, why: str, now: float) -> Records:
    if not submission or not submission.waiting:
        return records
    records = _stop_preparing(records, submission, now)
    if (intent := records.intent) and submission.id in intent.members:
        return replace(records, intent=intents.withdraw(intent, submission.id) or intent)
    return conclude(records, submission, Withdrawn(reason=why), now)


def without_pull_request(records: Records) -> dict[str, Submission]:
    """By head: the submissions that a pull request with that head would be linked to. One that waits comes first."""
    found = (one for one in records.submissions.values() if not one.pull_request and not one.undoes)
    known = [one for one in found if one.state in ("queued", "landed") and one.id not in records.landing]
    return {one.head: one for one in sorted(known, key=lambda one: (one.waiting, -one.number))}


def may_link(forge: ForgeView, rules: PullRequestRules, pull: PullRequest, submission: Submission) -> bool:
    """Anyone can open a pull request from a fork with any head. That must not hold up, or rename, a writer's work."""
    if pull.branch:
        return True
    has_another = any(other.branch and other.head == pull.head for other in (forge.listed or {}).values())
    return not has_another and (rules.required or not submission.waiting)


def _take_in_open(records: Records, context: StepContext, rules: PullRequestRules, seen: Seen) -> Records:
    pull, before = seen.pull, records.forge.pull_requests.get(seen.pull.number)
    head = before.head if before and pull.head in before.moves else pull.head
    request = requests.read(seen, before, head, rules.label, Accounts(context.cards))
    changed = links.track(records, pull.number, _with_base(records, context, request.tracked, seen))
    changed = _follow_request(changed, context, rules, seen, request)
    if (latest := links.latest(changed, pull.number)) and links.is_queued(changed, latest):
        changed = _refresh(changed, context, rules, seen, latest, request)
    return changed if before or _is_worth_tracking(changed, pull, rules) else records


def _is_worth_tracking(records: Records, pull: PullRequest, rules: PullRequestRules) -> bool:
    """A fork's head is recorded before anyone asks, so that the first label on it can count."""
    known = records.forge.pull_requests
    if known[pull.number].submission or known[pull.number].command or pull.has(rules.label):
        return True
    return not pull.branch and sum(not one.submission for one in known.values()) <= MAX_IDLE_FORKS_TRACKED


def _with_base(records: Records, context: StepContext, tracked: TrackedPullRequest, seen: Seen) -> TrackedPullRequest:
    if tracked.retargeted and (tracked.submission in records.landing or stacks.is_to_put_back(records, context, seen)):
        return tracked
    return replace(tracked, base=seen.pull.base, retargeted=False)


def _follow_request(
    records: Records, context: StepContext, rules: PullRequestRules, seen: Seen, request: Asked
) -> Records:
    forge, pull, head, now = context.view.forge, seen.pull, request.tracked.head, context.now
    assert forge
    latest = links.latest(records, pull.number)
    has_head = latest and latest.head == head and (links.is_queued(records, latest) or latest.state == "landed")
    if not has_head and (found := without_pull_request(records).get(head)) and may_link(forge, rules, pull, found):
        records = _link(records, seen, found, latest if links.is_queued(records, latest) else None, rules, now)
        latest, has_head = records.submissions[found.id], True
    waiting, tracked = latest if links.is_queued(records, latest) else None, records.forge.pull_requests[pull.number]
    if why := _why_not_queued(forge, rules, seen, replace(request, tracked=tracked), waiting):
        records = withdraw(records, waiting, why, now)
        is_unheeded = request.action == "queue" and not waiting
        return links.track(records, pull.number, replace(tracked, note=why)) if is_unheeded else records
    is_replaced = latest and latest.head != head and (waiting or (request.label_stands and _ended_unseen(latest)))
    if not has_head and (request.action == "queue" or is_replaced or _is_wanted_from_above(records, seen, rules)):
        records, id = _submit(records, pull, tracked, waiting, now)
        return _link(records, seen, records.submissions[id], waiting, rules, now)
    return records


def _why_not_queued(
    forge: ForgeView, rules: PullRequestRules, seen: Seen, request: Asked, waiting: Submission | None
) -> str:
    under = forge.under[seen.pull.number]
    if request.action == "cancel":
        return "it was cancelled on its pull request"
    if under is None or (waiting and not set(links.link_of(waiting).under) <= set(under)):
        return "a pull request under it has left its stack; check its base, and queue it again"
    if waiting and not (seen.pull.has(rules.label) or request.tracked.labelling or request.action == "queue"):
        return "its label was removed"
    return ""


def _ended_unseen(submission: Submission) -> bool:
    """Whether it got an outcome by itself that the pull request does not show yet. The label is then still valid."""
    return submission.state not in ("withdrawn", "undone") and links.link_of(submission).shown == "queued"


def _is_wanted_from_above(records: Records, seen: Seen, rules: PullRequestRules) -> bool:
    is_wanted = seen.pull.number in stacks.awaited(records)
    return is_wanted and seen.readiness is not None and not gates.unmet(seen.pull, seen.readiness, rules)


def _submit(
    records: Records, pull: PullRequest, tracked: TrackedPullRequest, old: Submission | None, now: float
) -> tuple[Records, str]:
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
    return admit(records, [Arrival("", tracked.head, tracked.head, envelope)], now), id


def _link(
    records: Records, seen: Seen, new: Submission, old: Submission | None, rules: PullRequestRules, now: float
) -> Records:
    pull, tracked = seen.pull, records.forge.pull_requests[seen.pull.number]
    labelling = tracked.labelling or (new.waiting and not pull.has(rules.label))
    records = links.track(records, pull.number, replace(tracked, submission=new.id, labelling=labelling))
    if old and not new.waiting:
        records = withdraw(records, records.submissions[old.id], "its pull request has another head", now)
    elif old:
        records, new = _stop_preparing(records, old, now), new.with_request(replaces=(*new.request.replaces, old.id))
    records = links.relink(put(records, links.linked(new, pull)), new.id, gate=None)
    return stacks.note_queued(resolve_replacements(records, now), pull.number, new.id)


def _refresh(
    records: Records,
    context: StepContext,
    rules: PullRequestRules,
    seen: Seen,
    submission: Submission,
    request: Asked,
) -> Records:
    """Bring a waiting submission's gates, message and priority up to date."""
    forge, pull, tracked = context.view.forge, seen.pull, records.forge.pull_requests[seen.pull.number]
    assert forge
    if request.action == "queue" and not pull.has(rules.label):
        records = links.track(records, pull.number, replace(tracked, labelling=True))
    if request.sets_priority:
        records = put(records, submission := replace(submission, priority=tracked.priority))
    if submission.id in records.landing:
        is_refused = records.intent is not None and bool(records.intent.refusal)
        is_judged = is_refused and seen.readiness is not None and pull.head == submission.head
        return (
            links.relink(records, submission.id, gate=_gate(context, rules, seen, submission)) if is_judged else records
        )
    submission = stacks.placed(records, links.linked(submission, pull), forge.under[pull.number] or ())
    untrusted = not pull.branch and not tracked.trusted
    if not submission.request.ref and submission.request.source.startswith("pull/") and not untrusted:
        submission = submission.with_request(ref=submission_ref(forge.prefix, records.branch, submission.id))
    gate = _gate(context, rules, seen, submission)
    may_count = rules.reviews_approve_ci and pull.head == submission.head
    reviewed = may_count and seen.readiness is not None and gates.is_reviewed(pull, seen.readiness)
    return links.relink(put(records, submission), submission.id, gate=gate, untrusted=untrusted, reviewed=reviewed)


def _gate(context: StepContext, rules: PullRequestRules, seen: Seen, submission: Submission) -> str | None:
    pull = seen.pull
    if pull.head != submission.head:
        return "its branch to be put back, after a landing that was dropped"
    if context.view.branches.get(pull.branch, pull.head) != pull.head:
        return "the forge to show its latest push"
    return gates.unmet(pull, seen.readiness, rules) if seen.readiness else None


def _stop_preparing(records: Records, submission: Submission, now: float) -> Records:
    intent = records.intent
    is_prepared_for = intent and intent.preparing and submission.id in intent.members
    return intents.drop(records, now) if is_prepared_for else records
