"""Carrying trials over to a new tip, and forgetting those that are of no more use.

A trial can still land after the tip has moved if, merged with the new tip, it needs no new key. That is so when its
first members have landed, or when what landed touched none of its checks.
"""

from collections.abc import Collection, Sequence

from msgspec.structs import replace

from sluice_core.base.names import short_id
from sluice_core.checks import guard_rules, keys, verdict
from sluice_core.checks.keys import Tip
from sluice_core.merge import candidates
from sluice_core.model.context import StepContext
from sluice_core.model.facts import TreeOf
from sluice_core.model.records import Records
from sluice_core.model.runs import Trial
from sluice_core.plan import board, lanes
from sluice_core.policy.model import BadPolicy
from sluice_core.queue import order


def trial_id(trial: Trial) -> str:
    return short_id(trial.base, *sorted(trial.members))


def add(records: Records, trial: Trial) -> Records:
    return replace(records, trials={**records.trials, trial_id(trial): trial})


def remove(records: Records, ids: Collection[str]) -> Records:
    if not ids:
        return records
    return replace(records, trials={id: trial for id, trial in records.trials.items() if id not in ids})


def carry_over(records: Records, context: StepContext, tip: Tip) -> Records:
    left = {
        id: members
        for id, trial in records.trials.items()
        if (members := tuple(member for member in trial.members if records.submissions[member].waiting))
        and (trial.base != tip.commit or members == trial.members)
        and _is_in_order(records, members)
        and context.out_of_reach.isdisjoint(members)
    }
    behind = [id for id in left if records.trials[id].base != tip.commit and not records.trials[id].stale]
    trials: dict[str, Trial] = {}
    for id, members in left.items():
        if id not in behind:
            trials.setdefault(id, records.trials[id])
            continue
        for trial in _by_lane(records, context, tip, _rebase(records, context, tip, records.trials[id], members)):
            trials.setdefault(trial_id(trial), trial)
    kept = {id: trial for id, trial in trials.items() if not trial.stale or _has_the_tips_checks(context, tip, trial)}
    return replace(records, trials=kept)


def _has_the_tips_checks(context: StepContext, tip: Tip, trial: Trial) -> bool:
    """Submitted code is not run under a definition that the tip has dropped, so such a trial can show nothing more."""
    if not context.is_on_branch(trial.base):
        return False
    policy = keys.policy_at(context.ask, tip.branch, context.ask(TreeOf(trial.base)))
    needed = {need.check for need in trial.requirements if need.tip_key}
    return not isinstance(policy, BadPolicy) and all(one in tip.required for one in policy.checks if one.name in needed)


def forget_spent(records: Records, *, batch: bool) -> Records:
    """Forget each trial on an old tip that a passed trial has made needless, or that can never finish."""
    planned_trials = board.planned_trials(records, batch=batch)
    running = {run.key for run in records.firm_runs}
    greens = {planned.id: records.trials[planned.id] for planned in planned_trials if planned.state == "green"}
    spent = set()
    for planned in (planned for planned in planned_trials if not planned.live):
        trial = records.trials[planned.id]
        if planned.state == "red":
            done = not planned.open_red
        elif planned.state == "green":
            others = (green for id, green in greens.items() if id != planned.id and id not in spent)
            done = any(verdict.contains(records, green, trial) for green in others)
        else:
            done = not can_be_formed(records, trial) and running.isdisjoint(need.key for need in trial.requirements)
        if done:
            spent.add(planned.id)
    return remove(records, spent)


def forget_idle_excuses(records: Records, testable: Collection[str]) -> Records:
    """A passed trial excuses the failures of its members. If it cannot land for now, they would wait on it for ever."""
    waiting = {id: {one for one in t.members if records.submissions[one].waiting} for id, t in records.trials.items()}
    in_play = {id for id, members in waiting.items() if all(member in testable for member in members)}
    if len(in_play) == len(waiting):
        return records
    states = {id: verdict.trial_state(records, trial) for id, trial in records.trials.items()}
    reds = [waiting[id] for id in in_play if states[id] in ("red", "stuck") and waiting[id]]
    idle = (id for id in waiting if id not in in_play and states[id] == "green")
    return remove(records, [id for id in idle if any(red <= waiting[id] for red in reds)])


def can_be_formed(records: Records, trial: Trial) -> bool:
    """Only a waiting submission's head is sure to be on the remote."""
    return all(records.submissions[id].waiting for id in trial.members)


def _is_being_blamed_by_tree(records: Records, trial: Trial) -> bool:
    """Its evidence must come from one pair of trees. If it followed the tip, each landing would begin that anew."""
    failures = (one for need in trial.requirements for one in verdict.unlifted(records, need.key))
    return len(trial.members) == 1 and any(one.tree for one in failures)


def _rebase(records: Records, context: StepContext, tip: Tip, trial: Trial, members: tuple[str, ...]) -> Trial:
    if _is_being_blamed_by_tree(records, trial):
        return replace(trial, stale=True)
    found = candidates.requirements(records, context.ask, tip, members)
    if not found or not {need.key for need in found[1]} <= {need.key for need in trial.requirements}:
        return replace(trial, stale=True)
    return replace(
        trial,
        base=tip.commit,
        height=records.position.height,
        members=members,
        requirements=tuple(found[1]),
        guard=guard_rules.due(records, tip, members, found[1]),
    )


def _by_lane(records: Records, context: StepContext, tip: Tip, trial: Trial) -> list[Trial]:
    """Split a trial into its lanes, once the submission that joined those lanes has landed."""
    members = [records.submissions[id] for id in trial.members]
    reads = {submission.id: submission.analysis.reads if submission.analysis else () for submission in members}
    if trial.stale or len(set(reads.values())) < 2:
        return [trial]
    groups = lanes.apart(reads, ([submission.id, *order.tested_after(records, submission)] for submission in members))
    parts = [_rebase(records, context, tip, trial, group) for group in groups]
    whole = {need for part in parts for need in part.requirements} == set(trial.requirements)
    return parts if whole and not any(part.stale for part in parts) else [trial]


def _is_in_order(records: Records, members: Sequence[str]) -> bool:
    """`reorder`, or a head submitted late, can give a member something new to land after."""
    return all(
        earlier in members[:index]
        for index, id in enumerate(members)
        for earlier in order.tested_after(records, records.submissions[id])
    )
