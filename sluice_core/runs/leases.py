"""Expiring the claims of silent hosts. A claim only avoids duplicate work, so expiring one wrongly costs only time.

A host that holds a claim writes the records or renews its card within a third of its lease. Another peer expires the
claim once it has seen neither for a whole lease, on its own clock. No two clocks are compared.
"""

from msgspec.structs import replace

from sluice_core.base.limits import MAX_PREPARE_S
from sluice_core.checks import results
from sluice_core.checks.keys import Tip
from sluice_core.model.cards import Card
from sluice_core.model.context import StepContext
from sluice_core.model.records import Records
from sluice_core.model.runs import Attempt, Ci, Run
from sluice_core.plan.bars import Bars
from sluice_core.queue import hosts, lookup, takeover
from sluice_core.queue.hosts import MAX_CONTRADICTIONS

# Beyond twice its timeout: a run may spend its whole allowance on preparing, and must still be cleaned up.
_OVERTIME_S = MAX_PREPARE_S + 300
_SICK_FOR_S = 600


def lapse_claims(records: Records, context: StepContext) -> Records:
    for run in tuple(records.runs.values()):
        if not (duty := run.executor.duty):
            continue
        card, silence = context.cards.get(run.host), takeover.silence(records, context, run.host)
        if takeover.has_left(context, duty) or (card and run.id in hosts.said(records, card).declined):
            records = give_back(records, run)
        elif duty != context.card.duty and takeover.may_take(context, duty, silence, run.lease_s):
            records = give_back(records, run, f"{run.host} fell silent")
            records = hosts.with_host_state(records, card, silent_at_renewal=card.renewal) if card else records
        elif not run.on_ci and context.waited(("overtime", run.id), 2 * run.timeout_s + _OVERTIME_S):
            records = give_back(records, run, f"{run.host} never reported")
    return records


def give_back(records: Records, run: Run, mishap: str = "") -> Records:
    """A run on the CI is left for another host to watch. Any other ends, after a mishap with no result."""
    if run.on_ci:
        return records.with_run(replace(run, executor=Ci(None)))
    if not mishap:
        return records.without_run(run.id)
    attempt = Attempt(
        run=run.id, host=run.host, verdict="unjudged", claimed_in=run.claimed_in, reason=mishap, share=run.share
    )
    return results.record(records, run.check, run.key, attempt)


def find_silent_hosts(records: Records, context: StepContext, tip: Tip) -> Records:
    """Find idle hosts that have died. They write nothing, so they look alive.

    If the queue is stuck on a check that only such a host can run, mark it silent. A live one then renews its card.
    """
    beyond_me = [check for check in tip.required if hosts.lacks(context.card, check, records.branch)]
    if not beyond_me or records.pause or records.hold or any(run.host for run in records.firm_runs):
        return records
    bars = Bars(records, context.cards, tip.policy, context.out_of_reach)
    if not any(map(bars.may_be_tried_alone, lookup.waiting(records))):
        return records
    for card in hosts.present(records, context.cards):
        if any(not hosts.lacks(card, check, records.branch) for check in beyond_me):
            records = _silent_after_a_while(records, context, card)
    return records


def wait_for_host(records: Records, context: StepContext, host: str) -> Records:
    """A run is for that host alone. If it holds no claim and takes none, it may have died."""
    if host == context.card.host or any(run.host == host for run in records.runs.values()):
        return records
    context.followup.pending = True
    return _silent_after_a_while(records, context, context.cards[host])


def _silent_after_a_while(records: Records, context: StepContext, card: Card) -> Records:
    if not context.waited(takeover.silence(records, context, card.host), 2 * context.me.lease_s):
        return records
    return hosts.with_host_state(records, card, silent_at_renewal=card.renewal)


def must_renew(records: Records, context: StepContext) -> bool:
    me = context.me
    if not any(run.host == me.card.host for run in records.runs.values()):
        # A host that was taken for dead says that it is not, so that its slots count again.
        return hosts.host_state(records, me.card).silent_at_renewal == me.card.renewal and not me.card.stopped
    return context.waited(takeover.silence(records, context, me.card.host), me.lease_s / 3)


def sickness(records: Records, context: StepContext) -> tuple[Records, str]:
    """Why this host must not claim runs, or "". It is sick if others keep passing what it fails, and retries later."""
    me = context.card
    count = hosts.host_state(records, me).contradicted
    if not hosts.is_doubted(records, me):
        return records, ""
    # Going by the records, not the cards alone, so that two sick hosts do not keep giving way to each other.
    if all(card.trouble or hosts.is_doubted(records, card) for card in hosts.present(records, context.cards)):
        return records, ""
    if context.waited(("sick", count), _SICK_FOR_S) and lookup.waiting(records):
        return hosts.with_host_state(records, me, contradicted=MAX_CONTRADICTIONS - 1), ""
    return records, f"other hosts passed the last {MAX_CONTRADICTIONS} runs that it failed on {records.branch}"
