"""Runs that take only idle slots: audits, and those that explain a direct push, a red tip or a clash.

While the rest is planned they are set aside, so their slots look free, and they come back only where those still are.
"""

from collections.abc import Mapping

from msgspec.structs import replace

from sluice_core.checks.keys import Tip
from sluice_core.model.context import StepContext
from sluice_core.model.records import Records, Run
from sluice_core.model.step_io import Peer
from sluice_core.queue import history, hosts
from sluice_core.runs import audits, breakage, claims, clashes, wanted_runs
from sluice_core.runs.search import Needs
from sluice_core.runs.wanted_runs import WantedRun


def gives_way(records: Records, run: Run | WantedRun) -> bool:
    """Whether any other run may take its slot."""
    match run.purpose:
        case "decide":
            return False
        case "explain":
            return True
        case "audit":
            return not audits.is_overdue(records.audits.get(run.check))


def set_aside(records: Records, context: StepContext) -> tuple[Records, Mapping[str, Run]]:
    if not (aside := {id: run for id, run in records.runs.items() if gives_way(records, run)}):
        return records, aside
    me = context.me
    running = {id: key for id, key in me.running.items() if id not in aside}
    context.me = replace(me, running=running, free_slots=me.free_slots + len(me.running) - len(running))
    return replace(records, runs={id: run for id, run in records.runs.items() if id not in aside}), aside


def resume(
    read: Records, records: Records, context: StepContext, tip: Tip, aside: Mapping[str, Run], me: Peer, audit: Needs
) -> Records:
    """`me` is this peer as it was before any was set aside."""
    with_all, needs = _to_explain(read, replace(records, runs={**aside, **records.runs}), context, tip)
    searched = sorted({key for needed in (*needs, audit) for key in needed.keys})
    records = replace(with_all, runs=records.runs, searched=tuple(searched))
    wanted = [replace(run, purpose="explain") for needed in needs for run in needed.runs]
    wanted += [run for run in audit.runs if gives_way(records, run)]
    for run in aside.values():
        is_wanted = any((one.key, one.share) == (run.key, run.share) for one in wanted)
        if _may_go_on(records, context, run) and (is_wanted or not context.view.unexplainable.isdisjoint(run.members)):
            records = replace(records, runs={**records.runs, run.id: run})
    going = {id: key for id, key in me.running.items() if id not in aside or id in records.runs}
    context.me = replace(context.me, running=going, free_slots=me.free_slots + len(me.running) - len(going))
    is_hungry = context.followup.hungry
    if not is_hungry and not me.is_needed_elsewhere:
        records = claims.claim(records, context, wanted)
    context.followup.hungry = is_hungry
    return records


def _to_explain(read: Records, records: Records, context: StepContext, tip: Tip) -> tuple[Records, list[Needs]]:
    present = hosts.present(records, context.cards)
    # A peer of an earlier release would keep cancelling these runs.
    if not (
        tip.policy.hedge and any(card.explains for card in present) and all(card.folds_results for card in present)
    ):
        return records, []
    records = clashes.begin(_note_direct_push(read, records, context, tip), context, read.outcomes)
    records, of_clashes = clashes.look_into(records, context)
    of_push = breakage.of_direct_push(records, context, tip)
    records = records if of_push else replace(records, untested_since="")
    return records, [Needs(of_push), breakage.of_red_tip(records, context, tip), *of_clashes]


def _may_go_on(records: Records, context: StepContext, run: Run) -> bool:
    card = context.cards.get(run.host)
    if not card or wanted_runs.going(records, run.key, run.share):
        return False
    is_needed = run.host == context.me.card.host and (context.me.is_needed_elsewhere or context.followup.hungry)
    return not is_needed and claims.room(records, context, card, offered=False) > 0


def _note_direct_push(read: Records, records: Records, context: StepContext, tip: Tip) -> Records:
    if records.untested_since or not history.of_direct_pushes(context.ask, records.branch, read.tip, tip.commit):
        return records
    return replace(records, untested_since=read.tip or "")
