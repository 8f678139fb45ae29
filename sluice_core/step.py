"""One step of one peer on one branch. Any peer may take any step, and all of it makes one new version."""

from msgspec.structs import replace

from sluice_core import phases
from sluice_core.checks import trust
from sluice_core.checks.keys import Tip
from sluice_core.intake import callbacks, notices, submission_refs
from sluice_core.model.context import StepContext
from sluice_core.model.facts import Facts
from sluice_core.model.records import FORMAT, Records
from sluice_core.model.runs import FOR_AN_OUTCOME
from sluice_core.model.step_io import Decision, Peer, View
from sluice_core.pulls import talker
from sluice_core.queue import holds
from sluice_core.runs import ci_runs, claims, clashes, jobs, leases, turns


def step(read: Records, view: View, me: Peer, ask: Facts) -> Decision:
    """Decide what comes next."""
    if read.moved_to:
        return Decision(idle=True)
    context = StepContext.of(view, me, ask)
    if (records := phases.catch_up(read, context)) is None:
        return Decision(keep=frozenset(me.running), again=True, timers=context.carried_timers())

    records, sickness = leases.sickness(records, context)
    context = context.without_hosts({me.card.host: sickness})
    records, context, tip = phases.take_in(records, context)
    records = phases.plan(read, records, context, tip)
    records, move = phases.land(records, context, tip)

    records, forge_work = talker.serve(records, context, tip) if tip else (records, None)
    records, my_callbacks = callbacks.assign(notices.post(records, context), context)
    records, my_jobs = jobs.to_start(records, context)
    records, ci_work = ci_runs.tend(records, context, tip)

    work = Decision(jobs=my_jobs, callbacks=my_callbacks, move=move, forge=forge_work, ci=ci_work, trouble=sickness)
    if _is_worth_writing(read, records):
        records = phases.keep_the_books(read, records, context, tip)
        work = replace(work, records=replace(records, seq=read.seq + 1, format=FORMAT))
    return _with_timing(_with_refs(work, read, records, context), read, records, context, tip)


def _is_worth_writing(read: Records, records: Records) -> bool:
    """An idle queue writes nothing until its tip moves. A branch that nobody has used gets no records."""
    if read.format < FORMAT:
        return True
    has_silent_host = any(state.silent_at_renewal is not None for state in records.hosts.values())
    if not (read.seq or records.submissions or records.forge.talker or has_silent_host or holds.is_lost(records)):
        return False
    return records != read


def _with_refs(work: Decision, read: Records, records: Records, context: StepContext) -> Decision:
    """Add the submission refs to delete, and those to push again."""
    delete = submission_refs.spent(records, context)
    members = filter(None, map(records.submissions.get, read.landing))
    landed = {member.request.ref for member in members if member.state == "landed"}
    return replace(
        work,
        delete=delete,
        delete_with_write={ref: pin for ref, pin in delete.items() if ref in landed},
        repin={} if holds.is_lost(records) else submission_refs.to_push_again(records, context),
    )


def _with_timing(work: Decision, read: Records, records: Records, context: StepContext, tip: Tip | None) -> Decision:
    """Add the runs that go on, when this peer may write, and when it must step again."""
    me, followup = context.me, context.followup
    # This write may lose, and so may the next. Until one wins, the claims that were read must be kept alive.
    renew = leases.must_renew(read, context) | leases.must_renew(records, context) | followup.renew
    turn, patience_s = turns.turn(read, records, context)
    is_busy = followup.again or followup.pending or followup.hungry or _is_under_way(records, context)
    return replace(
        work,
        keep=claims.worth_keeping(records, context),
        reported=tuple(finished.attempt.run for finished in me.finished),
        renew=renew,
        turn=turn,
        patience_s=patience_s,
        timers=followup.timers,
        again=followup.again,
        hungry=followup.hungry,
        idle=not (is_busy or work.records or work.move or me.running),
        left_out=trust.why_left_out(tip.policy.signers, me.card) if tip else "",
    )


def _is_under_way(records: Records, context: StepContext) -> bool:
    """Whether there is a landing or a run to wait for. A peer that makes no idle runs waits only for outcomes."""
    if records.intent and not records.intent.refusal:
        return True
    return any(
        context.card.abilities.idle_runs or run.purpose in FOR_AN_OUTCOME or clashes.holds_up_an_outcome(records, run)
        for run in records.runs.values()
        if run.host
    )
