"""Forming a new trial. If its members cannot be combined, the reason is noted on the one that does not fit."""

from collections.abc import Collection, Mapping, Sequence

from sluice_core.checks import guard_rules, keys, trust
from sluice_core.checks.keys import Tip
from sluice_core.merge import candidates, examine
from sluice_core.merge.conflicts import overlap
from sluice_core.model.context import StepContext
from sluice_core.model.facts import Conflicted, Formed
from sluice_core.model.records import Records
from sluice_core.model.runs import Trial
from sluice_core.model.submissions import Submission
from sluice_core.plan.planner import Start
from sluice_core.policy.model import BadPolicy
from sluice_core.queue import descent, order
from sluice_core.queue.outcomes import put

MAX_COMPARED = 8


def form(records: Records, context: StepContext, tip: Tip, start: Start, queue: Collection[str]) -> Trial | Records:
    """The new trial. If its members cannot be combined, the records with the reason noted, to plan again from."""
    members = start.members
    if rivalry := descent.first_rival(records, members):
        return put(records, records.submissions[rivalry[0]].with_analysis(repeats=rivalry[1]))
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
    return Trial(
        base=tip.commit,
        height=records.position.height,
        members=members,
        requirements=required,
        purpose=start.purpose,
        guard=guard_rules.due(records, tip, members, required),
    )


def mark_compared(records: Records, members: Sequence[str]) -> Records:
    for id in members:
        submission = records.submissions[id]
        if submission.analysis and not submission.analysis.compared:
            records = put(records, submission.with_analysis(compared=True))
    return records


def _compare(
    records: Records, context: StepContext, tip: Tip, members: Sequence[str], queue: Collection[str]
) -> Records | None:
    """Before its first trial, try each member against those ahead that are not in it and touch its paths.

    Otherwise it could land from a trial of its own, and the conflict would fall on the one that came first.
    """
    ids, inside = list(queue), set(members)
    new = [
        submission
        for id in members
        if (submission := records.submissions[id]).analysis and not submission.analysis.compared
    ]
    outside = [records.submissions[id] for id in ids[: ids.index(new[-1].id)] if id not in inside] if new else []
    if not outside:
        return None
    paths = frozenset[str]().union(*(examine.touched(context.ask, submission) for submission in new))
    near = [other for other in outside if overlap(paths, examine.touched(context.ask, other))]
    for submission in (submission for submission in new if near and not order.tested_after(records, submission)):
        earlier = set(ids[: ids.index(submission.id)]).difference(submission.progress.conflicts_with)
        ahead = [other for other in near if other.id in earlier]
        if found := _conflicts(records, context, tip, submission, ahead):
            return _note_conflict(records, submission, found)
    return None


def _conflicts(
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
    free = [other.id for other in ahead if not order.tested_after(records, other)]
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
        assert submission.analysis
        if before == after or (not valid and isinstance(keys.policy_at(context.ask, tip.branch, after), BadPolicy)):
            return _set_aside(records, context, tip, members[: index + 1], None)
        known, guarded = submission.analysis.guarded, trust.guarded(context.ask, tip.policy, before, after)
        if guarded and (not known or (trust.is_reviewable(known) and not trust.is_reviewable(guarded))):
            return put(records, submission.with_analysis(guarded=guarded))
        if changed and not submission.analysis.changes_policy and keys.changes_policy(context.ask, before, after):
            is_alone = _changes_only_policy(records, context, tip, submission)
            return put(records, submission.with_analysis(policy_change="alone" if is_alone else "with other files"))
    return None


def _changes_only_policy(records: Records, context: StepContext, tip: Tip, submission: Submission) -> bool:
    """By itself on the tip, where one that lands after another has not been tried yet."""
    formed = context.ask(candidates.form_query(records, tip.commit, [submission.id]))
    return isinstance(formed, Formed) and keys.changes_only_policy(context.ask, tip.tree, formed.trees[-1])


def _set_aside(
    records: Records, context: StepContext, tip: Tip, members: Sequence[str], paths: tuple[str, ...] | None
) -> Records:
    """The last member cannot be combined with the others. Note that: as a conflict in `paths`, if they are given."""
    *ahead, id = members
    submission = records.submissions[id]
    if not order.tested_after(records, submission):
        records = examine.judge(records, context, tip, before := submission)
        submission = records.submissions[id]
        if not submission.waiting or submission.progress.trouble or submission.mending != before.mending:
            return records
    assert submission.analysis
    if paths is None:
        return put(records, submission.with_analysis(repeats=tuple(ahead)))
    others = [records.submissions[other] for other in ahead]
    # A renamed directory conflicts with a file added to the old one, although they have no path in common.
    found = _conflicts(records, context, tip, submission, others) or _merge_with_each(
        records, context, tip, submission, others
    )
    found = found or examine.conflicts_in_turn(records, context.ask, tip, submission, others, paths)
    return _note_conflict(records, submission, found or dict.fromkeys(ahead, paths))


def _note_conflict(records: Records, submission: Submission, found: Mapping[str, tuple[str, ...]]) -> Records:
    paths = examine.shown_paths(sorted({path for paths in found.values() for path in paths}))
    against = tuple(dict.fromkeys((*submission.progress.conflicts_with, *found)))
    return put(records, submission.with_progress(conflicts_with=against, conflict_paths=paths))
