"""What happened on a branch, in order: the outcomes that its submissions keep, and the events beside them."""

from collections.abc import Iterable, Iterator
from itertools import chain, islice

from sluice_core.model.history import Event
from sluice_core.model.outcomes import Undone
from sluice_core.model.records import Records
from sluice_core.model.reports import Report
from sluice_core.model.snapshots import BranchSnapshot
from sluice_core.model.submissions import Submission
from sluice_core.queue import history, lookup
from sluice_core.queue.naming import source_branch
from sluice_core.report.status import repair_report

MAX_HISTORY_SHOWN = 10_000

# Events are kept in the order of their recording, and some are recorded late. So a search looks this much further.
_STRAGGLERS = 2 * history.EVENT_PAGE_ENTRIES


def report(queues: Iterable[BranchSnapshot], since: float, name: str, state: str, last: int) -> Report:
    """The `last` that match, oldest first. `name` is a submitter, or whoever paused, pushed or undid."""

    def matches(event: Report) -> bool:
        names, states = (event.get("submitter"), event.get("by")), (event["event"], event.get("state"))
        return bool(event["at"] >= since and (not name or name in names) and (not state or state in states))

    found: list[Report] = []
    most, hosts = min(last, MAX_HISTORY_SHOWN), set()
    for queue in queues:
        records = queue.records
        outcomes = (event for one in finished_since(records, since) for event in _of_submission(records, one))
        others = chain(reversed(queue.unrecorded), recorded_since(records, since))
        for source in ((_of_event(event) for event in others if event.event != "run"), outcomes):
            for event in reversed(list(islice(filter(matches, source), most + 1))):
                if "host" not in event:
                    found.append(event | {"branch": records.branch})
                elif (seen := (event["host"], event["event"], event["at"])) not in hosts:  # Every branch notes it.
                    hosts.add(seen)
                    found.append(event)
    found.sort(key=lambda event: event["at"])
    return {"events": found[-most:], "more": len(found) > most}


def recorded_since(records: Records, since: float) -> Iterator[Event]:
    """Newest first."""
    older = 0
    for event in history.newest_first(records):
        if max(event.at, event.until if event.event == "run" else 0) >= since:
            older = 0
            yield event
        elif (older := older + 1) > _STRAGGLERS:
            return


def finished_since(records: Records, since: float) -> Iterator[Submission]:
    """Newest first. One that was undone keeps the time of its landing, and is given whenever that was."""
    older = 0
    for submission in lookup.finished(records):
        if submission.outcome.at >= since or submission.state == "undone":
            older = older if submission.outcome.at < since else 0
            yield submission
        elif (older := older + 1) > _STRAGGLERS:
            return


def _of_submission(records: Records, submission: Submission) -> Iterator[Report]:
    about: Report = {
        "at": submission.outcome.at,
        "event": submission.state,
        "state": submission.state,
        "id": submission.id,
        "subject": submission.subject,
        "submitter": submission.submitter,
        "source_branch": source_branch(submission),
        "commit": submission.work.commit if submission.work else None,
        "reason": submission.reason,
        "undoes": [work.id for work in submission.undoes],
        "drops_tests": submission.drops_tests or None,
        "lost_test_count": submission.lost.count,
        "repairs": [repair_report(step) for step in submission.mending.changes],
    }
    undo = lookup.find(records, submission.undone_by) if submission.undone_by else None
    if isinstance(stage := submission.stage, Undone) and (undo or stage.undone_at):
        by = {"at": undo.outcome.at, "by": undo.submitter, "undone_by": undo.id} if undo else {"at": stage.undone_at}
        yield about | by
        about |= {"event": "landed", "state": "landed", "reason": f"landed on {records.branch}"}
    yield about


def _of_event(event: Event) -> Report:
    details = {"by": event.by, "kind": event.kind, "until": event.until, "host": event.host, "commit": event.commit}
    details["subject" if event.event == "direct_push" else "reason"] = event.reason
    return {"at": event.at, "event": event.event} | {key: value for key, value in details.items() if value}
