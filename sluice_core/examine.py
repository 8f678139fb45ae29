"""Examining a head: what it is stacked on, and whether it can land on the tip at all.

These end it with no run: unrelated history, a path that cannot be checked out, dropped work among its commits, not
merging with the tip, an invalid policy, and adding nothing. A submission that lands after a waiting one is merged
with the tip only once that one is out of the way.
"""

from collections.abc import Container, Sequence

from msgspec.structs import replace

from sluice_core import (
    aftermath,
    candidates,
    distrust,
    dropped,
    keys,
    landing,
    lookup,
    messages,
    order,
    stacks,
    trust,
    undo,
)
from sluice_core.board import rivals
from sluice_core.conflicts import landed_on, name_others
from sluice_core.envelope import Pushed
from sluice_core.facts import Conflicted, Contains, Describe, Diverge, Facts, Marks, Own, PathFlaw
from sluice_core.keys import Tip
from sluice_core.limits import MAX_COMMITS, MAX_CONFLICT_PATHS, MAX_EXAMINED_PER_ROUND, MAX_REMERGED
from sluice_core.outcomes import conclude, put
from sluice_core.ownership import Ownership, with_ancestors
from sluice_core.policy import BadPolicy
from sluice_core.records import Records, Shape, Submission
from sluice_core.scene import Scene
from sluice_core.text import one_line, short


def examine(records: Records, scene: Scene, tip: Tip) -> Records:
    records = distrust.forget_false_shapes(_forget_unfounded(records, scene, tip), scene, tip)
    records = distrust.refuse_the_rest(_examine_new(records, scene, tip), scene, tip)
    return distrust.drop_unapproved_runs(records, scene, tip)


def judge_due(records: Records, scene: Scene, tip: Tip) -> Records:
    """Judge the new, and those near the front that have not met this tip. The rest meet it in their trial."""
    due = [
        each
        for place, each in enumerate(order.in_order(records))
        if each.shape
        and (
            not each.shape.judged_on
            or (place < MAX_REMERGED and each.shape.judged_on != tip.commit)
            or _rivals_are_decided(records, each)
        )
        and each.id not in scene.view.missing
        and not order.waits_for(records, each)
    ]
    scene.ask.gather(candidates.form_query(records, tip.commit, [each.id]) for each in due)
    for each in due:
        records = judge(records, scene, tip, each)
    return records


def judge(records: Records, scene: Scene, tip: Tip, each: Submission) -> Records:
    """Try one submission, which waits for no other, on the tip."""
    assert each.shape
    if each.undoes and (why := aftermath.objection(records, each.undoes)):
        return conclude(records, each, "refused", why, scene.now)
    formed = scene.ask(candidates.form_query(records, tip.commit, [each.id]))
    if isinstance(formed, Conflicted):
        return _conflict(records, scene, tip, each, formed.paths)
    tree = formed.trees[-1]
    if tree == tip.tree:
        return conclude(records, each, "empty", f"{tip.branch} already has this content", scene.now)
    needed = keys.needed(scene.ask, tip, tree, candidates.heads(records, [each.id]))
    if isinstance(needed, BadPolicy):
        return conclude(records, each, "refused", f"it would leave the policy invalid: {needed.reason}", scene.now)
    shape = replace(
        each.shape,
        judged_on=tip.commit,
        reads=tuple(dict.fromkeys(need.check for need in needed)),
        changes_policy=keys.changes_policy(scene.ask, tip.tree, tree),
        guarded=trust.guarded(scene.ask, tip.policy, tip.tree, tree) or each.new_url_in,
        repeats=_still_waiting(records, each.shape.repeats),
    )
    against = _still_waiting(records, each.conflicts_with)
    paths = each.conflict_paths if against else ()
    return put(records, replace(each, shape=shape, conflicts_with=against, conflict_paths=paths))


def touched(ask: Facts, each: Submission) -> frozenset[str]:
    assert each.shape
    changes = [Diverge(work.commit, work.before) for work in (*each.undoes, *each.restores)]
    return ask(Diverge(each.head, each.shape.base)).paths.union(*(ask(change).paths for change in changes))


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


def _examine_new(records: Records, scene: Scene, tip: Tip) -> Records:
    new = [each for each in lookup.waiting(records) if not each.shape and each.id not in scene.view.missing]
    if len(new) > MAX_EXAMINED_PER_ROUND:
        new = [each for each in order.in_order(records) if not each.shape and each.id not in scene.view.missing]
        scene.again = True
    new = new[:MAX_EXAMINED_PER_ROUND]
    if not new:
        return records
    owns = [Own(each.head, tip.commit) for each in new if not each.undoes]
    scene.ask.gather(owns)
    scene.ask.gather(PathFlaw(own.bases[0], query.head) for query in owns if (own := scene.ask(query)).bases)
    for each in new:
        records = _shape(records, scene, tip, each)
    return stacks.stack_on_latecomers(records, scene, [each.id for each in new])


def _forget_unfounded(records: Records, scene: Scene, tip: Tip) -> Records:
    """A shape is made again if it rests on a commit which the branch lacks, or on a submission that was dropped."""
    shapes = [(each, each.shape) for each in lookup.waiting(records) if each.shape]
    queries = [Contains(tip.commit, base) for base in dict.fromkeys(shape.base for _, shape in shapes)]
    scene.ask.gather(queries)
    gone = {query.ancestor for query in queries if not scene.ask(query)}
    for each, shape in shapes:
        has_lost_one = any(lookup.state_of(records, id) in ("withdrawn", "replaced") for id in shape.stacked_on)
        if shape.base in gone or has_lost_one or not shape.traced:
            records = put(records, replace(each, shape=None))
    return records


def _shape(records: Records, scene: Scene, tip: Tip, each: Submission) -> Records:
    # Until it is judged, assume that it changes every check.
    shape = Shape(base=tip.commit, reads=tuple(check.name for check in tip.required), traced=True)
    if each.undoes:
        if undo.are_on_branch(scene.ask, tip.commit, each.undoes):
            return put(records, replace(each, shape=replace(shape, repeats=undo.undos_ahead(records, each))))
        return conclude(records, each, "refused", f"{tip.branch} no longer holds what it undoes", scene.now)
    if why := unfit(scene.ask, tip.commit, tip.branch, each.head):
        return conclude(records, each, "refused", why, scene.now)
    own = scene.ask(Own(each.head, tip.commit))
    if not own.commits:
        # Records that were lost and given up know nothing of a landing whose source branch is still there.
        marks = scene.ask(Marks(tip.commit, None)) if records.epoch and each.source else ()
        if mark := next((mark for mark in marks if (mark.id, mark.branch) == (each.id, tip.branch)), None):
            return landing.record_landed(records, mark.work, scene.now)
        return conclude(records, each, "empty", f"{tip.branch} already has {short(each.head)}", scene.now)
    carried = dropped.carried(records, scene.ask, each, own, scene.view.missing)
    below = stacks.stacked_on(records, each, own, tip.branch) | carried.heirs
    each = replace(each, shape=replace(shape, stacked_on=below, bases=own.bases if own.has_merges else ()))
    commits = _describe(scene.ask, own, {*below.values(), *carried.unwanted.values()})
    if not each.message and (len(own.commits) > 1 or not own.is_plain):
        each = replace(each, subject=messages.title(commits) or each.subject)
    if carried.unwanted:
        return dropped.refuse(records, each, carried.unwanted, scene.now)
    # Such a head lands as a rebase, and the audit could not tie that to an approval where merges are the rule.
    if tip.policy.approvers and tip.policy.merge == "merge" and any(map(messages.is_candidate, commits)):
        why = "it is built on a commit that sluicectl checkout made; git rebase drops that"
        return conclude(records, each, "refused", why, scene.now)
    return put(records, stacks.as_it_will_land(records, each, own, below))


def _describe(ask: Facts, own: Ownership, others: Container[str]) -> list[Pushed]:
    """Its commits, oldest first, less those up to the heads of others. A single commit says nothing new."""
    if len(own.commits) == 1 and own.is_plain:
        return []
    theirs = with_ancestors(own.commits, (commit for commit in own.commits if commit in others))
    queries = [Describe(commit) for commit in own.commits if commit not in theirs]
    ask.gather(queries)
    return [ask(query) for query in queries]


def _conflict(records: Records, scene: Scene, tip: Tip, each: Submission, paths: Sequence[str]) -> Records:
    """Name the landed submissions that last changed the paths in conflict."""
    against = landed_on(scene.ask, tip.commit, each.head, paths)
    against += [id for id in each.conflicts_with if lookup.state_of(records, id) == "landed"]
    ids, shown = tuple(dict.fromkeys(against)), shown_paths(paths)
    other = name_others(records, ids) or f"{tip.branch}@{short(tip.commit)}"
    why = f"conflicts with {other} in {', '.join(shown)}" if shown else f"git gives up on merging it with {other}"
    start = () if each.undoes else scene.ask(Own(each.head, tip.commit)).rebase_from
    details = {"conflicts_with": ids, "conflict_paths": shown, "rebase_from": start}
    return conclude(records, each, "conflict", why, scene.now, **details)


def _still_waiting(records: Records, ids: tuple[str, ...]) -> tuple[str, ...]:
    return tuple(id for id in ids if id in records.submissions and records.submissions[id].waiting)


def _rivals_are_decided(records: Records, each: Submission) -> bool:
    return len(_still_waiting(records, rivals(each))) < len(rivals(each))
