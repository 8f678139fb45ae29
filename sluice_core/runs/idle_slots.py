"""Runs that take only idle slots: audits, and those that explain a direct push, a red tip or a clash.

The firm runs are planned first, as if these had no slots. Then those of these that no longer fit give way, and the
slots that are left are filled.
"""

from collections.abc import Iterable

from sluice_core.base import shares
from sluice_core.checks.keys import Tip
from sluice_core.model.context import StepContext
from sluice_core.model.records import Records
from sluice_core.model.runs import Run
from sluice_core.queue import history, hosts
from sluice_core.runs import authors_runs, baselines, breakage, claims, clashes
from sluice_core.runs.search import Needs
from sluice_core.runs.wanted_runs import WantedRun


def fill(read: Records, records: Records, context: StepContext, tip: Tip, audit: Needs) -> Records:
    records, needs = _to_explain(read, records, context, tip)
    needs += (audit, Needs(keys=baselines.keys_to_keep(records, context.ask, tip)))
    needs.append(Needs(keys=list(authors_runs.keys_to_keep(records, context.ask, tip, context.out_of_reach))))
    records = records.with_checks(searched=tuple(sorted({key for needed in needs for key in needed.keys})))
    wanted = [run for needed in needs for run in needed.runs if records.gives_way(run.purpose, run.check)]
    is_busy = context.followup.hungry or context.me.is_needed_elsewhere
    for run in reversed([run for run in records.runs.values() if records.gives_way(run.purpose, run.check)]):
        must_yield = is_busy and run.host == context.card.host
        if must_yield or not _is_of_use(records, context, run, wanted) or not _fits(records, context, run):
            records = records.without_run(run.id)
            context.followup.again |= clashes.holds_up_an_outcome(records, run)
    return records if is_busy else claims.claim(records, context, wanted)


def _to_explain(read: Records, records: Records, context: StepContext, tip: Tip) -> tuple[Records, list[Needs]]:
    if tip.policy.hedge:  # Even for a peer that is yet to start.
        records = _note_direct_push(read, records, context, tip)
    if not (tip.policy.hedge and any(card.abilities.idle_runs for card in hosts.present(records, context.cards))):
        return clashes.give_up(records), []
    records, of_clashes = clashes.look_into(records, context)
    of_push = breakage.of_direct_push(records, context, tip)
    records = records if of_push else records.with_checks(untested_since="")
    return records, [Needs(of_push), *breakage.of_red_tip(records, context, tip), *of_clashes]


def _note_direct_push(read: Records, records: Records, context: StepContext, tip: Tip) -> Records:
    if records.checks.untested_since or not history.of_direct_pushes(context.ask, records.branch, read.tip, tip.commit):
        return records
    return records.with_checks(untested_since=read.tip or "")


def _is_of_use(records: Records, context: StepContext, run: Run, wanted: Iterable[WantedRun]) -> bool:
    """A peer that lacks a run's head cannot tell, and leaves it."""
    if any(firm.key == run.key and shares.covers(firm.share, run.share) for firm in records.firm_runs):
        return False
    is_unknown = not (context.view.unexplainable | context.out_of_reach).isdisjoint(run.members)
    return is_unknown or any((one.key, one.share) == (run.key, run.share) for one in wanted)


def _fits(records: Records, context: StepContext, run: Run) -> bool:
    card = context.cards.get(run.host)
    return card is not None and claims.room(records, context, card, records.runs.values(), offered=False) >= 0
