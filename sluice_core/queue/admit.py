"""Admission: from submission refs to submissions. It needs no merge, so commands and readers do it too.

An id is admitted once, ever. One fetch's arrivals go in by envelope time, then id, and only then are
replacements resolved, so a wrong clock can do no more than reorder them.
"""

from collections import Counter
from collections.abc import Collection, Container, Iterable

from msgspec.structs import replace

from sluice_core.base.limits import MAX_ADMITTED_PER_ROUND, MAX_WAITING
from sluice_core.base.names import spare_ref
from sluice_core.model.context import StepContext
from sluice_core.model.envelope import Arrival
from sluice_core.model.outcomes import Replaced
from sluice_core.model.records import Records
from sluice_core.model.submissions import Request, Submission
from sluice_core.queue import dropped, ids, lookup, order
from sluice_core.queue.outcomes import conclude, put, refuse

MAX_WAITING_WHEN_FULL = 10  # For each submitter, so that one flood does not turn the others away.
MAX_OVERTAKES = 200


def unadmitted(records: Records, arrivals: Iterable[Arrival]) -> list[Arrival]:
    """While the records are lost, what may be a peer's own ref waits to see whether they are restored."""
    is_lost = records.hold is not None and records.hold.kind == "records_lost"
    identified = (ids.identify(records, one) for one in arrivals if not (is_lost and ids.is_named_like_a_pin(one)))
    return [arrival for arrival in identified if lookup.state_of(records, arrival.envelope.id) is None]


def names_submitter(records: Records, arrival: Arrival) -> Submission | None:
    """The submission whose submitter this arrival corrects. A peer that saw the push first knew only the e-mail."""
    envelope = arrival.envelope
    known = records.submissions.get(envelope.id)
    if not known or not known.request.source.startswith("refs/heads/") or arrival.ref == known.request.ref:
        return None
    is_same_push = (known.head, known.request.source) == (arrival.head, envelope.source)
    return known if is_same_push and envelope.named and known.submitter != envelope.submitter else None


def admit(records: Records, arrivals: Collection[Arrival], now: float) -> Records:
    new = sorted(unadmitted(records, arrivals), key=lambda arrival: (arrival.envelope.time, arrival.envelope.id))
    records = _admit_new(records, new, now) if new else records
    for arrival in arrivals:
        if (known := names_submitter(records, arrival)) and known.id not in records.landing:
            records = put(records, replace(known, submitter=arrival.envelope.submitter))
    return records


def _admit_new(records: Records, new: list[Arrival], now: float) -> Records:
    senders = Counter((one.submitter, one.request.pin == one.head) for one in lookup.waiting(records))
    waiting = senders.total()
    for arrival in _fair_share(new):
        if arrival.envelope.id in records.submissions:
            continue
        records = enqueue(records, _out_of_the_way(_submission(arrival, now), records.branch), ahead=waiting)
        defect = arrival.defect
        has_few = senders[_sender(arrival)] < MAX_WAITING_WHEN_FULL
        if waiting >= (2 * MAX_WAITING if has_few else MAX_WAITING):
            defect = f"{MAX_WAITING} submissions are waiting already; submit again when some have landed"
        if defect:
            records = refuse(records, records.submissions[arrival.envelope.id], defect, now)
        else:
            waiting += 1
            senders[_sender(arrival)] += 1
            records = _forget_failure(records, arrival.envelope.retry_of)
    return resolve_replacements(records, now)


def _sender(arrival: Arrival) -> tuple[str, bool]:
    """Bare heads are counted apart, since their submitter is only whoever made the commit."""
    return arrival.envelope.submitter, arrival.pin == arrival.head


def _fair_share(new: list[Arrival]) -> list[Arrival]:
    """The arrivals to admit in this round. If there are too many, senders take turns, so a flood delays only itself."""
    sent: Counter[tuple[str, bool]] = Counter()
    turns = []
    for place, arrival in enumerate(new):
        sent[_sender(arrival)] += 1
        turns.append((sent[_sender(arrival)], place))
    return [new[place] for place in sorted(place for _, place in sorted(turns)[:MAX_ADMITTED_PER_ROUND])]


def enqueue(records: Records, submission: Submission, ahead: int) -> Records:
    """Put a submission at the back of a queue that has `ahead` waiting."""
    counters = records.counters
    submission = submission.with_progress(due=counters.outcomes + ahead + MAX_OVERTAKES)
    records = put(records, replace(submission, number=counters.admitted + 1, admitted_in=records.seq + 1))
    return records.with_counters(admitted=counters.admitted + 1, first_id=counters.first_id or submission.id)


def resolve_replacements(records: Records, now: float) -> Records:
    """Replace what newer heads supersede. One that is landing is replaced only if its intent is dropped."""
    waiting = [one for one in lookup.waiting(records) if one.request.source or one.request.replaces]
    pairs = [(old, new.id) for new in waiting for old in new.request.replaces]
    latest: dict[str, str] = {}
    for new in waiting:
        if new.request.source in latest:
            pairs.append((latest[new.request.source], new.id))
        if new.request.source:
            latest[new.request.source] = new.id
    for old_id, new_id in pairs:
        old, heir = records.submissions.get(old_id), order.successor(records, new_id)
        if old and old.waiting and old_id not in records.landing and heir != old_id:
            records = conclude(records, old, Replaced(reason=f"replaced by {new_id}", by=new_id), now)
        elif old_id in records.landing:
            records = call_off_if_refused(records)
    return records


def call_off_if_refused(records: Records) -> Records:
    """Cancel a landing that the remote refuses. It may be stuck for days, and must not win over later commands."""
    intent = records.intent
    return replace(records, intent=intent.called_off()) if intent and intent.refusal else records


def refuse_orphans(records: Records, now: float) -> Records:
    """Refuse each submission that depends on one which will never land."""
    while True:
        outcomes = records.counters.outcomes
        for submission in lookup.waiting(records):
            if submission.id in records.landing:
                continue
            if withdrawn := dropped.withdrawn_below(records, submission):
                records = dropped.refuse(records, submission, withdrawn, now)
            elif why := _orphaned(records, submission):
                records = refuse(records, submission, why, now)
        if records.counters.outcomes == outcomes:
            if (id := order.in_a_cycle(records)) is None or id in records.landing:
                return records
            why = "it lands after itself, by way of `after` or a stack"
            records = refuse(records, records.submissions[id], why, now)


def refuse_unknown_afters(records: Records, context: StepContext) -> Records:
    """An id in `after` gets one more fetch to turn up."""
    is_settled = context.view.settled and not context.followup.again
    for submission in lookup.waiting(records):
        if unknown := order.unknown_afters(records, submission):
            if is_settled and submission.admitted_in <= records.seq:
                why = f"it lands after {unknown[0]}, which was never submitted to {records.branch}"
                records = refuse(records, submission, why, context.now)
            else:
                context.followup.again = True
    return records


def _orphaned(records: Records, submission: Submission) -> str:
    for id, state in lookup.dropped_out(records, order.lands_after(records, submission)).items():
        if state == "undone":
            # A head that is submitted later, and only stacked on it, brings its work back.
            undone = lookup.find(records, id)
            is_later = undone and undone.undone_by and undone.outcome.given_in <= submission.admitted_in
            if not is_later or id in (order.successor(records, named) for named in submission.after):
                return f"it lands after {id}, which was undone"
        elif state == "withdrawn" and id in submission.request.including and id not in submission.after:
            continue
        elif cancelled := dropped.why_cancelled(records, [id]):
            return f"it lands after {cancelled}"
        elif state != "empty":
            return f"it lands after {id}, which did not land ({state})"
    return ""


def _submission(arrival: Arrival, now: float) -> Submission:
    """Of a defective envelope, only what says whose it is can be kept."""
    envelope = arrival.envelope
    if arrival.defect:
        envelope = replace(envelope, priority=0, after=(), replaces=(), leaves_out=(), including=(), message="")
    request = Request(
        # A bare head's only time is its commit's, which may be long before it was pushed.
        at=now if arrival.pin == arrival.head else envelope.time,
        ref=arrival.ref,
        pin=arrival.pin,
        source=envelope.source,
        source_branch=envelope.source_branch,
        message=envelope.message,
        including=envelope.including,
        replaces=envelope.replaces,
        leaves_out=envelope.leaves_out,
        drops_tests=envelope.drops_tests,
        no_repair=envelope.no_repair,
    )
    return Submission(
        id=envelope.id,
        head=arrival.head,
        subject=envelope.subject,
        submitter=envelope.submitter,
        request=request,
        priority=envelope.priority,
        after=envelope.after,
    )


def _out_of_the_way(submission: Submission, branch: str) -> Submission:
    """A ref named `for/BRANCH` blocks every ref below it, so give its head another ref and free that name."""
    if not submission.request.ref.endswith(f"/for/{branch}"):
        return submission
    source = f"{submission.request.source} {submission.submitter}"
    return submission.with_request(ref=spare_ref(submission.request.ref, branch, submission.id), source=source)


def _forget_failure(records: Records, id: str) -> Records:
    """On a retry, forget the old submission's failures, and any others that no trial or hold still uses."""
    if not id:
        return records
    used = {key for trial in records.trials.values() for need in trial.requirements for key in (need.key, need.tip_key)}
    used.update(key for key, result in records.results.items() if records.hold and records.hold.check == result.check)
    old = lookup.find(records, id)
    used -= {failure.key for failure in old.failures} if old else set()
    return forget_failed_keys(records, records.results.keys() - used)


def forget_failed_keys(records: Records, keys: Container[str]) -> Records:
    """Drop the results of those of the keys that have never passed, so that they are run again."""
    passed = {key for key, result in records.results.items() if any(run.verdict == "passed" for run in result.attempts)}
    kept = {key: result for key, result in records.results.items() if key not in keys or key in passed}
    return replace(records, results=kept)
