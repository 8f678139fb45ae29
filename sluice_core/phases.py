"""The phases of a step, in their order."""

from msgspec.structs import replace

from sluice_core.checks import keys, results, trust
from sluice_core.checks.keys import Tip
from sluice_core.intake import source_branches, submission_refs, vetting
from sluice_core.landing import freezes, intents, optional_runs, reconcile
from sluice_core.merge import examine, first_policy, flaky_work
from sluice_core.model.context import StepContext
from sluice_core.model.holds import Hold
from sluice_core.model.records import Records
from sluice_core.model.step_io import Move
from sluice_core.policy.model import BadPolicy
from sluice_core.policy.parse import NO_POLICY
from sluice_core.pulls import preparing, talker
from sluice_core.queue import admit, compact, history, holds, hosts, lookup
from sluice_core.repairs import refs
from sluice_core.report import timeline
from sluice_core.runs import audits, idle_slots, leases, tip_runs
from sluice_core.runs.schedule import schedule
from sluice_core.undo import outside


def catch_up(read: Records, context: StepContext) -> Records | None:
    """Bring in what has happened: arrivals, results, silence, and the branch's moves. None asks for another fetch."""
    if (records := reconcile.check_memory(read, context)) is None:
        return None
    records = admit.admit(records, context.view.arrivals, context.now)
    context.followup.again |= bool(admit.unadmitted(records, context.view.arrivals))
    if holds.is_lost(records):
        return replace(records, runs={})
    records = leases.lapse_claims(results.record_finished(records, context), context)
    if (records := reconcile.end_intent(records, context)) is None:
        return None
    tip = context.view.tip
    return reconcile.follow(records, context, tip) if tip else reconcile.without_branch(records, context)


def take_in(records: Records, context: StepContext) -> tuple[Records, StepContext, Tip | None]:
    """Read the tip's policy, and apply it to what is known. With no tip to go on from, nothing is planned.

    The policy also says whose results count, and whose heads may be looked at, so the later phases get a new context.
    """
    if context.view.tip is None or _is_in_doubt(records, context):
        return records, context, None
    tip, first = keys.read_tip(context.ask, records.branch, context.view.tip), None
    if (
        isinstance(tip, Tip)
        and not tip.has_policy
        and not (first := first_policy.approved(records, context, tip.commit))
    ):
        tip = NO_POLICY
    if isinstance(tip, BadPolicy):
        records = replace(_reject_without_a_run(records, context), runs={}, trials={})
        return holds.impose(records, Hold("policy", tip.reason)), context, None

    signers = tip.policy.signers
    context = context.without_hosts({host: trust.why_left_out(signers, card) for host, card in context.cards.items()})
    records = source_branches.admit_pushes(trust.drop_forgeries(records, tip.policy), context, tip)
    records = freezes.follow_the_clock(talker.take_in(records, context, tip), context, tip.policy)
    records = refs.drop_the_lost(records, context)
    context = context.without_heads((*talker.out_of_reach(records, context), *refs.lacking(records, context)))
    records = _reject_without_a_run(records, context)
    if first:
        context = context.without_heads(one.id for one in lookup.waiting(records) if one.id != first)
    return records, context, tip


def plan(read: Records, records: Records, context: StepContext, tip: Tip | None) -> Records:
    """Examine what is new, blame, claim runs and perhaps decide a landing. Then fill the slots that are left."""
    if not tip or records.intent or context.card.stopped:
        return records
    records, audit = audits.advance(records, context, tip)
    records = tip_runs.note_recovery(optional_runs.settle(records, context, tip), tip, read.tip)
    records = admit.refuse_orphans(examine.examine(records, context, tip), context.now)
    records = admit.refuse_orphans(examine.judge_due(records, context, tip), context.now)
    records = outside.note_bystanders(flaky_work.tell_authors(records, context))
    records = leases.find_silent_hosts(records, context, tip)
    overdue = [run for run in audit.runs if not records.gives_way(run.purpose, run.check)]
    records = vetting.ask_again(schedule(records, context, tip, overdue), context)
    if records.intent:
        records = preparing.begin(records, context)
    return idle_slots.fill(read, records, context, tip, audit)


def land(records: Records, context: StepContext, tip: Tip | None) -> tuple[Records, Move | None]:
    """The push of the branch that is due. One that is cancelled needs no valid policy."""
    if not records.intent or _is_in_doubt(records, context):
        return records, None
    return intents.carry_out(records, context, tip)


def keep_the_books(read: Records, records: Records, context: StepContext, tip: Tip | None) -> Records:
    """Add the history, and move old things to the archive. That is done only for a version that is written anyway."""
    records = results.count_cut_short(read, records, context)
    pushes = history.of_direct_pushes(
        context.ask, records.branch, read.tip, context.view.tip and records.tip, context.now
    )
    records = history.add(records, [*pushes, *history.of_holds(read, records, context.now)])
    records = history.with_attendance(records, context.cards, context.now)
    records = timeline.note_waits(records, context.cards, tip.policy if tip else None, context.now)
    records = compact.tidy(records, tip.keys.values() if tip else (), context.cards)
    return hosts.with_host_state(records, context.card, wrote_in=read.seq + 1, silent_at_renewal=None)


def _is_in_doubt(records: Records, context: StepContext) -> bool:
    """Whether the branch is gone, or it and its records no longer belong together."""
    return context.view.tip is None or (records.hold is not None and records.hold.kind in ("records_lost", "rewound"))


def _reject_without_a_run(records: Records, context: StepContext) -> Records:
    records = submission_refs.refuse_lost_heads(admit.resolve_replacements(records, context.now), context)
    records = admit.refuse_unknown_afters(vetting.vet(records, context), context)
    return admit.refuse_orphans(records, context.now)
