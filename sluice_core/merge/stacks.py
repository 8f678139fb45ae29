"""How a head stands to other submissions: which it is stacked on, shares commits with, or brings back."""

from collections.abc import Container, Mapping, Sequence

from msgspec.structs import replace

from sluice_core.base.limits import MAX_AFTER
from sluice_core.model import messages
from sluice_core.model.context import StepContext
from sluice_core.model.facts import Contains, Describe, Diverge, Facts, Own
from sluice_core.model.ownership import Ownership, with_ancestors
from sluice_core.model.pushed import Pushed
from sluice_core.model.records import Records
from sluice_core.model.submissions import Submission
from sluice_core.queue import dropped, kept_heads, lookup, same_work
from sluice_core.queue.outcomes import put
from sluice_core.undo import effects


def stacked_on(records: Records, submission: Submission, own: Ownership, branch: str) -> dict[str, str]:
    """The submissions whose head it contains, but not their landing. Each id comes with that head."""
    landed = {mark.id: mark.head for mark in own.stacked_on if mark.branch == branch}
    ahead = {
        other.head: other.id
        for other in records.submissions.values()
        if other.head in own.commits and other.head != submission.head and _was_ahead(other, submission)
    }
    twins = {
        other.id: other.head
        for other in lookup.waiting(records)
        if other.head == submission.head and other.number < submission.number and not other.undoes and own.commits
    }
    return landed | {ahead[commit]: commit for commit in own.commits if commit in ahead} | twins


def rejected_below(records: Records, own: Ownership) -> tuple[str, ...]:
    below = lookup.by_commit(records, own.commits) if len(own.commits) > 1 else {}
    return tuple(sorted(one.id for same in below.values() for one in same if kept_heads.is_rejected(one)))[:MAX_AFTER]


def own_commits(ask: Facts, own: Ownership, others: Container[str]) -> list[Pushed]:
    """Its commits, oldest first, less those up to the heads of others."""
    theirs = with_ancestors(own.commits, (commit for commit in own.commits if commit in others))
    return [ask(Describe(commit)) for commit in own.submitted if commit not in theirs]


def with_reason_for_dropping(records: Records, ask: Facts, submission: Submission, own: Ownership) -> Submission:
    """Any commit that it lands can give one. A stack's top does not borrow the reason of a bottom that lands first."""
    ahead = {head for id, head in submission.relations.stacked_on.items() if lookup.state_of(records, id) == "queued"}
    texts = (commit.message.decode(errors="replace") for commit in own_commits(ask, own, ahead))
    return submission.with_analysis(drops_tests=messages.reason_for_dropping(texts))


def shared_with_a_reason(records: Records, ask: Facts, submission: Submission, base: str) -> tuple[str, ...]:
    """If other work has each of its commits that gives a reason: what its own ones are built on, and the last shared.

    Other work is a head that has waited beside it, and is neither under it nor on top of it.
    """
    own = ask(Own(submission.head, base))
    if not (giving := giving_a_reason(ask, own)) or submission.head in giving or len(own.bases) != 1:
        return ()
    for other in records.submissions.values():
        is_beside = other.state in ("queued", "failed") and _was_ahead(other, submission)
        if not is_beside or not other.analysis or other.head in own.commits:
            continue
        if not all(ask(Contains(other.head, one)) for one in giving) or ask(Contains(other.head, submission.head)):
            continue
        if other.waiting or other not in same_work.earlier_heads(records, submission, own.commits):
            return own.bases[0], next(one for one in reversed(own.submitted) if ask(Contains(other.head, one)))
    return ()


def giving_a_reason(ask: Facts, own: Ownership) -> dict[str, str]:
    """Its commits that give a reason for losing tests, each with that reason."""
    texts = {commit: ask(Describe(commit)).message.decode(errors="replace") for commit in own.submitted}
    return {commit: reason for commit, text in texts.items() if (reason := messages.reason_for_dropping([text]))}


def related(submission: Submission, own: Ownership) -> Submission:
    return submission.with_relations(
        restores=(*submission.relations.taken_over, *(mark.work for mark in own.restores)),
        revives=own.revives,
        pushed=own.pushed,
        shares=tuple(id for id in own.shares if id not in submission.relations.stacked_on),
    )


def as_it_will_land(records: Records, submission: Submission, own: Ownership, below: Mapping[str, str]) -> Submission:
    """Note what it brings back or shares, leaving out what the waiting submissions below it will land first."""
    waiting = (records.submissions[id] for id in below if lookup.state_of(records, id) == "queued")
    brought = {id for other in waiting for id in effects.work_carried_by(records, other)}
    submission = related(submission, own)
    restores = tuple(work for work in submission.relations.restores if work.id not in brought)
    # If another submission has already brought undone work of its head back, it depends on that one.
    after = tuple(dict.fromkeys(submission.after + own.restorers))
    return replace(submission.with_relations(restores=restores, builds_on=rejected_below(records, own)), after=after)


def note_late_bases(records: Records, context: StepContext, ids: Sequence[str]) -> Records:
    """A base may be submitted after the head that is stacked on it. Add it to that head's analysis."""
    new = (records.submissions[id] for id in ids)
    late = {base.head: base.id for base in new if base.waiting and not base.undoes}
    for submission in context.waiting(records) if late else ():
        if not submission.analysis or submission.id in ids:
            continue
        commits = context.ask(Diverge(submission.head, submission.analysis.base)).commits
        if found := {id: head for head, id in late.items() if head in commits and head != submission.head}:
            analysis = submission.analysis
            submission = submission.with_relations(stacked_on=submission.relations.stacked_on | found)
            if analysis.drops_tests:
                own = context.ask(Own(submission.head, analysis.base))
                submission = with_reason_for_dropping(records, context.ask, submission, own)
            records = put(records, submission)
    return records


def _was_ahead(other: Submission, submission: Submission) -> bool:
    """Whether `other` was waiting when the submission came. One that has since been dropped is left to `dropped`."""
    if other.undoes or other.state == "empty" or other.is_rewound or dropped.is_dropped(other):
        return False
    return other.waiting or other.outcome.given_in >= submission.admitted_in
