"""Claiming runs for this peer's slots and for those that others offer."""

from collections.abc import Iterable

from msgspec.structs import replace

from sluice_core.base.names import short_id
from sluice_core.checks import results
from sluice_core.model.cards import Card
from sluice_core.model.context import StepContext
from sluice_core.model.records import Records, Run
from sluice_core.policy.model import Check
from sluice_core.queue import hosts
from sluice_core.runs import definitions, sharding, wanted_runs
from sluice_core.runs.definitions import Given
from sluice_core.runs.wanted_runs import WantedRun


def mine(records: Records, context: StepContext) -> list[Run]:
    """The claims that take this peer's slots."""
    return [run for run in records.runs.values() if run.host == context.me.card.host and not run.on_ci]


def worth_keeping(records: Records, context: StepContext) -> frozenset[str]:
    """This peer's runs to keep going. One whose lease expired is kept if its result is wanted and a slot is spare."""
    me = context.me
    spare = max(me.free_slots + len(me.running) - len(mine(records, context)), 0)
    lapsed = [id for id, key in me.running.items() if id not in records.runs and results.is_wanted(records, key)]
    return frozenset(me.running.keys() & records.runs.keys()).union(lapsed[:spare])


def slots_left(records: Records, context: StepContext) -> int:
    """How many more runs this step can claim, for this peer or another."""
    return sum(max(room(records, context, card), 0) for card in takers(records, context))


def takers(records: Records, context: StepContext) -> list[Card]:
    """The hosts that this step may claim runs for: this one, and those that offer slots.

    A host that offers none may be asleep or dead, and a run would then wait for it.
    """
    offering = (
        card
        for card in context.cards.values()
        if card.host != context.me.card.host
        and (said := hosts.said(records, card)).slots > 0
        and not said.declined
        and not (card.trouble or hosts.is_doubted(records, card))
    )
    return [context.me.card, *hosts.present(records, {card.host: card for card in offering})]


def release_all_but(records: Records, wanted: Iterable[WantedRun]) -> Records:
    kept = {wanted_run.key for wanted_run in wanted}
    return replace(records, runs={id: run for id, run in records.runs.items() if run.key in kept})


def unclaimed(records: Records, context: StepContext, wanted: Iterable[WantedRun]) -> list[WantedRun]:
    lapsed = {context.me.running[id] for id in worth_keeping(records, context) if id not in records.runs}
    return [
        one
        for one in wanted
        if one.claimable and (one.share or one.key not in lapsed)
        if not wanted_runs.going(records, one.key, one.share)
    ]


def claim(records: Records, context: StepContext, wanted: Iterable[WantedRun]) -> Records:
    """Claim wanted runs, in order, while a host that can run them has a slot, or the CI has room."""
    me, cards = context.me, takers(records, context)
    for wanted_run in wanted:
        if not unclaimed(records, context, [wanted_run]) or not context.view.missing.isdisjoint(wanted_run.members):
            continue
        if not (given := definitions.resolve(records, context, wanted_run)):
            continue
        check = given.check
        if check.statuses and wanted_run.purpose == "decide":
            going = sum(run.on_ci and run.check == check.name for run in records.runs.values())
            if going < check.concurrency and not hosts.lacks(me.card, check, records.branch):
                records = _with_claim(records, context, wanted_run, given, me.card)
            continue
        able = [card for card in cards if _is_able(card, check, wanted_run, records.branch)]
        free = [card for card in able if room(records, context, card) > 0]
        if taker := next((card for card in free if card.host not in wanted_run.avoid), None):
            records = _with_claim(records, context, wanted_run, given, taker)
            continue
        willing = [card for card in able if not _is_better_left(records, context, wanted_run, check, card)]
        if taker := next((card for card in willing if card in free), None):
            records = _with_claim(records, context, wanted_run, given, taker)
        elif me.card in willing:
            context.followup.hungry = True
            if not me.card.forge and slots_left(records, context) <= 0:  # With a token, a later one may be for the CI.
                break
    return records


def holds_any(records: Records, host: str) -> bool:
    """Whether the host has a run, or an intent that it may yet push."""
    intent = records.intent
    is_landing = intent is not None and intent.host == host and not intent.refusal
    return is_landing or any(run.host == host and not run.on_ci for run in records.runs.values())


def room(records: Records, context: StepContext, card: Card, *, offered: bool = True) -> int:
    """How many more runs a host can take: by default, of the slots that it has offered."""
    me = context.me
    if card.host != me.card.host:
        return hosts.free_slots(records, card) - offered * max(card.slots - hosts.said(records, card).slots, 0)
    taken = {run.id for run in mine(records, context)} | worth_keeping(records, context)
    return me.free_slots + len(me.running) - len(taken)


def _with_claim(records: Records, context: StepContext, wanted_run: WantedRun, given: Given, card: Card) -> Records:
    what = wanted_run.key + wanted_run.share
    run = Run(
        id=short_id(records.branch, what, card.host, card.nonce, str(records.epoch), str(records.seq)),
        check=wanted_run.check,
        key=wanted_run.key,
        base=wanted_run.base,
        members=wanted_run.members,
        host=card.host,
        incarnation=card.incarnation,
        lease_s=context.me.lease_s if card.host == context.me.card.host else hosts.said(records, card).lease_s,
        timeout_s=sharding.time_s(records, context, given, wanted_run.share),
        claimed_in=records.seq + 1,
        started_at=context.now,
        on_ci=bool(given.check.statuses),
        share=wanted_run.share,
        purpose=wanted_run.purpose,
    )
    return replace(records, runs={**records.runs, run.id: run})


def _is_able(card: Card, check: Check, wanted_run: WantedRun, branch: str) -> bool:
    is_willing = wanted_run.purpose == "decide" or (card.explains and not check.statuses)
    return is_willing and not hosts.lacks(card, check, branch)


def _is_better_left(records: Records, context: StepContext, wanted_run: WantedRun, check: Check, taker: Card) -> bool:
    """Whether `taker` leaves a retry to another host. That one may be dead or busy, so the wait is bounded."""
    me = context.me
    if taker.host not in wanted_run.avoid:
        return False
    others = [
        card
        for card in hosts.present(records, context.cards)
        if card.host not in wanted_run.avoid and not hosts.lacks(card, check, records.branch)
    ]
    insists = wanted_run.leave_to == "any other host"
    if any(hosts.free_slots(records, card) > 0 for card in others):
        patience_s = me.lease_s if insists else min(2 * me.poll_s + 0.5, me.lease_s)
        left = not context.waited(("leave", wanted_run.key, " ".join(sorted(wanted_run.avoid))), patience_s)
    elif others and wanted_run.leave_to == "a host that is soon free" and wanted_run.check in records.tallies:
        # Two failures on one host need a third run, so a busy host is worth waiting for, up to one run.
        left = not context.waited(("leave", wanted_run.key), records.tallies[wanted_run.check].typical_s)
    else:
        left = insists and bool(others)
    context.followup.pending |= left
    return left
