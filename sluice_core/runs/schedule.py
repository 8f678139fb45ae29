"""Carrying out the plan: blame, cancel, land and claim, again and again until nothing changes."""

from collections.abc import Mapping, Sequence

from sluice_core.checks import verdict
from sluice_core.checks.keys import Tip
from sluice_core.landing import intents, last_word
from sluice_core.model.context import StepContext
from sluice_core.model.holds import Hold
from sluice_core.model.records import Records
from sluice_core.model.runs import Trial
from sluice_core.plan import board
from sluice_core.plan.bars import Bars
from sluice_core.plan.board import ReadySubmission
from sluice_core.plan.planner import Plan, Start, plan, plan_singly
from sluice_core.queue import holds, hosts
from sluice_core.queue.admit import refuse_orphans
from sluice_core.runs import (
    blame,
    breakage,
    claims,
    forming,
    guarding,
    narrowing,
    repairing,
    sharding,
    suspects,
    tip_runs,
    trials,
    undo_groups,
    wanted_runs,
)
from sluice_core.runs.wanted_runs import WantedRun

MAX_REPLANS = 200


def schedule(records: Records, context: StepContext, tip: Tip, overdue: Sequence[WantedRun]) -> Records:
    """The `overdue` runs go before all others."""
    slots = max(hosts.capacity(hosts.present(records, context.cards), tip.required), 1)
    records = sharding.join_leftovers(trials.carry_over(records, context, tip), context, slots)
    records, for_lists = guarding.advance(records, context, tip)
    records, probes = _narrow(records, context, tip, slots)
    records, evidence = _blame(records, context, tip)
    outcomes = records.counters.outcomes
    records, repairs = repairing.advance(records, context, tip)
    records = refuse_orphans(records, context.now) if records.counters.outcomes > outcomes else records
    urgent = [
        one
        for one in (*overdue, *repairs, *probes, *evidence, *for_lists)
        if all(records.submissions[id].waiting for id in one.members)
    ]
    tip_hold = breakage.hold_of_the_tip(records, context, tip)

    records, testable = _find_testable(records, context, tip, slots, tip_hold)
    if tip_hold:
        urgent += undo_groups.reruns(records, context, tip, undo_groups.to_try(records, context, tip, testable))
    for _ in range(MAX_REPLANS):
        if (advanced := _advance(records, context, tip, testable, slots, urgent)) is None:
            break
        before, records = records, advanced
        if records.intent:
            return records
        if records.submissions != before.submissions:
            records, testable = _find_testable(refuse_orphans(records, context.now), context, tip, slots, tip_hold)
    else:
        context.followup.again = True

    wanted = [*urgent, *wanted_runs.of_open_trials(records, testable), *wanted_runs.of_optional_checks(records, tip)]
    return claims.claim(claims.release_all_but(records, wanted), context, wanted)


def _find_testable(
    records: Records, context: StepContext, tip: Tip, slots: int, tip_hold: Hold | None
) -> tuple[Records, Mapping[str, ReadySubmission]]:
    """The submissions that may go into trials, and the records with the hold that is called for."""
    unrunnable, host_hold = tip_runs.unrunnable(records, context, tip)
    records = holds.impose(records, tip_hold or host_hold)
    passed_over = context.out_of_reach | unrunnable | undo_groups.in_doubt(records, tip)
    testable = board.ready(records, Bars(records, context.cards, tip.policy, passed_over), slots)
    if behind_fixes := undo_groups.fixes_ahead(records, context, tip, testable).keys():
        testable = board.ready(records, Bars(records, context.cards, tip.policy, {*passed_over, *behind_fixes}), slots)
    tidied = trials.forget_idle_excuses(records, testable)
    context.followup.again |= len(tidied.trials) < len(records.trials)  # Blame has yet to see that.
    return tidied, testable


def _narrow(records: Records, context: StepContext, tip: Tip, slots: int) -> tuple[Records, list[WantedRun]]:
    """The runs that bisect red trials by their failed files, and those that try the suspects alone."""
    if tip_runs.hold_of_the_tip(records, tip):
        return suspects.forget(records), []
    records, probes = narrowing.narrow(
        records, context, Bars(records, context.cards, tip.policy, context.out_of_reach), slots
    )
    if not suspects.ids(records):
        return records, probes
    bars = Bars(records, context.cards, tip.policy, context.out_of_reach)
    records, alone = suspects.try_alone(records, context, tip, bars, board.ready(records, bars, slots))
    return records, probes + alone


def _blame(records: Records, context: StepContext, tip: Tip) -> tuple[Records, list[WantedRun]]:
    """Blame whoever can be blamed. Also gives the urgent runs: missing evidence, and reruns of a failing tip."""
    while True:
        outcomes = records.counters.outcomes
        records = trials.forget_spent(records, batch=tip.policy.batch)
        records, wanted = blame.weigh(records, context, tip)
        if records.counters.outcomes == outcomes:
            break
        records = refuse_orphans(records, context.now)
    records, of_tip = tip_runs.retries(records, context, tip)
    records, for_undos = undo_groups.refuse_needless(records, context, tip)
    return records, of_tip + for_undos + wanted


def _advance(
    records: Records,
    context: StepContext,
    tip: Tip,
    testable: Mapping[str, ReadySubmission],
    slots: int,
    urgent: list[WantedRun],
) -> Records | None:
    """Take the first step of the plan that is this peer's to take; None if there is none."""
    wanted = [*urgent, *wanted_runs.of_open_trials(records, testable)]
    claimed = claims.release_all_but(records, [*wanted, *wanted_runs.of_optional_checks(records, tip)])
    claimed = claims.claim(claimed, context, wanted)
    table = board.lay_out(claimed, testable, slots, tip.policy)
    is_held = tip_runs.hold_of_the_tip(records, tip)
    planned = plan_singly(table, undo_groups.to_try(records, context, tip, testable)) if is_held else plan(table)
    if planned.cancel:
        return trials.remove(records, planned.cancel)
    if planned.land and (decided := _land(records, context, tip, planned, testable)):
        return decided
    for start in planned.start:
        if (started := _start(claimed, context, tip, start, testable, table.free)) is not None:
            return started
    return None


def _land(
    records: Records, context: StepContext, tip: Tip, planned: Plan, testable: Mapping[str, ReadySubmission]
) -> Records | None:
    """Land a passed trial. Those of several lanes land together, if the combination needs no new check."""
    first = planned.land[0]
    everyone = {id for members in planned.land for id in members} if tip.policy.batch else set(first)
    together = [id for id in testable if id in everyone]
    if not last_word.may_decide(records, context, tip, together):
        return None
    if len(together) > len(first) and (decided := _decide(records, context, tip, together)):
        return decided
    trial = next(
        trial for trial in records.trials.values() if trial.base == tip.commit and set(trial.members) == set(first)
    )
    if decided := _decide(records, context, tip, trial.members) or guarding.reopened(records, context, tip, trial):
        return decided
    # Git does not confirm that this trial passed, so it was forged or is corrupt.
    return trials.remove(records, [id for id, other in records.trials.items() if other == trial])


def _decide(records: Records, context: StepContext, tip: Tip, members: Sequence[str]) -> Records | None:
    cleared = guarding.cleared(records, context, tip, members)
    return cleared and intents.decide(cleared, context, tip, members)


def _start(
    records: Records, context: StepContext, tip: Tip, start: Start, testable: Mapping[str, ReadySubmission], free: int
) -> Records | None:
    """A trial is recorded with its first claim, or if it needs none."""
    if start.spare and claims.slots_left(records, context) <= 0 and not tip.policy.uses_ci:
        return None
    trial = forming.form(records, context, tip, start, testable)
    if not isinstance(trial, Trial):
        return trial if trial != records else None
    trial = sharding.with_shards(records, context, tip, trial, testable)
    started = trials.add(forming.mark_compared(records, trial.members), trial)
    state = verdict.trial_state(started, trial)
    if state != "green" and verdict.state_of_keys(started, trial) != "open":
        context.followup.again = True  # Its results were known already, and blame or the guard has yet to see them.
    due = claims.unclaimed(started, context, wanted_runs.of_open_trial(started, trial, testable))
    if state != "open" or not due:
        return started
    if _outruns_the_ci(records, tip, trial, testable):
        return None
    if not free and claims.slots_left(started, context) <= 0:
        started = _make_room(started, context, start, testable)
    claimed = claims.claim(started, context, due)
    return claimed if claimed.runs.keys() - records.runs.keys() else None


def _outruns_the_ci(records: Records, tip: Tip, trial: Trial, testable: Mapping[str, ReadySubmission]) -> bool:
    """No more trials may be open than the CI runs at once, or the quicker of two checks would race ahead."""
    needed = {need.check for need in trial.requirements}
    going = {run.key for run in records.firm_runs}
    for check in (check for check in tip.required if check.statuses and check.name in needed):
        undecided = (
            other
            for other in records.trials.values()
            if verdict.trial_state(records, other) == "open"
            and any(need.check == check.name for need in other.requirements)
            and any(one.claimable or one.key in going for one in wanted_runs.of_open_trial(records, other, testable))
        )
        if len(list(undecided)) >= check.concurrency:
            return True
    return False


def _make_room(
    records: Records, context: StepContext, start: Start, testable: Mapping[str, ReadySubmission]
) -> Records:
    """With no slot free anywhere, a higher priority takes one from a lower one."""
    takers = {card.host for card in claims.takers(records, context)}
    for run in (run for run in records.firm_runs if run.host in takers and not run.on_ci):
        users = {id: trial for id, trial in records.trials.items() if run.key in (n.key for n in trial.requirements)}
        ranks = [testable[id].rank for trial in users.values() for id in trial.members if id in testable]
        if ranks and max(ranks) < start.rank and verdict.key_state(records, run.key) == "open":
            return trials.remove(records, users).without_run(run.id)
    return records
