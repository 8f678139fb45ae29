"""Runs of the tip itself: to end a hold, and on `recheck`."""

from msgspec.structs import replace

from sluice_core import holds, lookup, results, verdict, wishes
from sluice_core.keys import Tip
from sluice_core.records import Records
from sluice_core.scene import Scene, backoff_s
from sluice_core.wishes import Wish


def note_recovery(records: Records, tip: Tip, held_on: str | None) -> Records:
    """Forget what was learnt under a tip that proved red or gave no result, once that is over."""
    hold = records.hold
    if not hold or not hold.check:
        return records
    now = holds.of_the_tip(records, tip)
    if now and (now.kind, now.check) == (hold.kind, hold.check):
        return records
    records = results.forget_failures(records, hold.check) if not now or now.check != hold.check else records
    if held_on == tip.commit:
        return records
    return replace(records, trials={id: each for id, each in records.trials.items() if each.base == tip.commit})


def retries(records: Records, scene: Scene, tip: Tip) -> tuple[Records, list[Wish]]:
    hold = holds.of_the_tip(records, tip)
    wanted = []
    for check in tip.required:
        key = tip.keys[check.name]
        if hold and hold.check == check.name:
            due = _is_recheck_due(records, key) or _has_rested(records, scene, key)
        else:
            due = bool(records.recheck_in) and not hold and not _has_passed_since(records, key)
        if due:
            wanted.append(wishes.of_tip(records, check.name, key, tip.commit))
    if hold:
        # A host that is sick cannot make it any redder, so whoever is free may try.
        wanted = [replace(wish, insist=False) for wish in wanted]
    rechecking = records.recheck_in and any(hold is None or _is_recheck_due(records, wish.key) for wish in wanted)
    return (records if rechecking else replace(records, recheck_in=0)), wanted


def _is_recheck_due(records: Records, key: str) -> bool:
    return bool(records.recheck_in) and all(
        each.claimed_in < records.recheck_in for each in verdict.attempts(records, key)
    )


def _has_passed_since(records: Records, key: str) -> bool:
    return any(each.claimed_in >= records.recheck_in for each in verdict.attempts(records, key, "passed"))


def _has_rested(records: Records, scene: Scene, key: str) -> bool:
    """With nobody waiting the branch is at rest, held or not. A peer that has just started may have been mended."""
    if any(run.key == key for run in records.runs.values()):
        return True
    if not lookup.waiting(records):
        return False
    me = scene.me
    standing = records.hosts.get(me.card.host)
    if not standing or standing.incarnation != me.card.incarnation:
        return True
    last = verdict.attempts(records, key)[-1]
    tries = len(verdict.latest_failures(records, key) + verdict.latest_unjudged(records, key))
    return scene.waited(f"tip {last.run}", backoff_s(me.lease_s, max(tries - 3, 0)))
