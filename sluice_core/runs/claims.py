"""Claiming runs for this peer's slots and for those that others offer."""

from collections.abc import Iterable, Sequence

from msgspec.structs import replace

from sluice_core.base.names import short_id
from sluice_core.checks import results
from sluice_core.model.cards import Card
from sluice_core.model.context import StepContext
from sluice_core.model.records import Records
from sluice_core.model.runs import FOR_AN_OUTCOME, Ci, Run, Slot
from sluice_core.policy.model import Check
from sluice_core.queue import hosts
from sluice_core.runs import definitions, sharding, wanted_runs
from sluice_core.runs.definitions import Given
from sluice_core.runs.wanted_runs import WantedRun


def mine(records: Records, context: StepContext) -> list[Run]:
    """The claims that take this peer's slots."""
    return [run for run in records.runs.values() if run.takes_a_slot_of(context.card.host)]


def worth_keeping(records: Records, context: StepContext) -> frozenset[str]:
    """This peer's runs to keep going. One whose lease expired is kept if its result is wanted and a slot is spare."""
    me = context.me
    spare = max(me.slots - sum(run.takes_a_slot_of(me.card.host) for run in records.firm_runs), 0)
    lapsed = [id for id, key in me.running.items() if id not in records.runs and results.is_wanted(records, key)]
    return frozenset(me.running.keys() & records.runs.keys()).union(lapsed[:spare])


def slots_left(records: Records, context: StepContext) -> int:
    """How many more firm runs this step can claim, for this peer or another."""
    firm = records.firm_runs
    return sum(max(room(records, context, card, firm), 0) for card in takers(records, context))


def takers(records: Records, context: StepContext) -> list[Card]:
    """The hosts that this step may claim runs for: this one, and those that offer slots.

    A host that offers none may be asleep or dead, and a run would then wait for it.
    """
    offering = (
        card
        for card in context.cards.values()
        if card.host != context.card.host
        and (said := hosts.said(records, card)).slots > 0
        and not said.declined
        and not (card.trouble or hosts.is_doubted(records, card))
    )
    return [context.card, *hosts.present(records, {card.host: card for card in offering})]


def release_all_but(records: Records, wanted: Iterable[WantedRun]) -> Records:
    """Drop the firm runs that are not wanted. `idle_slots` sees to the others."""
    keys = {wanted_run.key for wanted_run in wanted}
    unwanted = {run.id for run in records.firm_runs if run.key not in keys}
    return replace(records, runs={id: run for id, run in records.runs.items() if id not in unwanted})


def unclaimed(records: Records, context: StepContext, wanted: Iterable[WantedRun]) -> list[WantedRun]:
    lapsed = {context.me.running[id] for id in worth_keeping(records, context) if id not in records.runs}
    return [
        one
        for one in wanted
        if one.claimable and (one.share or one.key not in lapsed)
        if not wanted_runs.going(records, one)
    ]


def claim(records: Records, context: StepContext, wanted: Iterable[WantedRun]) -> Records:
    """Claim wanted runs, in order, while a host that can run them has a slot, or the CI has room."""
    cards = takers(records, context)
    for wanted_run in wanted:
        if not unclaimed(records, context, [wanted_run]) or not context.out_of_reach.isdisjoint(wanted_run.members):
            continue
        if not (given := definitions.resolve(records, context, wanted_run)):
            continue
        if given.check.statuses:
            taker = _watcher(records, context, wanted_run, given.check)
        else:
            taker = _host(records, context, wanted_run, given.check, cards)
        if taker:
            records = _with_claim(records, context, wanted_run, given, taker)
        elif context.followup.hungry and not context.card.forge and slots_left(records, context) <= 0:
            break  # With a token, a later one may still be for the CI.
    return records


def _watcher(records: Records, context: StepContext, wanted_run: WantedRun, check: Check) -> Card | None:
    """This peer, if it may start the run on the CI. The team pays for those, so none only explains or audits."""
    going = sum(run.on_ci and run.check == check.name for run in records.runs.values())
    may_start = wanted_run.purpose == "decide" and going < check.concurrency and not hosts.lacks_ci(context.card)
    return context.card if may_start else None


def _host(
    records: Records, context: StepContext, wanted_run: WantedRun, check: Check, cards: Sequence[Card]
) -> Card | None:
    """The host that is to take the run, if one is free. If this peer lacks only a slot for a firm run, it is hungry."""
    rivals = wanted_runs.rivals(records, wanted_run)
    able = [
        card
        for card in cards
        if wanted_run.only_on in ("", card.host)
        if (wanted_run.purpose in FOR_AN_OUTCOME or card.abilities.idle_runs)
        and not hosts.lacks(card, check, records.branch)
    ]
    free = [card for card in able if room(records, context, card, rivals) > 0]
    if taker := next((card for card in free if card.host not in wanted_run.avoid), None):
        return taker
    willing = [card for card in able if not _is_better_left(records, context, wanted_run, check, card)]
    if taker := next((card for card in willing if card in free), None):
        return taker
    context.followup.hungry |= context.card in willing and not records.gives_way(wanted_run.purpose, wanted_run.check)
    return None


def holds_any(records: Records, host: str) -> bool:
    """Whether the host has a run, or an intent that it may yet push."""
    intent = records.intent
    is_landing = intent is not None and intent.host == host and not intent.refusal
    return is_landing or any(run.takes_a_slot_of(host) for run in records.runs.values())


def room(records: Records, context: StepContext, card: Card, beside: Iterable[Run], *, offered: bool = True) -> int:
    """How many more runs a host can take beside these: by default, in the slots that it has offered."""
    if card.host != context.card.host:
        held_back = max(card.slots - hosts.said(records, card).slots, 0) if offered else 0
        return hosts.free_slots(card, beside) - held_back
    lapsed = worth_keeping(records, context) - records.runs.keys()
    return context.me.slots - sum(run.takes_a_slot_of(card.host) for run in beside) - len(lapsed)


def _with_claim(records: Records, context: StepContext, wanted_run: WantedRun, given: Given, card: Card) -> Records:
    what = wanted_run.key + wanted_run.share
    run = Run(
        id=short_id(records.branch, what, card.host, card.nonce, str(records.epoch), str(records.seq)),
        check=wanted_run.check,
        key=wanted_run.key,
        base=wanted_run.base,
        members=wanted_run.members,
        reverts=wanted_run.reverts,
        executor=Ci(card.duty) if given.check.statuses else Slot(card.duty),
        lease_s=context.me.lease_s if card.host == context.card.host else hosts.said(records, card).lease_s,
        timeout_s=sharding.time_s(records, context, given, wanted_run.share),
        claimed_in=records.seq + 1,
        started_at=context.now,
        share=wanted_run.share,
        purpose=wanted_run.purpose,
    )
    return records.with_run(run)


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
    if any(hosts.free_slots(card, records.firm_runs) > 0 for card in others):
        patience_s = me.lease_s if insists else min(2 * me.poll_s + 0.5, me.lease_s)
        left = not context.waited(("leave", wanted_run.key, " ".join(sorted(wanted_run.avoid))), patience_s)
    elif others and wanted_run.leave_to == "a host that is soon free" and wanted_run.check in records.checks.stats:
        # Two failures on one host need a third run, so a busy host is worth waiting for, up to one run.
        left = not context.waited(("leave", wanted_run.key), records.checks.stats[wanted_run.check].typical_s)
    else:
        left = insists and bool(others)
    context.followup.pending |= left
    return left
