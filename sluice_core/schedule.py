"""From the plan to this peer's next version: blame, cancel, land, and claim, over again until nothing is left."""

from collections.abc import Collection, Mapping

from msgspec.structs import replace

from sluice_core import (
    blame,
    board,
    candidates,
    claims,
    holds,
    hosts,
    landing,
    lookup,
    policy_changes,
    tipruns,
    trials,
    trust,
    verdict,
    wishes,
)
from sluice_core.admit import refuse_orphans
from sluice_core.board import Ticket
from sluice_core.keys import Tip
from sluice_core.limits import MAX_REPLANS
from sluice_core.plan import Plan, Start, plan, plan_singly
from sluice_core.records import Hold, Records, Trial
from sluice_core.scene import Scene
from sluice_core.wishes import Wish


def schedule(records: Records, scene: Scene, tip: Tip, barred: Collection[str]) -> Records:
    """`barred` are the submissions that may not be tested yet, for reasons that are not the planner's."""
    records = policy_changes.drop_outdated_trials(trials.carry_over(records, scene, tip), scene, tip)
    records, urgent = _blame(records, scene, tip)
    tip_hold = holds.of_the_tip(records, tip)
    slots = max(sum(card.slots for card in hosts.present(records, scene.cards) if not card.trouble), 1)
    tickets: Mapping[str, Ticket] = {}
    submissions = None
    for _ in range(MAX_REPLANS):
        if records.submissions is not submissions:
            submissions = records.submissions
            unrunnable, host_hold = _unrunnable(records, scene, tip)
            records = holds.impose(records, tip_hold or host_hold)
            left_out = {*barred, *unrunnable, *trust.unapproved(records)}
            alone = policy_changes.landing_alone(records, scene, tip)
            tickets = board.ready(records, left_out, slots, singly=tip_hold is not None, alone=alone)
        after = _advance(records, scene, tip, tickets, slots, urgent)
        if after is None:
            break
        records = after
        if records.intent:
            return records
        if records.submissions is not submissions:
            records = refuse_orphans(records, scene.now)
    else:
        scene.again = True
    wanted = [*urgent, *wishes.of_open_trials(records, tickets), *wishes.of_advisories(records, tip)]
    return claims.claim(claims.release_all_but(records, wanted), scene, wanted)


def _blame(records: Records, scene: Scene, tip: Tip) -> tuple[Records, list[Wish]]:
    """The runs that come before any trial: those that complete the evidence, and those of a held tip."""
    while True:
        outcomes = records.outcomes
        records = trials.forget_spent(records, batch=tip.policy.batch)
        records, wanted = blame.weigh(records, scene, batch=tip.policy.batch)
        if records.outcomes == outcomes:
            break
        records = refuse_orphans(records, scene.now)
    records, of_tip = tipruns.retries(records, scene, tip)
    return records, of_tip + wanted


def _advance(
    records: Records, scene: Scene, tip: Tip, tickets: Mapping[str, Ticket], slots: int, urgent: list[Wish]
) -> Records | None:
    """Take the first step of the plan that is this peer's to take; None if there is none."""
    wanted = [*urgent, *wishes.of_open_trials(records, tickets)]
    claimed = claims.release_all_but(records, [*wanted, *wishes.of_advisories(records, tip)])
    claimed = claims.claim(claimed, scene, wanted)
    table = board.lay_out(claimed, tickets, slots, batch=tip.policy.batch)
    planned = plan_singly(table) if holds.of_the_tip(records, tip) else plan(table)
    if planned.cancel:
        return trials.remove(records, planned.cancel)
    if planned.land and (decided := _land(records, scene, tip, planned, tickets)):
        return decided
    for start in planned.start:
        if (started := _start(claimed, scene, tip, start, tickets, table.free)) is not None:
            return started
    return None


def _land(records: Records, scene: Scene, tip: Tip, planned: Plan, tickets: Mapping[str, Ticket]) -> Records | None:
    """Greens of different lanes land as one, if together they need no key that they did not have apart."""
    first = planned.land[0]
    if len(planned.land) > 1 and tip.policy.batch:
        everyone = {id for members in planned.land for id in members}
        if decided := landing.decide(records, scene, tip, [id for id in tickets if id in everyone]):
            return decided
    trial = next(
        each for each in records.trials.values() if each.base == tip.commit and set(each.members) == set(first)
    )
    # A green that cannot be confirmed from git was not written by a peer that follows the rules.
    return landing.decide(records, scene, tip, trial.members) or trials.remove(
        records, [id for id, each in records.trials.items() if each is trial]
    )


def _start(
    records: Records, scene: Scene, tip: Tip, start: Start, tickets: Mapping[str, Ticket], free: int
) -> Records | None:
    """A trial is recorded with its first claim, or if it needs none."""
    if start.spare and claims.slots_left(records, scene) <= 0:
        return None
    trial = trials.form(records, scene, tip, start, tickets)
    if not isinstance(trial, Trial):
        return trial if trial != records else None
    started = trials.add(trials.mark_compared(records, trial.members), trial)
    state = verdict.trial_state(started, trial)
    scene.again |= state in ("red", "stuck")  # Its results were known already, and blame has yet to see them.
    due = claims.unclaimed(started, scene, wishes.of_open_trial(started, trial, tickets))
    if state != "open" or not due:
        return started
    if not free and claims.slots_left(started, scene) <= 0:
        started = _make_room(started, scene, start, tickets)
    claimed = claims.claim(started, scene, due)
    return claimed if claimed.runs.keys() - records.runs.keys() else None


def _make_room(records: Records, scene: Scene, start: Start, tickets: Mapping[str, Ticket]) -> Records:
    """With no slot free anywhere, a higher priority takes one of this peer's from a lower one."""
    for run in claims.mine(records, scene):
        users = {id: each for id, each in records.trials.items() if run.key in (n.key for n in each.requirements)}
        ranks = [tickets[id].rank for each in users.values() for id in each.members if id in tickets]
        if ranks and max(ranks) < start.rank and verdict.key_state(records, run.key) == "open":
            runs = {id: each for id, each in records.runs.items() if each is not run}
            return replace(trials.remove(records, users), runs=runs)
    return records


def _unrunnable(records: Records, scene: Scene, tip: Tip) -> tuple[set[str], Hold | None]:
    """The submissions that need a check which no running peer can run, and the hold that says so."""
    of_tip = holds.nobody_runs(records, scene.cards, tip.required)
    found: dict[str, Hold] = {}
    for each in lookup.waiting(records):
        if not each.shape or each.id in scene.view.missing or trust.awaits_approval(each):
            continue
        lacking = {name: of_tip[name] for name in each.shape.reads if name in of_tip} if of_tip else {}
        if each.shape.changes_policy and (needs := candidates.requirements(records, scene.ask, tip, [each.id])):
            lacking = holds.nobody_runs(records, scene.cards, needs[1].values())  # It may mend one of the tip's.
        if lacking:
            found[each.id] = next(iter(lacking.values()))
    return set(found), next(iter(found.values()), None)
