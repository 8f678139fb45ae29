"""Which submission somebody means: by its id, a pull request, its head, its landed commit or its source branch."""

import re
from collections.abc import Callable
from itertools import islice

from msgspec.structs import replace

from sluice_core.base.limits import MAX_NAME_CHARS, MAX_RECENT_SHOWN
from sluice_core.base.refusal import Refusal
from sluice_core.base.text import one_line
from sluice_core.checks import forge_gate
from sluice_core.model.snapshots import BranchSnapshot, Snapshot
from sluice_core.model.submissions import Submission
from sluice_core.queue import lookup
from sluice_core.queue.naming import source_branch

_PULL_REQUEST = re.compile(r"[#!]([0-9]{1,18})")
_COMMIT = re.compile(r"[0-9a-f]{7,64}")

Found = tuple[BranchSnapshot, Submission]


def is_pull_request(given: str) -> bool:
    return bool(_PULL_REQUEST.fullmatch(given.strip()))


def find(snapshot: Snapshot, given: str, on: str = "") -> Found | Refusal:
    """A commit or a source branch may have been submitted to several branches. `on` is the one to look in first."""
    if on in snapshot.queues:
        there = find(replace(snapshot, queues={on: snapshot.queues[on]}), given)
        if not isinstance(there, Refusal) or there.code != "unknown_id":
            return there
    name = given.strip()
    if number := _PULL_REQUEST.fullmatch(name):
        wanted = int(number[1])
        found = _latest(snapshot, lambda one: one.pull_request is not None and one.pull_request.number == wanted)
        return found[0] if found else _never_queued(snapshot, wanted)
    ids = _by_id(snapshot, name.lower())
    is_exact = any(id == name.lower() for _, id in ids)
    named = [] if is_exact else _latest(snapshot, lambda one: _goes_by(one, name), only_live=bool(ids))
    if len(meant := sorted({id for _, id in ids} | {one.id for _, one in named})) > 1:
        message = f"{one_line(name, MAX_NAME_CHARS)} could mean {len(meant)} ids: {', '.join(meant[:MAX_RECENT_SHOWN])}"
        return Refusal("ambiguous_id", message, "give more of the id")
    for queue, id in ids:
        if (submission := lookup.find(queue.records, id)) and submission.head:
            return queue, submission
        message = f"the outcome of {id} was {lookup.state_of(queue.records, id)}, so long ago that no more is kept"
        return Refusal("forgotten_id", message, f"git log --grep 'Sluice-Submission: {id}' finds it if it landed")
    message = f"there is no submission {one_line(given, MAX_NAME_CHARS)!r}"
    return named[0] if named else Refusal("unknown_id", message, "sluicectl status --all lists them")


def _never_queued(snapshot: Snapshot, number: int) -> Refusal:
    links = (one.pull_request for queue in snapshot.queues.values() for one in lookup.waiting(queue.records))
    message = f"no submission has the pull request #{number}"
    if why := _why_nobody_asks(snapshot):
        hint = "sluicectl doctor says what to mend; a label is seen once a peer can ask"
        return Refusal("unknown_id", f"{message}, and the forge cannot be asked: {why}", hint)
    hint = "add the queue's label to it; if it has had that for a while, run sluicectl doctor and read the peers' logs"
    if above := next((link for link in links if link and number in link.under), None):
        hint = f"#{above.number} waits for it, so it is queued once it is ready; to see what it lacks, {hint}"
    return Refusal("unknown_id", message, hint)


def _why_nobody_asks(snapshot: Snapshot) -> str:
    reasons = (
        forge_gate.why_nobody_asks(queue.records, snapshot.cards, queue.policy)
        for queue in snapshot.queues.values()
        if queue.policy and queue.policy.pull_requests
    )
    return next(filter(None, reasons), "")


def _by_id(snapshot: Snapshot, prefix: str) -> list[tuple[BranchSnapshot, str]]:
    """A whole id is usually live, and then no archive need be opened."""
    queues = snapshot.queues.values() if prefix else ()
    matches = [(queue, prefix) for queue in queues if prefix in queue.records.submissions]
    matches = matches or [(queue, id) for queue in queues for id in lookup.matching(queue.records, prefix)]
    return [match for match in matches if match[1] == prefix] or matches


def _goes_by(submission: Submission, name: str) -> bool:
    """An undo's head is the commit that it takes back, which is another's."""
    commits = ([] if submission.undoes else [submission.head]) + ([submission.work.commit] if submission.work else [])
    if _COMMIT.fullmatch(name.lower()) and any(commit.startswith(name.lower()) for commit in commits):
        return True
    return source_branch(submission) == name.removeprefix("refs/heads/")


def _latest(snapshot: Snapshot, matches: Callable[[Submission], bool], *, only_live: bool = False) -> list[Found]:
    """All that wait, or else the one that came last. An archive is opened only if no live one matches."""
    queues = snapshot.queues.values()
    found = [(queue, one) for queue in queues for one in queue.records.submissions.values() if matches(one)]
    archived = ((queue, one) for queue in queues for one in lookup.latest_finished(queue.records) if matches(one))
    found = found or list(islice(archived, 0 if only_live else 1))
    found.sort(key=lambda pair: (pair[1].request.at, pair[1].number), reverse=True)
    return [pair for pair in found if pair[1].waiting] or found[:1]
