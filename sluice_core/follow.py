"""What a peer does on a crowded branch before any step, and mostly in place of one.

It starts the runs that it was given, ends those that were taken away, and publishes its results and its free slots.
None of that writes the records, so none of it can lose a race.
"""

from msgspec.structs import replace

from sluice_core.checks import keys, results
from sluice_core.checks.keys import Tip
from sluice_core.merge import distrust
from sluice_core.model.cards import Published
from sluice_core.model.context import StepContext
from sluice_core.model.facts import Facts
from sluice_core.model.records import FORMAT, Records
from sluice_core.model.step_io import Decision, Following, Job, Peer, View
from sluice_core.queue import holds, hosts, lookup
from sluice_core.repairs import refs
from sluice_core.runs import claims, jobs, leases, turns

# In shares of a poll: how long the lead gathers results for one version, and how often those who wait for news look.
_GATHER = 0.25
_LOOK = 0.25


def follow(records: Records, view: View, me: Peer, ask: Facts) -> Following | None:
    """None if the branch is not crowded, or if this peer has to take a step in any case."""
    context = StepContext.of(view, me, ask)
    if records.moved_to or records.format < FORMAT or not turns.relies_on_the_lead(records, context):
        return None
    tip = keys.read_tip(ask, records.branch, view.tip) if view.tip else None
    if not isinstance(tip, Tip) or not holds.are_sound(records, view.remembered):
        return None
    context = context.without_heads(refs.lacking(records, context))
    ended = tuple(finished for finished in me.finished if results.answers_a_claim(records, finished))
    to_start, declined = _given(records, context, tip)
    keep, is_lead = claims.worth_keeping(records, context), turns.is_lead(records, context)
    slots = me.slots - len(keep - records.runs.keys())
    is_offering = bool(lookup.waiting(records)) and (not is_lead or hosts.said(records, me.card).slots > 0)
    return Following(
        decision=Decision(
            jobs=to_start,
            keep=keep,
            reported=tuple(finished.attempt.run for finished in me.finished if finished not in ended),
            renew=leases.must_renew(records, context),
            timers=context.carried_timers() | context.followup.timers if is_lead else context.followup.timers,
        ),
        published=Published(
            ended=() if is_lead else ended,
            slots=slots if is_offering and not view.missing else 0,
            lease_s=me.lease_s,
            declined=() if is_lead else declined,
        ),
        rest_s=_rest_s(records, context, is_lead=is_lead),
        poll_s=me.poll_s * (_LOOK if is_lead or slots > len(keep) + len(to_start) else 1),
    )


def _given(records: Records, context: StepContext, tip: Tip) -> tuple[tuple[Job, ...], tuple[str, ...]]:
    """The jobs to start, and the runs to decline. A claim may be forged, so each is checked against git."""
    me = context.me
    ended = {finished.attempt.run for finished in me.finished}
    held = [run for run in claims.mine(records, context) if run.id not in ended]
    sound = {
        run.id: run
        for run in held
        if run.id in me.running or (run.executor.duty == me.card.duty and distrust.may_run(records, context, tip, run))
    }
    kept, to_start = jobs.to_start(replace(records, runs=sound), context)
    return to_start, tuple(run.id for run in held if run.id not in kept.runs)


def _rest_s(records: Records, context: StepContext, *, is_lead: bool) -> float:
    me = context.me
    if is_lead:
        expects_more = any(run.host != me.card.host for run in records.runs.values())
        return me.poll_s * _GATHER if expects_more and not records.intent else 0.0
    # Only a step can tell whether there is a callback for this host, or something to say to the forge.
    return 0.0 if me.card.forge or me.card.admits or me.card.notified_of else me.poll_s
