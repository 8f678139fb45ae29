"""Forming trials, carrying them over to a new tip, and forgetting those that are of no more use.

A trial can still land after the tip has moved if, merged with the new tip, it needs no new key. That is so when its
first members have landed, or when what landed touched none of its checks.
"""

from collections.abc import Collection, Mapping, Sequence

from msgspec.structs import replace

from sluice_core.base.names import short_id
from sluice_core.checks import keys, trust, verdict
from sluice_core.checks.keys import Tip
from sluice_core.merge import candidates, examine
from sluice_core.merge.conflicts import overlap
from sluice_core.merge.policy_changes import landing_alone
from sluice_core.model.context import StepContext
from sluice_core.model.facts import Conflicted, Formed, TreeOf
from sluice_core.model.records import Records, Submission, Trial
from sluice_core.plan import board, lanes
from sluice_core.plan.planner import Start
from sluice_core.policy.model import BadPolicy
from sluice_core.queue import order
from sluice_core.queue.outcomes import put

MAX_COMPARED = 8


def trial_id(trial: Trial) -> str:
    return short_id(trial.base, *sorted(trial.members))


def add(records: Records, trial: Trial) -> Records:
    return replace(records, trials={**records.trials, trial_id(trial): trial})


def remove(records: Records, ids: Collection[str]) -> Records:
    if not ids:
        return records
    return replace(records, trials={id: trial for id, trial in records.trials.items() if id not in ids})


def form(records: Records, context: StepContext, tip: Tip, start: Start, queue: Collection[str]) -> Trial | Records:
    """The new trial. If its members cannot be combined, the records with the reason noted, to plan again from."""
    members = start.members
    if with_conflict := _compare(records, context, tip, members, queue):
        return with_conflict
    formed = context.ask(candidates.form_query(records, tip.commit, members))
    if isinstance(formed, Conflicted):
        return _set_aside(records, context, tip, members[: formed.index + 1], formed.paths)
    if (noted := _note_surprises(records, context, tip, members, formed)) is not None:
        return noted
    found = candidates.requirements(records, context.ask, tip, members)
    assert found
    required = tuple(found[1])
    return Trial(base=tip.commit, height=records.height, members=members, requirements=required, purpose=start.purpose)


def mark_compared(records: Records, members: Sequence[str]) -> Records:
    for id in members:
        submission = records.submissions[id]
        if submission.shape and not submission.shape.compared:
            records = put(records, replace(submission, shape=replace(submission.shape, compared=True)))
    return records


def carry_over(records: Records, context: StepContext, tip: Tip) -> Records:
    left = {
        id: members
        for id, trial in records.trials.items()
        if (members := tuple(member for member in trial.members if records.submissions[member].waiting))
        and (trial.base != tip.commit or members == trial.members)
        and _is_in_order(records, members)
        and context.view.missing.isdisjoint(members)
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
    running = {run.key for run in records.runs.values()}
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
    return replace(trial, base=tip.commit, height=records.height, members=members, requirements=tuple(found[1]))


def _by_lane(records: Records, context: StepContext, tip: Tip, trial: Trial) -> list[Trial]:
    """Split a trial into its lanes, once the submission that joined those lanes has landed."""
    members = [records.submissions[id] for id in trial.members]
    reads = {submission.id: submission.shape.reads if submission.shape else () for submission in members}
    if trial.stale or len(set(reads.values())) < 2:
        return [trial]
    groups = lanes.apart(reads, ([submission.id, *order.waits_for(records, submission)] for submission in members))
    parts = [_rebase(records, context, tip, trial, group) for group in groups]
    whole = {need for part in parts for need in part.requirements} == set(trial.requirements)
    return parts if whole and not any(part.stale for part in parts) else [trial]


def _is_in_order(records: Records, members: Sequence[str]) -> bool:
    """`reorder`, or a head submitted late, can give a member something new to land after."""
    return all(
        earlier in members[:index]
        for index, id in enumerate(members)
        for earlier in order.waits_for(records, records.submissions[id])
    )


def _compare(
    records: Records, context: StepContext, tip: Tip, members: Sequence[str], queue: Collection[str]
) -> Records | None:
    """Before its first trial, try each member against those ahead that are not in it and touch its paths.

    Otherwise it could land from a trial of its own, and the conflict would fall on the one that came first.
    """
    ids, inside = list(queue), set(members)
    new = [
        submission for id in members if (submission := records.submissions[id]).shape and not submission.shape.compared
    ]
    outside = [records.submissions[id] for id in ids[: ids.index(new[-1].id)] if id not in inside] if new else []
    if not outside:
        return None
    paths = frozenset[str]().union(*(examine.touched(context.ask, submission) for submission in new))
    near = [other for other in outside if overlap(paths, examine.touched(context.ask, other))]
    for submission in (submission for submission in new if near and not order.waits_for(records, submission)):
        earlier = set(ids[: ids.index(submission.id)]).difference(submission.conflicts_with)
        ahead = [other for other in near if other.id in earlier]
        if found := _clashes(records, context, tip, submission, ahead):
            return _note_conflict(records, submission, found)
    return None


def _clashes(
    records: Records, context: StepContext, tip: Tip, submission: Submission, ahead: Sequence[Submission]
) -> Mapping[str, tuple[str, ...]]:
    """The paths in conflict with each of the first few of `ahead` that it overlaps and does not merge with."""
    if not ahead:
        return {}
    paths = examine.touched(context.ask, submission)
    near = [other for other in ahead if overlap(paths, examine.touched(context.ask, other))]
    return _merge_with_each(records, context, tip, submission, near)


def _merge_with_each(
    records: Records, context: StepContext, tip: Tip, submission: Submission, ahead: Sequence[Submission]
) -> Mapping[str, tuple[str, ...]]:
    free = [other.id for other in ahead if not order.waits_for(records, other)]
    answers = {
        id: context.ask(candidates.form_query(records, tip.commit, [id, submission.id])) for id in free[:MAX_COMPARED]
    }
    return {id: found.paths for id, found in answers.items() if isinstance(found, Conflicted) and found.index == 1}


def _note_surprises(
    records: Records, context: StepContext, tip: Tip, members: Sequence[str], formed: Formed
) -> Records | None:
    """Note the first member that here changes nothing, breaks or changes the policy, or needs approval."""
    valid = not isinstance(keys.policy_at(context.ask, tip.branch, formed.trees[-1]), BadPolicy)
    changed = any(keys.changes_policy(context.ask, tip.tree, tree) for tree in formed.trees[-2:])
    for index, (before, after) in enumerate(zip((tip.tree, *formed.trees), formed.trees, strict=False)):
        submission = records.submissions[members[index]]
        assert submission.shape
        if before == after or (not valid and isinstance(keys.policy_at(context.ask, tip.branch, after), BadPolicy)):
            return _set_aside(records, context, tip, members[: index + 1], None)
        known, guarded = submission.shape.guarded, trust.guarded(context.ask, tip.policy, before, after)
        if guarded and (not known or (trust.is_only_ci(known) and not trust.is_only_ci(guarded))):
            return put(records, replace(submission, shape=replace(submission.shape, guarded=guarded)))
        if changed and not submission.shape.changes_policy and keys.changes_policy(context.ask, before, after):
            return put(records, replace(submission, shape=replace(submission.shape, changes_policy=True)))
    return None


def _set_aside(
    records: Records, context: StepContext, tip: Tip, members: Sequence[str], paths: tuple[str, ...] | None
) -> Records:
    """The last member cannot be combined with the others. Note that: as a conflict in `paths`, if they are given."""
    *ahead, id = members
    submission = records.submissions[id]
    if not order.waits_for(records, submission):
        records = examine.judge(records, context, tip, submission)
        submission = records.submissions[id]
        if not submission.waiting:
            return records
    assert submission.shape
    if paths is None:
        return put(records, replace(submission, shape=replace(submission.shape, repeats=tuple(ahead))))
    others = [records.submissions[other] for other in ahead]
    # A renamed directory conflicts with a file added to the old one, although they have no path in common.
    found = _clashes(records, context, tip, submission, others) or _merge_with_each(
        records, context, tip, submission, others
    )
    found = found or examine.conflicts_in_turn(records, context.ask, tip, submission, others, paths)
    return _note_conflict(records, submission, found or dict.fromkeys(ahead, paths))


def _note_conflict(records: Records, submission: Submission, found: Mapping[str, tuple[str, ...]]) -> Records:
    paths = examine.shown_paths(sorted({path for paths in found.values() for path in paths}))
    against = tuple(dict.fromkeys((*submission.conflicts_with, *found)))
    return put(records, replace(submission, conflicts_with=against, conflict_paths=paths))


def drop_outdated_trials(records: Records, context: StepContext, tip: Tip) -> Records:
    """An older release tries one by the checks that it replaces too, and such a trial may stay red for ever."""
    alone = landing_alone(records, context, tip)
    outdated = [
        id
        for id, trial in records.trials.items()
        if trial.base == tip.commit and len(trial.members) == 1 and trial.members[0] in alone
        if (found := candidates.requirements(records, context.ask, tip, trial.members))
        and set(trial.requirements) != found[1].keys()
    ]
    return remove(records, outdated)
