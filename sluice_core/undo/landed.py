"""Recording that a submission has landed, and what that changes for work that was undone."""

from sluice_core.base.text import short
from sluice_core.model.history import LandedChange
from sluice_core.model.outcomes import Arrived, Landed
from sluice_core.model.records import Records
from sluice_core.queue import lookup
from sluice_core.queue.outcomes import conclude, put
from sluice_core.undo import effects


def record_landed(records: Records, work: LandedChange, now: float, *, is_unchecked: bool = False) -> Records:
    submission = records.submissions[work.id]
    if submission.state == "landed":
        return records
    reason = f"landed on {records.branch} as {short(work.commit)}"
    if is_unchecked:
        reason += "; no check ran, since none reads what it changes"
    moved = submission.arrived.moved if submission.arrived else None
    arrived = Arrived(work=work, height=records.position.height, number=records.counters.outcomes + 1, moved=moved)
    outcome = Landed(reason=reason, arrived=arrived, unrun_drivers=submission.progress.unrun_drivers)
    records = conclude(records, submission, outcome, now)
    if not (submission.undoes or submission.relations.restores or submission.relations.revives):
        return records
    moves_a_push = bool(submission.undoes and effects.pushes_under(records, submission.undoes))
    return effects.take_effect(_forget_analyses_at_stake(records, moves_a_push), records.submissions[work.id], now)


def _forget_analyses_at_stake(records: Records, moves_a_push: bool) -> Records:
    """Work has been undone or brought back, so the own commits of heads that are tied to such work may differ.

    Any head may be built on a commit from outside the queue, and nothing notes that.
    """
    for submission in lookup.waiting(records):
        relations = submission.relations
        is_on_undone_work = any(lookup.state_of(records, id) == "undone" for id in relations.stacked_on)
        if moves_a_push or relations.restores or relations.revives or relations.shares or is_on_undone_work:
            records = put(records, submission.unexamined())
    return records
