"""The records as a reader must see them, which may be ahead of any peer's write.

A landing that the branch holds is finished, records that are plainly lost are held, published results are recorded, an
accepted rewind takes effect, and arrivals are admitted. None of this is stored unless a command then writes. Pauses are
shown as the reader's clock has them, which no other command than `pause` and `resume` stores.
"""

from collections.abc import Callable, Mapping, Sequence

from msgspec.structs import replace

from sluice_core.base.limits import MAX_ADMITTED_PER_ROUND, MAX_WAITING
from sluice_core.checks import results
from sluice_core.landing import freezes, reconcile
from sluice_core.merge import first_policy
from sluice_core.model.cards import Card
from sluice_core.model.envelope import Arrival
from sluice_core.model.facts import Facts, PolicyText, TreeOf
from sluice_core.model.records import Records
from sluice_core.model.snapshots import BranchSnapshot
from sluice_core.policy.model import BadPolicy
from sluice_core.policy.parse import read_policy
from sluice_core.queue import history, holds, hosts, lookup, migration
from sluice_core.queue.admit import admit


def as_read(
    records: Records, ask: Facts, tip: str | None, arrivals: Sequence[Arrival], now: float, cards: Mapping[str, Card]
) -> BranchSnapshot:
    older_peers, cards = migration.older_peers(records, cards), migration.cards_for(records, cards)
    policy_text = ask(PolicyText(ask(TreeOf(tip)))) if tip else None
    records = reconcile.check_landings(reconcile.finish_landing(records, ask, tip, now), ask, tip)
    if not holds.is_lost(records) and not records.moved_to:
        records = reconcile.foresee(results.record_published(records, cards), ask, tip, now)
    # A reader has no next round to leave any to. Past a full queue it cannot tell whether they will find room.
    for _ in range(0, min(len(arrivals), MAX_WAITING), MAX_ADMITTED_PER_ROUND):
        records = admit(records, arrivals, now)
    attended = history.with_attendance(records.with_history(events=()), cards, now)
    unrecorded = attended.history.events if records.seq else ()
    pushes = history.of_direct_pushes(ask, records.branch, records.tip, tip)
    has_peers = bool(hosts.present(records, cards))
    snapshot = BranchSnapshot(
        records=records, tip=tip, unrecorded=(*unrecorded, *pushes), has_peers=has_peers, older_peers=older_peers
    )
    if tip is None:
        return snapshot
    policy = read_policy(policy_text, records.branch)
    if isinstance(policy, BadPolicy):
        return replace(snapshot, bad_policy=policy.reason)
    timed = freezes.as_shown(records, ask, policy, now, has_peers=has_peers)
    timed = history.add(timed, history.of_holds(records, timed, now))
    return replace(snapshot, records=timed, untimed=None if timed is records else records, policy=policy)


def with_first_policy(
    queue: BranchSnapshot, ask: Facts, tips: Mapping[str, str], has: Callable[[str], bool]
) -> BranchSnapshot:
    """Note whether a branch with no policy is to get one through the queue. `has` says if the reader has a commit."""
    if queue.tip is None or queue.policy or ask(PolicyText(ask(TreeOf(queue.tip)))) is not None:
        return queue
    waiting = [one for one in lookup.waiting(queue.records) if has(one.head)]
    return replace(
        queue,
        first_policy=first_policy.expected(
            queue.records, ask, queue.tip, waiting, {name: tip for name, tip in tips.items() if has(tip)}
        ),
    )
