"""Claiming runs for this peer's slots, and turning its claims into jobs."""

from collections.abc import Iterable

from msgspec.structs import replace

from sluice_core import candidates, hosts, keys, results, submodules
from sluice_core.facts import Built, Conflicted, Formed, TreeOf
from sluice_core.names import short_id
from sluice_core.policy import BadPolicy, Check
from sluice_core.records import Records, Run
from sluice_core.scene import Scene
from sluice_core.view import Job, Unapproved
from sluice_core.wishes import Wish


def mine(records: Records, scene: Scene) -> list[Run]:
    return [run for run in records.runs.values() if run.host == scene.me.card.host]


def worth_keeping(records: Records, scene: Scene) -> frozenset[str]:
    """The runs going here that are claimed, or whose claim lapsed while their key is still wanted and
    no claim needs their slot."""
    me = scene.me
    room = max(me.free_slots + len(me.running) - len(mine(records, scene)), 0)
    lapsed = [id for id, key in me.running.items() if id not in records.runs and results.is_wanted(records, key)]
    return frozenset(me.running.keys() & records.runs.keys()).union(lapsed[:room])


def slots_left(records: Records, scene: Scene) -> int:
    me = scene.me
    taken = {run.id for run in mine(records, scene)} | worth_keeping(records, scene)
    return me.free_slots + len(me.running) - len(taken)


def release_all_but(records: Records, wanted: Iterable[Wish]) -> Records:
    kept = {wish.key for wish in wanted}
    return replace(records, runs={id: run for id, run in records.runs.items() if run.key in kept})


def unclaimed(records: Records, scene: Scene, wanted: Iterable[Wish]) -> list[Wish]:
    going = {run.key for run in records.runs.values()}
    going.update(scene.me.running[id] for id in worth_keeping(records, scene))
    return [wish for wish in wanted if wish.claimable and wish.key not in going and _is_due(records, wish)]


def claim(records: Records, scene: Scene, wanted: Iterable[Wish]) -> Records:
    """Claim the first wishes that this peer can and should fulfil."""
    me = scene.me
    for wish in wanted:
        if not unclaimed(records, scene, [wish]) or not scene.view.missing.isdisjoint(wish.members):
            continue
        check = definition(records, scene, wish)
        if not check or hosts.lacks(me.card, check) or _is_better_left(records, scene, wish, check):
            continue
        if slots_left(records, scene) <= 0:
            scene.hungry = True
            break
        run = Run(
            id=short_id(records.branch, wish.key, me.card.host, me.card.nonce, str(records.epoch), str(records.seq)),
            check=wish.check,
            key=wish.key,
            base=wish.base,
            members=wish.members,
            host=me.card.host,
            incarnation=me.card.incarnation,
            lease_s=me.lease_s,
            timeout_s=check.timeout_s,
            claimed_in=records.seq + 1,
            started_at=scene.now,
        )
        records = replace(records, runs={**records.runs, run.id: run})
    return records


def jobs(records: Records, scene: Scene) -> tuple[Records, tuple[Job, ...]]:
    """The jobs for this peer's claims that are not going yet. A claim that makes no job is given back."""
    found = []
    for run in mine(records, scene):
        if run.id in scene.me.running:
            continue
        if job := _job(records, scene, run):
            found.append(job)
        else:
            records = replace(records, runs={id: each for id, each in records.runs.items() if id != run.id})
    return records, tuple(found)


def definition(records: Records, scene: Scene, wish: Wish | Run) -> Check | None:
    found = _resolve(records, scene, wish)
    return found[1] if found else None


def holds_any(records: Records, host: str) -> bool:
    """Whether the host has a run, or an intent that it may yet push."""
    intent = records.intent
    is_landing = intent is not None and intent.host == host and not intent.refusal
    return is_landing or any(run.host == host for run in records.runs.values())


def _is_due(records: Records, wish: Wish) -> bool:
    beside = wish.beside
    return not beside or any(run.key == beside.key and run.claimed_in >= beside.since for run in records.runs.values())


def _job(records: Records, scene: Scene, run: Run) -> Job | None:
    if not (found := _resolve(records, scene, run)) or hosts.lacks(replace(scene.me.card, trouble=""), found[1]):
        return None
    candidate, check = found
    return Job(
        run=run.id,
        key=run.key,
        check=check,
        commit=_as_it_would_land(records, scene, run) if check.history and run.members else candidate,
        candidate=candidate,
        branch=records.branch,
        base=run.base,
        submissions=run.members,
        claimed_in=run.claimed_in,
        unapproved=_to_look_into(records, scene, run) if run.members else (),
    )


def _to_look_into(records: Records, scene: Scene, run: Run) -> tuple[Unapproved, ...]:
    formed = scene.ask(candidates.form_query(records, run.base, run.members))
    assert isinstance(formed, Formed)
    return submodules.to_look_into(records, scene.ask, run.members, (scene.ask(TreeOf(run.base)), *formed.trees))


def _as_it_would_land(records: Records, scene: Scene, run: Run) -> str:
    base = keys.read_tip(scene.ask, records.branch, run.base)
    assert not isinstance(base, BadPolicy)
    built = scene.ask(candidates.preview(base, [records.submissions[id] for id in run.members]))
    assert isinstance(built, Built)
    return built.commit


def _resolve(records: Records, scene: Scene, run: Wish | Run) -> tuple[str, Check] | None:
    """The commit and the check that have this key. The key is worked out again, never believed."""
    if not all(id in records.submissions and records.submissions[id].waiting for id in run.members):
        return None
    if not scene.view.missing.isdisjoint(run.members) or not scene.is_on_branch(run.base):
        return None
    base = keys.read_tip(scene.ask, records.branch, run.base)
    if isinstance(base, BadPolicy):
        return None
    if not run.members:
        return next(((run.base, check) for check in base.policy.checks if base.keys[check.name] == run.key), None)
    formed = scene.ask(candidates.form_query(records, run.base, run.members))
    if isinstance(formed, Conflicted):
        return None
    needed = keys.needed(scene.ask, base, formed.trees[-1], candidates.heads(records, run.members))
    if isinstance(needed, BadPolicy):
        return None
    return next(((formed.commit, check) for need, check in needed.items() if need.key == run.key), None)


def _is_better_left(records: Records, scene: Scene, wish: Wish, check: Check) -> bool:
    """A run is repeated on another host where there is one. A host that has room and does not take it may be
    dead, or busy with another branch, so it is waited for only so long."""
    me = scene.me
    if me.card.host not in wish.avoid:
        return False
    others = [
        card
        for card in hosts.present(records, scene.cards)
        if card.host not in wish.avoid and not hosts.lacks(card, check)
    ]
    if any(hosts.free_slots(records, card) > 0 for card in others):
        patience_s = me.lease_s if wish.insist else min(2 * me.poll_s + 0.5, me.lease_s)
        left = not scene.waited(f"leave {wish.key} {' '.join(sorted(wish.avoid))}", patience_s)
    elif others and not wish.insist and wish.check in records.tallies:
        # Two failures on one host need a third run, so a busy host is worth waiting for, up to one run.
        left = not scene.waited(f"leave {wish.key} to a busy host", records.tallies[wish.check].typical_s)
    else:
        left = wish.insist and bool(others)
    scene.pending |= left
    return left
