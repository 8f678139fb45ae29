"""Work that was taken out of the queue must not land as part of another head.

A submission is *dropped* if it was withdrawn or replaced. A head whose own commits include a dropped one's is refused,
unless somebody has asked for that work again. That is so if this submission, or one that it is built on, names the
dropped one in `--including`, took its place, or came later from the same branch or in a pull request whose diff shows
that work. If such a submission is still waiting, the head lands after it. Work that failed is not dropped: a fix on top
carries it. `lost_work` has the rule for what a force push took.
"""

from collections.abc import Container, Iterable, Mapping, Sequence

from msgspec import Struct

from sluice_core.model.facts import Contains, Facts
from sluice_core.model.outcomes import Refused
from sluice_core.model.ownership import Ownership
from sluice_core.model.records import Records
from sluice_core.model.submissions import Submission
from sluice_core.queue import lookup, order
from sluice_core.queue.naming import name_others
from sluice_core.queue.outcomes import conclude

NEEDS_QUEUEING = "was cancelled, and needs /sluice queue"

_HEADS = "refs/heads/"


class Carried(Struct, frozen=True):
    """The dropped work among a head's own commits. Both maps go from an id to a commit of the head, oldest first."""

    unwanted: dict[str, str]  # Dropped submissions that nobody has asked for again.
    heirs: dict[str, str]  # Waiting submissions that bring a dropped one back.


def is_dropped(submission: Submission) -> bool:
    return submission.state in ("withdrawn", "replaced")


def carried(records: Records, ask: Facts, submission: Submission, own: Ownership, missing: Container[str]) -> Carried:
    """`missing` are the waiting submissions whose head git lacks."""
    found = Carried({}, {})
    by_commit = lookup.by_commit(records, own.commits) if len(own.commits) > 1 else {}
    below = [other for others in by_commit.values() for other in others if other.head in own.commits]
    for commit in (commit for commit in own.commits if commit in by_commit and commit != submission.head):
        others = by_commit[commit]
        old = max(others, key=lambda other: (other.waiting, other.number))
        if not is_dropped(old) or any(other.id in submission.request.including for other in others):
            continue
        if _asking_again(records, ask, [submission, *below], old, commit):
            continue
        waiting = (other for other in lookup.waiting(records) if other.id not in missing)
        if not (heir := _asking_again(records, ask, waiting, old, commit)):
            found.unwanted[old.id] = commit
        elif not ask(Contains(heir.head, submission.head)):  # An heir that is stacked on this head comes after it.
            found.heirs[heir.id] = commit
    return found


def withdrawn_below(records: Records, submission: Submission) -> dict[str, str]:
    """The withdrawn submissions that it is stacked on. This needs no git, so `withdraw` can refuse it at once."""
    below = submission.relations.stacked_on
    left = lookup.dropped_out(records, below) if below else {}
    including = submission.request.including
    return {id: below[id] for id, state in left.items() if state == "withdrawn" and id not in including}


def refuse(
    records: Records, submission: Submission, unwanted: Mapping[str, str], now: float, lost: Sequence[str] = ()
) -> Records:
    """The rebase that mends it must leave the `lost` commits behind too."""
    start = (*rebase_from(unwanted, submission.analysis.bases if submission.analysis else ()), *lost)
    outcome = Refused(
        reason=why_refused(records, list(unwanted), submission), carries=tuple(unwanted), rebase_from=start
    )
    return conclude(records, submission, outcome, now)


def why_refused(records: Records, ids: Sequence[str], submission: Submission | None = None) -> str:
    if submission and submission.pull_request and (cancelled := why_cancelled(records, ids)):
        return f"it is built on {cancelled}"
    states = {str(lookup.state_of(records, id)) for id in ids}
    which = f"{'was' if len(ids) == 1 else 'were'} {' or '.join(sorted(states))}"
    if link := submission.pull_request if submission else None:
        how = "queue it again" if link.shows_all else f"queue it in a new pull request against {records.branch}"
    else:
        how = f"submit with --including {','.join(ids)}"
    return f"it is built on {name_others(records, ids)}, which {which}; if that work is meant to land with it, {how}"


def why_cancelled(records: Records, ids: Sequence[str]) -> str:
    """Their names and what they need, if all their pull requests are stopped. Otherwise ""."""
    cancelled = {one.submission for one in records.forge.pull_requests.values() if one.is_stopped}
    if not all(id in cancelled and lookup.state_of(records, id) == "withdrawn" for id in ids):
        return ""
    return f"{name_others(records, ids)}, {'which' if len(ids) == 1 else 'each of which'} {NEEDS_QUEUEING} before this"


def rebase_from(unwanted: Mapping[str, str], bases: Sequence[str]) -> tuple[str, ...]:
    """The commits that a rebase must leave behind. In a straight line of commits, the newest unwanted one will do."""
    commits = tuple(unwanted.values())
    return (*commits, *bases) if bases else commits[-1:]


def rebase_onto(records: Records, carries: Sequence[str]) -> Submission | None:
    """The waiting submission to rebase onto: what replaced the dropped ones, or what they were stacked on."""
    for id in reversed(carries):
        if heir := lookup.find(records, order.successor(records, id)):
            ahead = [records.submissions[other] for other in order.waits_for(records, heir)]
            if found := heir if heir.waiting else max(ahead, key=lambda other: other.number, default=None):
                return found
    return None


def _asking_again(
    records: Records, ask: Facts, submissions: Iterable[Submission], old: Submission, commit: str
) -> Submission | None:
    """The first of the submissions that asks for the dropped one's work, and contains it."""
    successor = order.successor(records, old.id)
    others = (new for new in submissions if new.id != old.id and not new.undoes)
    asking = (new for new in others if new.id == successor or _asks_for(new, old))
    return next((new for new in asking if ask(Contains(new.head, commit))), None)


def _asks_for(new: Submission, old: Submission) -> bool:
    if old.id in (*new.request.including, *new.request.replaces):
        return True
    if new.number < old.number:
        return False
    if new.head == old.head or (new.request.source and new.request.source == old.request.source):
        return True
    if new.pull_request and old.pull_request and new.pull_request.number == old.pull_request.number:
        return True
    if new.pull_request and new.pull_request.shows_all:
        return old.outcome.given_in <= new.admitted_in
    return old.outcome.given_in < new.admitted_in and _is_same_branch(new, old)


def _is_same_branch(new: Submission, old: Submission) -> bool:
    """One submitter's branch in any clone; or a branch of the remote, which is the same for all."""
    requests = (new.request, old.request)
    pushed = [one.source.removeprefix(_HEADS) for one in requests if one.source.startswith(_HEADS)]
    first, second = *pushed, *(one.source_branch for one in requests if not one.source.startswith(_HEADS))
    return first == second != "" and (bool(pushed) or new.submitter == old.submitter)
