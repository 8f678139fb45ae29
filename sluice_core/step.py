"""One step of one peer on one branch. Any peer may take any step, and all of it makes one new version."""

from functools import partial

from msgspec.structs import replace

from sluice_core.checks import keys, results, trust
from sluice_core.checks.keys import Tip
from sluice_core.intake import callbacks, notices, source_branches, submission_refs
from sluice_core.landing import freezes, intents, optional_runs, reconcile
from sluice_core.merge import examine, first_policy, flaky_work
from sluice_core.model.context import StepContext
from sluice_core.model.facts import Facts
from sluice_core.model.records import Hold, Records
from sluice_core.model.step_io import Decision, Move, Peer, View
from sluice_core.policy.model import BadPolicy
from sluice_core.policy.parse import NO_POLICY
from sluice_core.pulls import preparing, talker
from sluice_core.queue import compact, history, holds, hosts, ids, lookup
from sluice_core.queue.admit import admit, refuse_orphans, refuse_unknown_afters, resolve_replacements, unadmitted
from sluice_core.runs import audits, ci_runs, claims, idle_slots, jobs, leases, tip_runs, turns, waits
from sluice_core.runs.schedule import schedule
from sluice_core.runs.wanted_runs import WantedRun
from sluice_core.undo import outside, undoing


def step(read: Records, view: View, me: Peer, ask: Facts) -> Decision:
    """Decide what comes next."""
    if read.moved_to:
        return Decision(idle=True)
    context = StepContext(view, me, ask)
    records = reconcile.check_memory(read, context)
    if records is not None:
        records = _catch_up(records, context)
    if records is None:
        return Decision(keep=frozenset(context.me.running), again=True, timers=context.carried_timers())
    records, trouble = leases.sickness(records, context)
    if trouble:
        context.fall_sick(trouble)
    records, tip, move = _advance(records, context, read)
    records, forge_work = talker.serve(records, context, tip) if tip else (records, None)
    records, my_callbacks = callbacks.assign(notices.post(records, context), context)
    records, to_start = jobs.to_start(records, context)
    records, ci_work = ci_runs.tend(records, context, tip)
    records = results.count_cut_short(read, records, context)

    written = _is_worth_writing(read, records)
    if written:
        records = _with_history(read, records, context)
        records = compact.tidy(records, tip.keys.values() if tip else (), context.cards)
        records = hosts.with_host_state(records, context.me.card, wrote_in=read.seq + 1, silent_at_renewal=None)
    delete = submission_refs.spent(records, context)
    repin = {} if holds.is_lost(records) else submission_refs.to_push_again(records, context)
    # This write may lose, and so may the next. Until one wins, the claims that were read must be kept alive.
    renew = leases.must_renew(read, context) | leases.must_renew(records, context) | context.followup.renew
    landed = {
        submission.ref
        for id in (read.intent.members if read.intent else ())
        if (submission := records.submissions.get(id)) and submission.state == "landed"
    }
    stalled = records.intent is not None and bool(records.intent.refusal)
    followup = context.followup
    is_going = any(run.host and (me.card.explains or run.purpose == "decide") for run in records.runs.values())
    busy = followup.again or followup.pending or followup.hungry or is_going or (records.intent and not stalled)
    turn, patience_s = turns.turn(read, records, context)
    return Decision(
        records=replace(records, seq=read.seq + 1) if written else None,
        jobs=to_start,
        keep=claims.worth_keeping(records, context),
        reported=tuple(finished.attempt.run for finished in context.me.finished),
        chores=my_callbacks,
        move=move,
        forge=forge_work,
        ci=ci_work,
        delete=delete,
        delete_with_write={ref: pin for ref, pin in delete.items() if ref in landed},
        repin=repin,
        renew=renew,
        turn=turn,
        patience_s=patience_s,
        timers=followup.timers,
        again=followup.again,
        hungry=followup.hungry,
        idle=not (busy or written or move or context.me.running),
        trouble=trouble,
        left_out=trust.why_left_out(tip.policy.signers, context.me.card) if tip else "",
    )


def _catch_up(records: Records, context: StepContext) -> Records | None:
    """Take in what has happened: arrivals, results, silence, and the branch's moves."""
    records = admit(records, context.view.arrivals, context.now, ids.agreed_chars(context.cards))
    context.followup.again |= bool(unadmitted(records, context.view.arrivals))
    if holds.is_lost(records):
        return replace(records, runs={})
    records = leases.lapse_claims(results.record_finished(records, context), context)
    if (ended := reconcile.end_intent(records, context)) is None:
        return None
    tip = context.view.tip
    return reconcile.follow(ended, context, tip) if tip else reconcile.without_branch(ended, context)


def _advance(records: Records, context: StepContext, read: Records) -> tuple[Records, Tip | None, Move | None]:
    """Move the queue on, as far as the branch's state lets it."""
    if context.view.tip is None or (records.hold and records.hold.kind in ("records_lost", "rewound")):
        return records, None, None
    found = keys.read_tip(context.ask, records.branch, context.view.tip)
    first = None
    if isinstance(found, Tip) and not found.has_policy and not (first := first_policy.approved(records, context)):
        found = NO_POLICY
    tip = None if isinstance(found, BadPolicy) else found
    if tip:
        context.leave_out(partial(trust.why_left_out, tip.policy.signers))
        records = source_branches.admit_pushes(trust.drop_forgeries(records, tip.policy), context, tip)
        records = talker.take_in(records, context, tip)
        records = freezes.follow_the_clock(records, context, tip.policy)
    records, barred = _reject_untestable(records, context)
    if first:
        context.pass_over({one.id for one in lookup.waiting(records)} - {first})
        barred |= context.view.missing
    if isinstance(found, BadPolicy):
        records = holds.impose(replace(records, runs={}, trials={}), Hold("policy", found.reason))
    elif not records.intent and not context.me.card.stopped:
        records = _plan_every_slot(read, records, context, found, barred)
    if not records.intent:
        return records, tip, None
    records, move = intents.carry_out(records, context, tip)
    if records.intent and records.intent.refusal:
        why = f"the remote refuses the push to {records.branch}: {records.intent.refusal}"
        records = holds.impose(records, Hold("push_refused", why))
    return records, tip, move


def _plan_every_slot(read: Records, records: Records, context: StepContext, tip: Tip, barred: set[str]) -> Records:
    """First the runs that decide something, and an audit that is overdue. Then those that take the slots left over."""
    records, audit = audits.advance(records, context, tip)
    overdue = [run for run in audit.runs if not idle_slots.gives_way(records, run)]
    me, (records, aside) = context.me, idle_slots.set_aside(records, context)
    records = _plan(records, context, tip, barred, read.tip, overdue)
    return idle_slots.resume(read, records, context, tip, aside, me, audit)


def _plan(
    records: Records, context: StepContext, tip: Tip, barred: set[str], held_on: str | None, overdue: list[WantedRun]
) -> Records:
    """Examine what is new, then blame, claim and perhaps decide a landing."""
    records = tip_runs.note_recovery(optional_runs.settle(records, context, tip), tip, held_on)
    records = refuse_orphans(examine.examine(records, context, tip), context.now)
    records = refuse_orphans(examine.judge_due(records, context, tip), context.now)
    records = flaky_work.tell_authors(records, context)
    records = outside.note_bystanders(records)
    barred = barred | undoing.held_back(records) | talker.barred(records, context, tip)
    records = leases.find_silent_hosts(records, context, tip.required, barred)
    records = schedule(records, context, tip, barred, overdue)
    records = callbacks.ask_again(records, context)
    return preparing.begin(records, context) if records.intent else records


def _with_history(read: Records, records: Records, context: StepContext) -> Records:
    """None of this is worth a write of its own."""
    tip = records.tip if context.view.tip else None
    pushes = history.of_direct_pushes(context.ask, records.branch, read.tip, tip, context.now)
    records = history.add(records, [*pushes, *history.of_holds(read, records, context.now)])
    return waits.note(history.with_attendance(records, context.cards, context.now), context)


def _reject_untestable(records: Records, context: StepContext) -> tuple[Records, set[str]]:
    """Reject the submissions that need no run to be rejected, and list those that may not be tested yet."""
    records = submission_refs.refuse_lost_heads(resolve_replacements(records, context.now), context)
    records, unvetted = callbacks.vet(records, context)
    records, unknown = refuse_unknown_afters(
        records, context.now, settled=context.view.settled and not context.followup.again
    )
    context.followup.again |= bool(unknown)
    return refuse_orphans(records, context.now), unvetted | unknown | context.view.missing


def _is_worth_writing(read: Records, records: Records) -> bool:
    """An idle queue writes nothing. A push straight to the branch makes it write only to claim a run."""
    has_silent_host = any(state.silent_at_renewal is not None for state in records.hosts.values())
    if not (read.seq or records.submissions or records.forge.host or has_silent_host or holds.is_lost(records)):
        return False
    if lookup.waiting(records) or records.runs or read.accepted or read.tip is None:
        return records != read
    return replace(records, tip=read.tip, height=read.height, untested_since=read.untested_since) != read
