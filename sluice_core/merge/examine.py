"""Examining a head: what it is stacked on, and whether it can land on the tip at all.

A submission is rejected without a run if it has unrelated history, a path that cannot be checked out, withdrawn or lost
work among its commits, a conflict with the tip or an invalid policy, or if it changes nothing. One that lands after a
waiting submission is merged with the tip only when that one has left the queue. A pull request is also refused if it
would bring back a commit from outside the queue, since no reviewer has been shown that.
"""

from collections.abc import Sequence
from typing import Literal

from msgspec.structs import replace

from sluice_core.base.limits import MAX_COMMITS, MAX_CONFLICT_PATHS, MAX_NAME_CHARS, MAX_REMERGED
from sluice_core.base.text import one_line, short
from sluice_core.checks import keys, repair_rules, trust
from sluice_core.checks.keys import Tip
from sluice_core.merge import candidates, distrust, drivers, rewrites, stacks
from sluice_core.merge.conflicts import landed_on, overlap
from sluice_core.model import messages
from sluice_core.model.context import StepContext
from sluice_core.model.facts import (
    Conflicted,
    ConflictsWith,
    Diverge,
    Facts,
    Marks,
    MergeDrivers,
    OnlyAdds,
    Own,
    PathFlaw,
)
from sluice_core.model.outcomes import Conflict, Empty, Refused
from sluice_core.model.ownership import Ownership
from sluice_core.model.records import Records
from sluice_core.model.repairs import Trouble
from sluice_core.model.submissions import Analysis, Submission
from sluice_core.policy.model import BadPolicy
from sluice_core.queue import dropped, lookup, lost_work, order
from sluice_core.queue.naming import name_others
from sluice_core.queue.order import rivals
from sluice_core.queue.outcomes import conclude, put, refuse, without_trials_of
from sluice_core.undo import effects, outside, taken_over, undoing

MAX_EXAMINED_PER_ROUND = 100
MAX_UNION_PATHS = 8
MAX_DRIVER_PATHS = 8

_UNDONE_MEANWHILE = (
    "what it is built on was undone as it waited (if that is meant to come back, submit it again as it is)"
)


def examine(records: Records, context: StepContext, tip: Tip) -> Records:
    records = distrust.forget_false_analyses(_forget_outdated_analyses(records, context), context, tip)
    records = distrust.refuse_the_rest(_examine_new(records, context, tip), context, tip)
    records = rewrites.refuse_the_late(records, context, tip.commit)
    return distrust.drop_unapproved_runs(records, context, tip)


def judge_due(records: Records, context: StepContext, tip: Tip) -> Records:
    """Merge new submissions with the tip, and those near the front again if it has moved. Trials merge the rest."""
    due = [
        submission
        for place, submission in enumerate(order.in_order(records))
        if submission.analysis
        and not submission.progress.trouble
        and (
            not submission.analysis.judged_on
            or (place < MAX_REMERGED and submission.analysis.judged_on != tip.commit)
            or _rivals_are_decided(records, submission)
        )
        and submission.id not in context.out_of_reach
        and not order.tested_after(records, submission)
    ]
    for submission in due:
        records = judge(records, context, tip, submission)
    return records


def judge(records: Records, context: StepContext, tip: Tip, submission: Submission) -> Records:
    """Try one submission, which waits for no other, on the tip. What a repair did, or may mend, does not end it."""
    repairs = repair_rules.available(records, context.cards, tip.policy, submission)
    formed = context.ask(candidates.form_query(records, tip.commit, [submission.id]))
    if submission.mending.steps:
        if isinstance(formed, Conflicted):
            submission = submission.unrepaired()
        elif formed.trees[-1] == tip.tree or isinstance(
            keys.policy_at(context.ask, tip.branch, formed.trees[-1]), BadPolicy
        ):
            submission = repair_rules.spoiled(submission, "it left nothing of the submission, or no valid policy")
        if not submission.mending.steps:
            return judge(without_trials_of(put(records, submission), submission.id), context, tip, submission)
    elif isinstance(formed, Conflicted) and repair_rules.for_conflicts(repairs, tip.policy, formed.paths):
        context.followup.again = True
        return without_trials_of(put(records, submission.with_progress(trouble=Trouble())), submission.id)
    return judge_as_it_is(records, context, tip, submission)


def judge_as_it_is(records: Records, context: StepContext, tip: Tip, submission: Submission) -> Records:
    assert submission.analysis
    if submission.undoes and (why := effects.objection(records, submission.undoes)):
        return refuse(records, submission, why, context.now)
    formed = context.ask(candidates.form_query(records, tip.commit, [submission.id]))
    if isinstance(formed, Conflicted):
        return _conflict(records, context, tip, submission, formed.paths)
    tree, own = formed.trees[-1], formed.owned[-1]
    if own and outside.were_undone_since(records, context.ask, own.pushed, submission):
        return _refuse_for_pushes(records, context, submission, own, _UNDONE_MEANWHILE)
    if tree == tip.tree:
        return conclude(records, submission, Empty(reason=f"{tip.branch} already has this content"), context.now)
    needed = keys.needed(context.ask, tip, tree, candidates.heads(records, [submission.id]))
    if isinstance(needed, BadPolicy):
        return refuse(records, submission, f"it would leave the policy invalid: {needed.reason}", context.now)
    progress, guarded = submission.progress, trust.guarded(context.ask, tip.policy, tip.tree, tree)
    submission = submission.with_analysis(
        judged_on=tip.commit,
        reads=tuple(dict.fromkeys(need.check for need in needed)),
        policy_change=_policy_change(context.ask, tip.tree, tree),
        guarded=(*guarded, progress.new_url_in) if progress.new_url_in else guarded,
        repeats=_still_waiting(records, submission.analysis.repeats),
    )
    against = _still_waiting(records, progress.conflicts_with)
    submission = submission.with_progress(
        conflicts_with=against,
        conflict_paths=progress.conflict_paths if against else (),
        unrun_drivers=_merged_without_drivers(records, context, tip, submission),
    )
    return put(records, submission)


def _policy_change(ask: Facts, before: str, after: str) -> Literal["none", "with other files", "alone"]:
    if not keys.changes_policy(ask, before, after):
        return "none"
    return "alone" if keys.changes_only_policy(ask, before, after) else "with other files"


def touched(ask: Facts, submission: Submission) -> frozenset[str]:
    assert submission.analysis
    changes = [Diverge(work.commit, work.before) for work in (*submission.undoes, *submission.relations.restores)]
    own = ask(Diverge(submission.head, submission.analysis.base)).paths
    repaired = (step.result.paths for step in submission.mending.steps)
    return own.union(*(ask(change).paths for change in changes), *repaired)


def conflicts_in_turn(
    records: Records, ask: Facts, tip: Tip, submission: Submission, ahead: Sequence[Submission], paths: Sequence[str]
) -> dict[str, tuple[str, ...]]:
    """Those of a batch that a submission conflicts with, and where. Each is taken on top of those before it.

    So one that is stacked is not charged with the work below it. `paths` are those in conflict with the whole batch.
    """

    def with_first(count: int) -> str:
        if not count:
            return tip.commit
        formed = ask(candidates.form_query(records, tip.commit, [other.id for other in ahead[:count]]))
        assert not isinstance(formed, Conflicted)  # The batch's first conflict is that of the submission.
        return formed.commit

    near = [place for place, other in enumerate(ahead) if overlap(frozenset(paths), touched(ask, other))]
    part = candidates.part(submission)
    asked = {ahead[at].id: ConflictsWith(part, with_first(at), with_first(at + 1)) for at in near[:MAX_REMERGED]}
    return {id: found for id, query in asked.items() if (found := ask(query))}


def unfit(ask: Facts, tip: str, branch: str, head: str) -> str:
    """Why a head cannot land, whatever else is in the queue; or ""."""
    own = ask(Own(head, tip))
    if not own.bases:
        return f"it shares no history with {branch}"
    if len(own.commits) > MAX_COMMITS:
        return f"it has more than {MAX_COMMITS} commits of its own; squash it or submit it in parts"
    return ask(PathFlaw(own.bases[0], head))


def shown_paths(paths: Sequence[str]) -> tuple[str, ...]:
    return tuple(path if path.isprintable() else one_line(path, len(path)) for path in paths[:MAX_CONFLICT_PATHS])


def _examine_new(records: Records, context: StepContext, tip: Tip) -> Records:
    new = [submission for submission in context.waiting(records) if not submission.analysis]
    if len(new) > MAX_EXAMINED_PER_ROUND:
        places = {id: place for place, id in enumerate(order.ranks(records))}
        new.sort(key=lambda submission: places[submission.id])
        context.followup.again = True
    new = new[:MAX_EXAMINED_PER_ROUND]
    for submission in new:
        records = _analyse(records, context, tip, submission)
    return stacks.note_late_bases(records, context, [submission.id for submission in new])


def _forget_outdated_analyses(records: Records, context: StepContext) -> Records:
    """Drop an analysis that rests on a commit the branch has lost, or on a withdrawn or replaced submission."""
    examined = [(one, one.analysis.base) for one in lookup.waiting(records) if one.analysis]
    gone = {base for base in dict.fromkeys(base for _, base in examined) if not context.is_on_branch(base)}
    for submission, base in examined:
        below = lookup.dropped_out(records, submission.relations.stacked_on).values()
        if base in gone or "withdrawn" in below or "replaced" in below:
            records = put(records, submission.unexamined())
    return records


def _analyse(records: Records, context: StepContext, tip: Tip, submission: Submission) -> Records:
    # Until it is judged, assume that it changes every check.
    analysis = Analysis(base=tip.commit, reads=tuple(check.name for check in tip.required))
    if submission.undoes:
        if undoing.are_on_branch(records, context.ask, tip.commit, submission.undoes):
            analysis = replace(analysis, repeats=undoing.undos_ahead(records, submission))
            return put(records, submission.with_progress(analysis=analysis))
        return conclude(
            records, submission, undoing.not_on_branch(records, context.ask, tip.commit, submission), context.now
        )
    lost = lost_work.carried(records, context.ask, tip.commit, submission, context.out_of_reach)
    if why := unfit(context.ask, tip.commit, tip.branch, submission.head):
        refusal = lost_work.refusal(records, context.ask, submission, lost)
        return conclude(records, submission, refusal or Refused(reason=why), context.now)
    own = context.ask(Own(submission.head, tip.commit))
    if not own.commits:
        return _without_own_commits(records, context, tip, submission)
    submission = replace(submission, descent=rewrites.descent_of(records, context.ask, submission, own))
    carried = dropped.carried(records, context.ask, submission, own, context.out_of_reach)
    below = lost.heirs | stacks.stacked_on(records, submission, own, tip.branch) | carried.heirs
    analysis = replace(analysis, bases=own.bases if own.has_merges else ())
    submission = submission.with_progress(analysis=analysis).with_relations(stacked_on=below)
    commits = stacks.own_commits(context.ask, own, {*below.values(), *carried.unwanted.values(), *lost.unwanted})
    submission = stacks.with_reason_for_dropping(records, context.ask, submission, own)
    if not submission.landing_message:  # Its submitter's clone may not know which of its commits have landed.
        submission = replace(submission, subject=messages.title(commits) or submission.subject)
    if carried.unwanted:
        return dropped.refuse(records, submission, carried.unwanted, context.now, lost.rebase_from)
    if refusal := lost_work.refusal(records, context.ask, submission, lost):
        return conclude(records, submission, refusal, context.now)
    if own.pushed and submission.pull_request:
        why = "its diff on the forge does not show all that would land"
        return _refuse_for_pushes(records, context, submission, own, why)
    if outside.were_undone_since(records, context.ask, own.pushed, submission):
        return _refuse_for_pushes(records, context, submission, own, _UNDONE_MEANWHILE)
    # Such a head lands as a rebase, and the audit could not tie that to an approval where merges are the rule.
    if tip.policy.approvers and tip.policy.merge == "merge" and any(map(messages.is_candidate, commits)):
        why = "it is built on a commit that sluicectl checkout made; git rebase drops that"
        return refuse(records, submission, why, context.now)
    submission = submission.with_relations(taken_over=taken_over.undone_work(records, context, submission, own))
    return put(records, stacks.as_it_will_land(records, submission, own, below))


def _without_own_commits(records: Records, context: StepContext, tip: Tip, submission: Submission) -> Records:
    # After `accept` of lost records, a source branch whose head has landed is admitted again under the same id.
    marks = context.ask(Marks(tip.commit, None)) if records.epoch and submission.request.source else ()
    if mark := next((mark for mark in marks if (mark.id, mark.branch) == (submission.id, tip.branch)), None):
        return effects.record_landed(records, mark.work, context.now)
    if lost_work.is_among(records, context.ask, tip.commit, [submission.head]):
        why = f"{short(submission.head)} has landed already, but a force push has since rewritten that landing"
        return refuse(records, submission, f"{why}; commit what {tip.branch} lacks anew", context.now)
    why = f"{tip.branch} already has {short(submission.head)}"
    return conclude(records, submission, Empty(reason=why), context.now)


def _refuse_for_pushes(
    records: Records, context: StepContext, submission: Submission, own: Ownership, why: str
) -> Records:
    """It would bring back commits from outside the queue that were undone."""
    return conclude(records, stacks.related(submission, own), Refused(reason=why, rebase_from=own.pushed), context.now)


def _conflict(
    records: Records, context: StepContext, tip: Tip, submission: Submission, paths: Sequence[str]
) -> Records:
    """End it as a conflict in these paths, and name the landed submissions that it conflicts with."""
    part = candidates.part(submission)
    against = list(landed_on(context.ask, tip.commit, submission.head, part, paths))
    # One that it was seen to conflict with while both waited may have no path in common with it, or be long past.
    for rival in filter(None, (lookup.find(records, id) for id in submission.progress.conflicts_with)):
        work = rival.work if rival.state == "landed" else None
        if work and context.is_on_branch(work.commit) and context.ask(ConflictsWith(part, work.before, work.commit)):
            against.append(rival.id)
    ids, shown = tuple(dict.fromkeys(against)), shown_paths(paths)
    unrun = _unrun_drivers(context.ask, tip, frozenset(paths))
    other = name_others(records, ids) or f"{tip.branch}@{short(tip.commit)}"
    why = f"conflicts with {other} in {', '.join(shown)}" if shown else f"git gives up on merging it with {other}"
    why += f"; {drivers.explain(unrun)}" if unrun else ""
    own = None if submission.undoes else context.ask(Own(submission.head, tip.commit))
    start, bases = (own.rebase_from, own.bases[:1]) if own else ((), ())
    restored = [work.before for work in submission.relations.restores if work not in submission.relations.taken_over]
    start = start or tuple(restored[:1])  # Or that work would be left out.
    union = tuple(
        path
        for path in shown[:MAX_UNION_PATHS]
        if path not in unrun
        for base in bases
        if all(context.ask(OnlyAdds(base, side, path)) for side in (submission.head, tip.commit))
    )
    outcome = Conflict(
        reason=why, others=ids, paths=shown, union_paths=union, rebase_from=start, bases=own.bases if own else ()
    )
    applying = repair_rules.for_conflicts(tip.policy.repairs, tip.policy, paths)
    return conclude(
        records, repair_rules.with_unrun(records, context.cards, submission, applying), outcome, context.now
    )


def _unrun_drivers(ask: Facts, tip: Tip, paths: frozenset[str]) -> dict[str, str]:
    """The first few of these paths for which the tip names a merge driver that sluice does not run, with its name."""
    unrun = drivers.not_run(dict(ask(MergeDrivers(tip.commit, paths))))
    return {shown_paths([path])[0]: one_line(unrun[path], MAX_NAME_CHARS) for path in list(unrun)[:MAX_DRIVER_PATHS]}


def _merged_without_drivers(records: Records, context: StepContext, tip: Tip, submission: Submission) -> dict[str, str]:
    """Its `unrun_drivers`. They matter only in a file that the branch or another waiting submission has changed too."""
    ask = context.ask
    if not _unrun_drivers(ask, tip, mine := touched(ask, submission)):
        return {}
    others = (other for other in context.waiting(records) if other.analysis and other.id != submission.id)
    theirs = ask(Diverge(tip.commit, submission.head)).paths.union(*(touched(ask, other) for other in others))
    return _unrun_drivers(ask, tip, mine & theirs)


def _still_waiting(records: Records, ids: tuple[str, ...]) -> tuple[str, ...]:
    return tuple(id for id in ids if id in records.submissions and records.submissions[id].waiting)


def _rivals_are_decided(records: Records, submission: Submission) -> bool:
    return len(_still_waiting(records, rivals(submission))) < len(rivals(submission))
