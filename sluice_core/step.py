"""One step of one peer on one branch. Any peer may take any step, and all of it makes one new version."""

from collections.abc import Mapping
from functools import partial
from typing import Any

from msgspec.structs import replace

from sluice_core import (
    advisories,
    chores,
    claims,
    examine,
    first_policy,
    follow,
    holds,
    hosts,
    keys,
    landing,
    lapse,
    lookup,
    pins,
    results,
    sources,
    tipruns,
    trust,
    turns,
    undo,
    upkeep,
)
from sluice_core.admit import admit, refuse_orphans, refuse_unknown_afters, resolve_replacements, unadmitted
from sluice_core.facts import Answer, Facts, Need, Query
from sluice_core.keys import Tip
from sluice_core.policy import BadPolicy
from sluice_core.policy_file import NO_POLICY
from sluice_core.records import Hold, Records
from sluice_core.scene import Scene
from sluice_core.schedule import schedule
from sluice_core.view import Decision, Move, Peer, View


def step(records: Records, view: View, me: Peer, facts: Mapping[Query[Any], Answer]) -> Need | Decision:
    """Decide what comes next, or say which facts are needed first."""
    if records.moved_to:
        return Decision(idle=True)
    try:
        return _step(records, Scene(view, me, Facts(facts)))
    except Need as need:
        return need


def _step(read: Records, scene: Scene) -> Decision:
    records = follow.check_memory(read, scene)
    if records is not None:
        records = _catch_up(records, scene)
    if records is None:
        return Decision(keep=frozenset(scene.me.running), again=True, timers=scene.carried_timers())
    records, trouble = lapse.sickness(records, scene)
    if trouble:
        scene.fall_sick(trouble)
    records, tip, move = _advance(records, scene, read)
    records, my_chores = chores.assign(records, scene)
    records, jobs = claims.jobs(records, scene)

    written = _is_worth_writing(read, records)
    if written:
        records = upkeep.tidy(records, tip.keys.values() if tip else (), scene.cards)
        records = hosts.with_standing(records, scene.me.card, wrote_in=read.seq + 1, silent_at_renewal=None)
    delete = pins.spent(records, scene)
    repin = {} if holds.is_lost(records) else pins.to_push_again(records, scene)
    # This write may lose, and so may the next. Until one wins, the claims that were read must be kept alive.
    renew = lapse.must_renew(read, scene) | lapse.must_renew(records, scene)
    landed = {
        each.ref
        for id in (read.intent.members if read.intent else ())
        if (each := records.submissions.get(id)) and each.state == "landed"
    }
    stalled = records.intent is not None and bool(records.intent.refusal)
    busy = scene.again or scene.pending or scene.hungry or records.runs or (records.intent and not stalled)
    return Decision(
        records=replace(records, seq=read.seq + 1) if written else None,
        jobs=jobs,
        keep=claims.worth_keeping(records, scene),
        reported=tuple(each.attempt.run for each in scene.me.finished),
        chores=my_chores,
        move=move,
        delete=delete,
        delete_with_write={ref: pin for ref, pin in delete.items() if ref in landed},
        repin=repin,
        renew=renew,
        turn=turns.turn(read, scene),
        timers=scene.timers,
        again=scene.again,
        hungry=scene.hungry,
        idle=not (busy or written or move or scene.me.running),
        trouble=trouble,
        left_out=scene.left_out,
    )


def _catch_up(records: Records, scene: Scene) -> Records | None:
    """Take in what has happened: arrivals, this peer's results, silence, and the branch's moves."""
    records = admit(records, scene.view.arrivals, scene.now, scene.id_chars)
    scene.again |= bool(unadmitted(records, scene.view.arrivals))
    if holds.is_lost(records):
        return replace(records, runs={})
    records = lapse.lapse_claims(results.record_finished(records, scene), scene)
    if (ended := follow.end_intent(records, scene)) is None:
        return None
    tip = scene.view.tip
    return follow.follow(ended, scene, tip) if tip else follow.without_branch(ended, scene)


def _advance(records: Records, scene: Scene, read: Records) -> tuple[Records, Tip | None, Move | None]:
    """Move the queue on, as far as the branch's state lets it."""
    if scene.view.tip is None or (records.hold and records.hold.kind in ("records_lost", "rewound")):
        return records, None, None
    found = keys.read_tip(scene.ask, records.branch, scene.view.tip)
    first = None
    if isinstance(found, Tip) and not found.has_policy and not (first := first_policy.approved(records, scene)):
        found = NO_POLICY
    tip = None if isinstance(found, BadPolicy) else found
    if tip:
        scene.leave_out(partial(trust.why_left_out, tip.policy.signers))
        records = sources.admit_pushes(trust.drop_forgeries(records, tip.policy), scene, tip)
    records, barred = _sift(records, scene)
    if first:
        scene.pass_over({one.id for one in lookup.waiting(records)} - {first})
        barred |= scene.view.missing
    if isinstance(found, BadPolicy):
        records = holds.impose(replace(records, runs={}, trials={}), Hold("policy", found.reason))
    elif not records.intent and not scene.me.card.stopped:
        records = tipruns.note_recovery(advisories.settle(records, scene, found), found, read.tip)
        records = refuse_orphans(examine.examine(records, scene, found), scene.now)
        records = refuse_orphans(examine.judge_due(records, scene, found), scene.now)
        barred |= undo.held_back(records)
        records = schedule(lapse.call_the_roll(records, scene, found.required), scene, found, barred)
    if not records.intent:
        return records, tip, None
    records, move = landing.carry_out(records, scene, tip)
    if records.intent and records.intent.refusal:
        why = f"the remote refuses the push to {records.branch}: {records.intent.refusal}"
        records = holds.impose(records, Hold("push_refused", why))
    return records, tip, move


def _sift(records: Records, scene: Scene) -> tuple[Records, set[str]]:
    """Reject those that need no test to be rejected, and name those that may not be tested yet."""
    records = pins.refuse_lost_heads(resolve_replacements(records, scene.now), scene)
    records, unvetted = chores.vet(records, scene)
    records, unknown = refuse_unknown_afters(records, scene.now, settled=scene.view.settled and not scene.again)
    scene.again |= bool(unknown)
    return refuse_orphans(records, scene.now), unvetted | unknown | scene.view.missing


def _is_worth_writing(read: Records, records: Records) -> bool:
    """At rest nothing is written: not for a direct push, nor to begin records that would hold nothing."""
    if not read.seq and not records.submissions and not holds.is_lost(records):
        return False
    if lookup.waiting(records) or records.runs or read.accepted or read.tip is None:
        return records != read
    return replace(records, tip=read.tip, height=read.height) != read
