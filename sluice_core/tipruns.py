"""Runs of the tip itself: to end a hold, on `recheck`, and of the checks that are not required."""

from msgspec.structs import replace

from sluice_core import holds, lookup, results, verdict, wishes
from sluice_core.keys import Tip, read_tip
from sluice_core.limits import MAX_TRIAL_MEMBERS
from sluice_core.outcomes import put
from sluice_core.records import Advisory, Failure, Intent, Records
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
            due = _is_recheck_due(records, key) or _has_rested(records, scene, key, hold.kind == "no_host")
        else:
            due = bool(records.recheck_in) and not hold and not _has_passed_since(records, key)
        if due:
            wanted.append(wishes.of_tip(records, check.name, key, tip.commit))
    if hold:
        # A host that is sick cannot make it any redder, so whoever is free may try.
        wanted = [replace(wish, insist=False) for wish in wanted]
    rechecking = records.recheck_in and any(hold is None or _is_recheck_due(records, wish.key) for wish in wanted)
    return (records if rechecking else replace(records, recheck_in=0)), wanted


def note_landing(records: Records, scene: Scene, intent: Intent) -> Records:
    """A check with `required = false` holds nothing up: it runs on what has landed."""
    if not scene.is_on_branch(intent.base):
        return records
    before, after = (read_tip(scene.ask, records.branch, commit) for commit in (intent.base, intent.commit))
    if not isinstance(before, Tip) or not isinstance(after, Tip):
        return records
    advisories = dict(records.advisories)
    for check in after.policy.checks:
        key = after.keys[check.name]
        if not check.required and key != before.keys.get(check.name):
            old, new = advisories.get(check.name), Advisory(key, after.commit, intent.members)
            if old and (old.key in (run.key for run in records.runs.values()) or old.key in records.results):
                advisories[check.name] = replace(old, then=_supersede(old.then, new))
            else:
                advisories[check.name] = _supersede(old, new)
    return replace(records, advisories=advisories)


def settle_advisories(records: Records, scene: Scene, tip: Tip) -> Records:
    advisories = {}
    for name, due in records.advisories.items():
        state = verdict.key_state(records, due.key)
        if state == "open" and name in tip.keys and scene.is_on_branch(due.commit):
            advisories[name] = due
            continue
        if due.then:
            advisories[name], scene.again = due.then, True
        if state == "red":
            last = verdict.attempts(records, due.key, "failed")[-1]
            failure = Failure(
                check=name, key=due.key, base=due.commit, host=last.host, run=last.run, log_tail=last.log_tail
            )
            for each in (records.submissions[id] for id in due.members if id in records.submissions):
                records = put(records, replace(each, failures=(*each.failures, failure)))
    return replace(records, advisories=advisories)


def _supersede(old: Advisory | None, new: Advisory) -> Advisory:
    """One run of the later commit answers for both."""
    return replace(new, members=(*old.members, *new.members)[-MAX_TRIAL_MEMBERS:]) if old else new


def _is_recheck_due(records: Records, key: str) -> bool:
    return bool(records.recheck_in) and all(
        each.claimed_in < records.recheck_in for each in verdict.attempts(records, key)
    )


def _has_passed_since(records: Records, key: str) -> bool:
    return any(each.claimed_in >= records.recheck_in for each in verdict.attempts(records, key, "passed"))


def _has_rested(records: Records, scene: Scene, key: str, for_want_of_a_host: bool) -> bool:
    """With nobody waiting the branch is at rest, held or not."""
    if any(run.key == key for run in records.runs.values()):
        return True
    if not lookup.waiting(records):
        return False
    me = scene.me
    standing = records.hosts.get(me.card.host)
    if for_want_of_a_host and (not standing or standing.incarnation != me.card.incarnation):
        return True
    last = verdict.attempts(records, key)[-1]
    tries = len(verdict.latest_failures(records, key) + verdict.latest_unjudged(records, key))
    return scene.waited(f"tip {last.run}", backoff_s(me.lease_s, max(tries - 3, 0)))
