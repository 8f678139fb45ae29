"""Choosing what to test next. This is a pure function of the board, so every peer computes the same plan.

First, cancel the trials that can no longer tell us anything. Then land the largest trial that has passed, unless a
larger one is running that is likely to pass and would have to start again. Then start the first of these that applies,
higher priorities first:

1. A *probe* for each bisection: a prefix of its suspects. In a deep backlog, a few bisections wait behind 2 and 3.
2. The front plus as many more submissions as are likely to pass together. So a short queue is tested as a chain.
   In a long queue, submissions that have passed a screen are added once there are enough to be worth a run.
3. A *screen*: a batch of untested submissions, apart from the front, as large as is likely to pass.
4. With slots to spare, more probes, and *hedges*: the trials that will be needed if a doubtful submission is bad.
   A policy with `hedge = false` has none of these.

A lane with shards is planned more boldly, since one red trial shows all its culprits and `narrowing` finds them
cheaply. Those that are cleared get their run, and then all that waits is tested at once. Spare slots go to shards.
"""

from collections.abc import Container, Iterable, Iterator, Sequence
from itertools import chain, islice

from msgspec import Struct

from sluice_core.base.limits import MAX_TRIAL_MEMBERS
from sluice_core.model.runs import TrialPurpose
from sluice_core.plan import lanes
from sluice_core.plan.bisection import Try
from sluice_core.plan.board import Board, PlannedTrial
from sluice_core.plan.odds import FailedBatch, Odds

# A batch grows while its chance of passing stays above this. A run tells us most at 50%, and a little more lands more.
_LIKELY = 0.55
# Hedges leave one slot for whatever comes next, and this share of the slots while nobody is suspected.
_RESERVE = 0.2
# With up to this many waiting for each slot, a chain keeps up, and is quicker than screening and then landing.
_SHORT = 3
# A run that only lands screened submissions delays all who wait. It starts when there are this many times the square
# root of the queue's length.
_LANDING_FACTOR = 2
# A backlog is deep if it probably holds more bad submissions than this, and than there are slots. Screening then lands
# more than bisecting.
_DEEP = 2
_MAX_CASES_PUT_OFF = 7
# Without hedging, once this share of the slots is in use, a run must bring so many more submissions for each other one.
_THRIFTY_FROM, _THRIFT = 0.6, 2
# Where a report names the files, a bad submission costs its batch about this share of what it otherwise would.
_NAMED_COST = 0.05


class Start(Struct, frozen=True):
    members: tuple[str, ...]  # In the queue's order.
    purpose: TrialPurpose
    rank: int
    spare: bool = False  # Worth a slot only if nothing else wants it.


class Plan(Struct, frozen=True):
    cancel: tuple[str, ...] = ()
    land: tuple[tuple[str, ...], ...] = ()  # At most one green for each lane.
    start: tuple[Start, ...] = ()  # The next trial of each lane, best first. Plan again after starting one.


def plan(board: Board) -> Plan:
    cancel: list[str] = []
    land: list[tuple[str, ...]] = []
    start: list[tuple[int, Start]] = []
    for lane in lanes.split(board) if board.testable else ():
        odds = Odds(lane)
        cancel += (planned.id for planned in odds.running if _is_useless(odds, planned))
        if green := _to_land(odds):
            land.append(_in_order(lane, green))
        known = {planned.members for planned in lane.planned_trials if planned.live}
        # What would be cancelled is not started, or the two would alternate for ever.
        untried = (start for start in _starts(odds) if frozenset(start.members) not in known)
        if new := next((start for start in untried if not _is_doomed(odds, frozenset(start.members))), None):
            start.append((len(odds.running), new))
    start.sort(key=lambda item: (item[1].spare, -item[1].rank, item[0]))
    return Plan(tuple(cancel), tuple(land), tuple(other for _, other in start))


def plan_singly(board: Board, groups: Sequence[frozenset[str]]) -> Plan:
    """On a red branch a batch teaches nothing, so each submission is tried alone in the hope of a fix.

    More than one change may be at fault, so these `groups` of undos are tried together as well.
    """
    singles = (frozenset([id]) for id, entry in board.testable.items() if not entry.after)
    tried = {planned.members for planned in board.planned_trials if planned.live}
    # A group may be impossible to form, so one that is alone is always offered too.
    untried = [members for members in groups if board.batch and members not in tried]
    untried += islice((members for members in singles if members not in tried), 1)
    going = (planned for planned in board.planned_trials if planned.state == "open")
    green = _to_land(Odds(board))
    return Plan(
        cancel=tuple(one.id for one in going if not (one.live and (one.solo or one.members in groups))),
        land=(_in_order(board, green),) if green else (),
        start=tuple(Start(_in_order(board, members), "probe", _top_rank(board, members)) for members in untried),
    )


def _is_useless(odds: Odds, planned: PlannedTrial) -> bool:
    if not planned.live and planned.members <= odds.cleared:
        return True
    return _is_doomed(odds, planned.members) and not (planned.live and _has_spare_slots(odds) and not odds.board.split)


def _is_doomed(odds: Odds, members: frozenset[str]) -> bool:
    """Whether they include all of a failed trial. One submission with its dependencies is still worth running."""
    return odds.holds_a_red(members) and all(members - {id} != odds.board.testable[id].after for id in members)


def _to_land(odds: Odds) -> frozenset[str] | None:
    board = odds.board
    greens = [
        planned.members
        for planned in board.planned_trials
        if planned.state == "green"
        and planned.live
        and (board.batch or planned.solo)
        and (board.landable is None or planned.members <= board.landable)
    ]
    if not greens:
        return None
    green = max(greens, key=lambda members: (_top_rank(board, members), len(members)))
    rank = _top_rank(board, green)
    if board.landable is not None:
        return green
    urgent = odds.front(rank + 1)
    if urgent:
        return None  # Moving the tip would send a higher priority back to the start.
    front = odds.front(rank)
    upsets = not green <= front and not _reads(board, green).isdisjoint(_reads(board, front))
    worth_waiting = board.batch and upsets and odds.of(front) * len(front) > len(green)
    return None if worth_waiting else green


def _starts(odds: Odds) -> Iterator[Start]:
    board = odds.board
    is_split = bool(board.split) and not board.split.isdisjoint(_reads(board, frozenset(board.testable)))
    for rank in sorted({entry.rank for entry in board.testable.values()}, reverse=True):
        fresh = [id for id in odds.fresh if board.testable[id].rank >= rank]
        probes, advances = _probes(odds, rank), (_bold_advances if is_split else _advances)(odds, rank, fresh)
        deep = len(fresh) * board.bad_share > max(_DEEP, board.slots) and len(odds.failed_batches) <= _MAX_CASES_PUT_OFF
        yield from chain(advances, probes) if deep else chain(probes, advances)
    if is_split:
        return
    for members in _further_probes(odds) if board.hedge else ():
        yield Start(_in_order(board, members), "probe", _top_rank(board, members), spare=True)
    for members in _hedges(odds) if _has_spare_slots(odds) else ():
        yield Start(_in_order(board, members), "extend", _top_rank(board, members), spare=True)


def _probes(odds: Odds, rank: int) -> Iterator[Start]:
    for batch in (batch for batch in odds.failed_batches if not batch.red.narrowed):
        if _top_rank(odds.board, batch.suspects) == rank and (probe := _probe(odds, batch)):
            yield Start(_in_order(odds.board, probe), "probe", rank)


def _advances(odds: Odds, rank: int, fresh: list[str]) -> Iterator[Start]:
    board = odds.board
    if (extended := _extend(odds, rank, fresh)) and _is_worth_a_run(odds, extended - odds.front(rank), fresh):
        yield Start(_in_order(board, extended), "extend", rank)
    untried = (id for id in fresh if id not in odds.busy and board.testable[id].rank == rank)
    if (screen := _grow(odds, frozenset(), frozenset(), untried)) and _is_worth_a_run(odds, screen, fresh):
        yield Start(_in_order(board, screen), "screen", rank)


def _bold_advances(odds: Odds, rank: int, fresh: list[str]) -> Iterator[Start]:
    board, front = odds.board, odds.front(rank)
    fresh = [id for id in fresh if id not in odds.busy]
    cleared = (id for id in _in_order(board, odds.cleared - front) if board.testable[id].rank >= rank)
    if (members := _grow(odds, front, front, cleared)) != front:
        yield Start(_in_order(board, _grow(odds, front, members, fresh)), "extend", rank)
    risk = board.unnamed_share + _NAMED_COST * board.bad_share
    for base in (front, frozenset[str]()):
        if (members := _grow(odds, base, base, fresh, risk)) != base:
            yield Start(_in_order(board, members), "extend" if odds.of(members) >= _LIKELY else "screen", rank)


def _is_worth_a_run(odds: Odds, new: frozenset[str], fresh: list[str]) -> bool:
    """Without hedging, the last slots are not spent on a few submissions that could share a run with the next to come.

    They wait no longer than until some of the many runs end.
    """
    board = odds.board
    if board.hedge or not board.batch or any(id not in new and id not in odds.busy for id in fresh):
        return True
    is_urgent = any(board.testable[id].rank > 0 for id in new)
    return is_urgent or len(new) > _THRIFT * (len(odds.running) - _THRIFTY_FROM * board.slots)


def _probe(odds: Odds, batch: FailedBatch) -> frozenset[str] | None:
    if len(batch.suspects) > 1:
        bisection = odds.bisection(batch)
        return None if bisection.trying else _prefix(odds, batch, bisection.to_try()[0])
    (suspect,) = batch.suspects
    if batch.red.solo or any(red.solo and suspect in red.members for red in odds.open_reds):
        return None  # `blame` retries it on the same tip. A new trial would start over.
    if any(planned.solo and planned.claimed and suspect in planned.members for planned in odds.running):
        return None  # It already runs alone on an earlier tip, which serves as well.
    return _with_dependencies(odds.board, [suspect])


def _prefix(odds: Odds, batch: FailedBatch, to_try: Try) -> frozenset[str]:
    """The suspects up to that place, on top of the batch's other members."""
    prefix = batch.suspects[: to_try.place]
    if len(prefix) == 1 and not batch.red.live and prefix[0] not in odds.in_green:
        return _with_dependencies(odds.board, prefix)  # Alone, a failure also counts towards blame.
    return _with_dependencies(odds.board, [*batch.red.members.difference(batch.suspects), *prefix])


def _further_probes(odds: Odds) -> Iterator[frozenset[str]]:
    """Those that split the largest share of a batch's suspects come first."""
    tries = [(batch, to_try) for batch in odds.failed_batches for to_try in odds.bisection(batch).to_try()]
    for batch, to_try in sorted(tries, key=lambda pair: -pair[1].among / len(pair[0].suspects)):
        yield _prefix(odds, batch, to_try)


def _extend(odds: Odds, rank: int, fresh: list[str]) -> frozenset[str] | None:
    board, front = odds.board, odds.front(rank)
    cleared = (id for id in _in_order(board, odds.cleared - front) if board.testable[id].rank >= rank)
    members = _grow(odds, front, front, cleared)
    fresh = [id for id in fresh if id not in front]
    long = len(board.testable) > _SHORT * board.slots
    if board.batch and long and odds.of(members) * (1 - board.bad_share) ** len(fresh) < _LIKELY:
        if len(members - front) >= _LANDING_FACTOR * len(board.testable) ** 0.5:
            return members
        if front:
            return None
        fresh = [id for id in fresh if id not in odds.busy]
    members = _grow(odds, front, members, fresh)
    return None if members == front else members


def _grow(
    odds: Odds, base: frozenset[str], members: frozenset[str], ids: Iterable[str], risk: float | None = None
) -> frozenset[str]:
    """Add submissions while the trial stays likely to pass. It may always have one more member than `base`."""
    board, chance = odds.board, odds.of(members) if risk is None else 1.0
    for id in ids:
        if not board.testable[id].after <= members or odds.holds_a_red(members | {id}):
            continue
        chance *= 1 - (odds.risk(id) if risk is None else risk)
        enough = not board.batch or (chance < _LIKELY and id not in odds.cleared)
        if len(members) >= MAX_TRIAL_MEMBERS or (enough and members != base):
            break
        members |= {id}
    return members


def _hedges(odds: Odds) -> Iterator[frozenset[str]]:
    """Trials to start in case the front fails, most useful first.

    1. The front without half of the members that no running trial tells apart.
    2. The front and a failed trial together, without one suspect.
    3. The front without one member, newest first.
    """
    board, front = odds.board, odds.front()
    unproven = _in_order(board, front - odds.cleared)
    alike = _most_alike(odds, unproven)
    doubts = [(front, set(alike[len(alike) // 2 :]))] if len(alike) > 2 else []
    doubts += (
        (front | batch.red.members, {id})
        for batch in odds.failed_batches
        if len(batch.suspects) > 1
        for id in batch.suspects
    )
    doubts += ((front, {id}) for id in reversed(unproven))
    for members, doubted in doubts if board.batch else ():
        rest = frozenset(id for id in members - doubted if doubted.isdisjoint(board.testable[id].after))
        if 0 < len(rest) <= MAX_TRIAL_MEMBERS:
            yield rest


def _most_alike(odds: Odds, ids: Iterable[str]) -> list[str]:
    """The largest group whose members are all in the same running trials, so that a failure would implicate all."""
    groups: dict[tuple[bool, ...], list[str]] = {}
    for id in ids:
        groups.setdefault(tuple(id in planned.members for planned in odds.running), []).append(id)
    return max(groups.values(), key=len, default=[])


def _has_spare_slots(odds: Odds) -> bool:
    return odds.board.hedge and odds.board.free > max(0 if odds.failed_batches else _RESERVE * odds.board.slots, 1)


def _reads(board: Board, members: frozenset[str]) -> set[str]:
    return {name for id in members for name in board.testable[id].reads}


def _with_dependencies(board: Board, ids: Sequence[str]) -> frozenset[str]:
    return frozenset(ids).union(*(board.testable[id].after for id in ids))


def _in_order(board: Board, members: Container[str]) -> tuple[str, ...]:
    return tuple(id for id in board.testable if id in members)


def _top_rank(board: Board, members: frozenset[str] | tuple[str, ...]) -> int:
    return max(board.testable[id].rank for id in members)
