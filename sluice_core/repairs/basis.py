"""What a repair is made on: the tip, and the unblocked work ahead that the submission collides with."""

from collections.abc import Collection, Iterable, Mapping, Sequence
from typing import NamedTuple

from sluice_core.base import patterns
from sluice_core.base.limits import MAX_TRIAL_MEMBERS
from sluice_core.checks import repair_rules
from sluice_core.merge import candidates, examine
from sluice_core.merge.conflicts import overlap
from sluice_core.model import messages
from sluice_core.model.facts import (
    ChangedPaths,
    Conflicted,
    Contents,
    Describe,
    Facts,
    Form,
    Merge,
    Merging,
    Own,
    TreeOf,
)
from sluice_core.model.records import Records
from sluice_core.model.submissions import Submission
from sluice_core.policy.model import Policy, Repair
from sluice_core.queue import order


class Basis(NamedTuple):
    ahead: dict[str, str]  # As in `Mending`.
    onto: str
    merge: Merge  # Of the submission, as its repairs have left it so far.


def choose(
    records: Records,
    ask: Facts,
    tip: str,
    policy: Policy,
    submission: Submission,
    ready: Sequence[str],
    repairs: Sequence[Repair],
) -> Basis:
    """For a new round. `ready` are the submissions ahead of it that nothing bars, in the queue's order.

    It is not made on work whose conflict with it no repair could mend. That has to land or fail first.
    """

    def on(ids: Iterable[str]) -> Basis:
        ahead, onto = formed(records, ask, tip, ready, {*order.waits_for(records, submission), *ids})
        return Basis(ahead, onto, ask(Merging(onto, candidates.part(submission))))

    def touching(paths: frozenset[str]) -> set[str]:
        return {id for id in ready if overlap(paths, examine.touched(ask, records.submissions[id]))}

    overlapping = in_the_same_paths(records, ask, submission, ready, repairs)
    rivals = set(submission.progress.conflicts_with)
    conflicts = on({*overlapping, *rivals, *touching(examine.touched(ask, submission))}).merge.conflict_paths
    conflicting = rivals | touching(frozenset(conflicts))
    for ids in (conflicting.union(overlapping), set(overlapping) - conflicting):
        conflicts = (found := on(ids)).merge.conflict_paths
        if not conflicts or repair_rules.for_conflicts(repairs, policy, conflicts):
            return found
    return on(())


def continued(records: Records, ask: Facts, submission: Submission, tip: str) -> Basis:
    """For the next step of a round. It stays on what it was begun on, but a failure is mended on the tip."""
    mending, trouble = submission.mending, submission.progress.trouble
    onto, left = made_on(ask, submission), mending.steps[-1].result.conflicts
    if trouble and trouble.failed and not left and not order.tested_after(records, submission):
        return Basis({}, tip, ask(Merging(tip, candidates.part(submission))))
    stages = ask(Merging(onto, candidates.part(submission.unrepaired()))).stages
    merge = Merge(mending.commit, left, tuple(stage for stage in stages if stage.path in left))
    return Basis(mending.ahead, onto, merge)


def made_on(ask: Facts, submission: Submission) -> str:
    return ask(Describe(submission.mending.commit)).parents[0]


def formed(
    records: Records, ask: Facts, tip: str, ready: Sequence[str], ids: Collection[str]
) -> tuple[dict[str, str], str]:
    """As many of these as merge with each other, with all that they are tested after; and their candidate."""
    graph = {id: order.tested_after(records, records.submissions[id]) for id in ready} if ids else {}
    wanted = set(order.dependencies_first(ids, graph))
    members = [id for id in ready if id in wanted][: MAX_TRIAL_MEMBERS - 1]
    while isinstance(found := ask(candidates.form_query(records, tip, members)), Conflicted):
        left_out = {members[found.index]}
        for id in members:
            left_out.update([id] if left_out.intersection(graph[id]) else [])
        members = [id for id in members if id not in left_out]
    return {id: records.submissions[id].mending.commit for id in members}, found.commit


def in_the_same_paths(
    records: Records, ask: Facts, submission: Submission, ids: Iterable[str], repairs: Iterable[Repair]
) -> list[str]:
    """Those of the submissions that change the paths of an `overlap` repair, if this one does too."""
    shared = [repair for repair in repairs if _is_for_overlaps_of(ask, repair, submission)]
    others = (records.submissions[id] for id in ids) if shared else ()
    return [other.id for other in others if any(_is_for_overlaps_of(ask, repair, other) for repair in shared)]


def overlaps(ask: Facts, submission: Submission, onto: str, repairs: Iterable[Repair]) -> list[Repair]:
    """The repairs whose paths have changed on both sides: since they last ran, or else since the work was begun.

    To merge the branch into a head, as whoever takes over a conflict does, mends no overlap. To take a repair does.
    """
    found = []
    for repair in (repair for repair in repairs if _is_for_overlaps_of(ask, repair, submission)):
        own = ask(Own(submission.head, onto))
        is_unmended = own.has_merges and not any(messages.is_offer(ask(Describe(one))) for one in own.commits)
        bases = next(iter(own.commits.values())) if is_unmended else own.bases
        has_run = any(step.name == repair.name for step in submission.mending.steps)
        for since in [made_on(ask, submission)] if has_run else bases[:1]:
            theirs = {ask(Contents(ask(TreeOf(commit)), repair.paths)) for commit in (since, onto)}
            if len(theirs) > 1 and repair_rules.is_in_reach(repair, own_paths(ask, submission, onto)):
                found.append(repair)
    return found


def own_paths(ask: Facts, submission: Submission, onto: str) -> frozenset[str]:
    """What its author's head changes, less the work that it is stacked on."""
    bases = ask(Own(submission.head, onto)).bases
    return ask(ChangedPaths(ask(TreeOf(bases[0])), ask(TreeOf(submission.head)))) if bases else frozenset()


def collides(
    records: Records, ask: Facts, submission: Submission, other: Submission, repairs: Iterable[Repair]
) -> bool:
    """For one that is being repaired, and so may not merge with the tip. The two heads are merged with each other."""
    if in_the_same_paths(records, ask, submission, [other.id], repairs):
        return True
    if not (shared := examine.touched(ask, submission) & examine.touched(ask, other)):
        return False
    merged = ask(Form(other.head, (candidates.part(submission.unrepaired()),)))
    return isinstance(merged, Conflicted) and not shared.isdisjoint(merged.paths)


def stands(records: Records, ahead: Mapping[str, str], ready: Collection[str]) -> bool:
    """Whether all that a repair was made on has landed as it was, or is still ahead as it was and free to land."""
    others = ((records.submissions.get(id), commit) for id, commit in ahead.items())
    return all(
        other and other.mending.commit == commit and (other.id in ready or other.state == "landed")
        for other, commit in others
    )


def _is_for_overlaps_of(ask: Facts, repair: Repair, submission: Submission) -> bool:
    return "overlap" in repair.on and any(
        patterns.matches(repair.paths, one) for one in examine.touched(ask, submission)
    )
