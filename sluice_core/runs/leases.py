"""Expiring the claims of silent hosts. A claim only avoids duplicate work, so expiring one wrongly costs only time.

A host that holds a claim writes the records or renews its card within a third of its lease. Another peer expires the
claim once it has seen neither for a whole lease, on its own clock. No two clocks are compared.
"""

from collections.abc import Container, Iterable

from msgspec.structs import replace

from sluice_core.base.limits import MAX_PREPARE_S
from sluice_core.checks import results
from sluice_core.model.cards import Card
from sluice_core.model.context import StepContext
from sluice_core.model.records import Attempt, Records, Run
from sluice_core.model.step_io import Timer
from sluice_core.policy.model import Check
from sluice_core.queue import hosts, lookup
from sluice_core.queue.hosts import MAX_CONTRADICTIONS, has_left

# Beyond twice its timeout: a run may spend its whole allowance on preparing, and must still be cleaned up.
_OVERTIME_S = MAX_PREPARE_S + 300
_SICK_FOR_S = 600


def lapse_claims(records: Records, context: StepContext) -> Records:
    """A run on the CI outlives its host, and is left for another to adopt."""
    for run in [run for run in records.runs.values() if run.host]:
        card = context.cards.get(run.host)
        if has_left(context, run.host, run.incarnation) or (card and run.id in hosts.said(records, card).declined):
            records = orphan(records, run) if run.on_ci else records.without_run(run.id)
        elif run.host != context.me.card.host and context.waited(silence(records, run.host, card), run.lease_s):
            records = orphan(records, run) if run.on_ci else _lapse(records, run, f"{run.host} fell silent")
            records = hosts.with_host_state(records, card, silent_at_renewal=card.renewal) if card else records
        elif not run.on_ci and context.waited(("overtime", run.id), 2 * run.timeout_s + _OVERTIME_S):
            records = _lapse(records, run, f"{run.host} never reported")
    return records


def orphan(records: Records, run: Run) -> Records:
    return replace(records, runs={**records.runs, run.id: replace(run, host="", incarnation=0)})


def find_silent_hosts(
    records: Records, context: StepContext, checks: Iterable[Check], barred: Container[str]
) -> Records:
    """Find idle hosts that have died. They write nothing, so they look alive.

    If the queue is stuck on a check that only such a host can run, mark it silent. A live one then renews its card.
    """
    beyond_me = [check for check in checks if hosts.lacks(context.me.card, check, records.branch)]
    is_going = any(run.host for run in records.runs.values())
    if not beyond_me or is_going or records.pause or all(one.id in barred for one in lookup.waiting(records)):
        return records
    for card in hosts.present(records, context.cards):
        able = any(not hosts.lacks(card, check, records.branch) for check in beyond_me)
        if able and not records.hold and context.waited(silence(records, card.host, card), 2 * context.me.lease_s):
            records = hosts.with_host_state(records, card, silent_at_renewal=card.renewal)
    return records


def must_renew(records: Records, context: StepContext) -> bool:
    me = context.me
    if not any(run.host == me.card.host for run in records.runs.values()):
        # A host that was taken for dead says that it is not, so that its slots count again.
        return hosts.host_state(records, me.card).silent_at_renewal == me.card.renewal and not me.card.stopped
    return context.waited(silence(records, me.card.host, me.card), me.lease_s / 3)


def sickness(records: Records, context: StepContext) -> tuple[Records, str]:
    """Why this host must not claim runs, or "". It is sick if others keep passing what it fails, and retries later."""
    me = context.me.card
    count = hosts.host_state(records, me).contradicted
    if not hosts.is_doubted(records, me):
        return records, ""
    # Going by the records, not the cards alone, so that two sick hosts do not keep giving way to each other.
    if all(card.trouble or hosts.is_doubted(records, card) for card in hosts.present(records, context.cards)):
        return records, ""
    if context.waited(("sick", count), _SICK_FOR_S) and lookup.waiting(records):
        return hosts.with_host_state(records, me, contradicted=MAX_CONTRADICTIONS - 1), ""
    return records, f"other hosts passed the last {MAX_CONTRADICTIONS} runs that it failed on {records.branch}"


def silence(records: Records, host: str, card: Card | None) -> Timer:
    """A timer that begins again with each sign of life."""
    host_state = records.hosts.get(host)
    return "silence", host, card.renewal if card else 0, host_state.wrote_in if host_state else 0


def _lapse(records: Records, run: Run, reason: str) -> Records:
    attempt = Attempt(run=run.id, host=run.host, verdict="unjudged", claimed_in=run.claimed_in, reason=reason)
    return results.record(records, run.check, run.key, replace(attempt, share=run.share))
