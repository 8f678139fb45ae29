"""Calls of the hosts' `admit` and `notify` commands. Each is taken by one host, and done at least once."""

from collections.abc import Mapping

from msgspec.structs import replace

from sluice_core import hosts, lapse, lookup
from sluice_core.limits import MAX_CHORES_PER_HOST, MAX_ERRAND_S
from sluice_core.outcomes import conclude, put
from sluice_core.records import Card, Chore, Records
from sluice_core.scene import Scene, backoff_s


def vet(records: Records, scene: Scene) -> tuple[Records, set[str]]:
    """Record the verdicts of `admit`, and name those that still wait for one.

    The rule stands for as long as any card has the command, even that of a host that has stopped.
    """
    required = any(card.admits for card in scene.cards.values())
    admitters = [card for _, card in sorted(scene.cards.items()) if _can_admit(card)]
    landing = records.intent.members if records.intent else ()
    chores = {id: chore for id, chore in records.chores.items() if chore.kind != "admit"}
    unvetted = set()
    for each in lookup.waiting(records) if required or scene.me.chores_done else ():
        id = f"{each.id}-admit"
        words = scene.me.chores_done.get(id)
        if each.vetted or each.id in landing:
            continue
        if words is None and admitters and not scene.me.card.admits:
            words = _unanswered(records, scene, id, admitters)
        if words is None and required:
            unvetted.add(each.id)
            chores[id] = records.chores.get(id, Chore(kind="admit", submission=each.id))
        elif words:
            records = conclude(records, each, "refused", words, scene.now)
        elif words is not None:
            records = put(records, replace(each, vetted=True))
    notices = {id: chore for id, chore in records.chores.items() if chore.kind == "notify"}
    return replace(records, chores=chores | notices), unvetted


def stopped_admitters(cards: Mapping[str, Card]) -> list[str]:
    """The hosts that have an `admit` command, if every one of them has stopped."""
    return [] if any(map(_can_admit, cards.values())) else sorted(card.host for card in cards.values() if card.admits)


def _can_admit(card: Card) -> bool:
    return card.admits and not card.stopped


def _unanswered(records: Records, scene: Scene, id: str, admitters: list[Card]) -> str | None:
    """Why it is refused, once every host with the command has been silent for longer than a call can take.

    Waiting on would stall the queue, and letting it in would drop the team's rule whenever a host crashed.
    """
    signs = " ".join(f"{card.incarnation}.{hosts.standing(records, card).wrote_in}" for card in admitters)
    if not scene.waited(f"unanswered {id} {signs}", MAX_ERRAND_S + 2 * scene.me.lease_s):
        return None
    names = ", ".join(card.host for card in admitters)
    return f"no host with the admit command answers ({names}); start one, or drop it with sluicectl hosts --forget"


def assign(records: Records, scene: Scene) -> tuple[Records, tuple[str, ...]]:
    """Strike off the notices that were delivered, take the chores that nobody has, and name this peer's."""
    me = scene.me.card
    heard = any(card.notifies for card in scene.cards.values())
    chores = {}
    mine: list[str] = []
    for id, chore in records.chores.items():
        if chore.kind == "notify" and (id in scene.me.chores_done or not heard):
            continue
        if _can_do(me, chore) and chore.submission not in scene.view.missing:
            has_it = (chore.host, chore.incarnation) == (me.host, me.incarnation)
            if not has_it and len(mine) < MAX_CHORES_PER_HOST and _is_open(scene, id, chore):
                takeovers = chore.takeovers + bool(chore.host)
                chore, has_it = (
                    replace(chore, host=me.host, incarnation=me.incarnation, takeovers=takeovers),
                    True,
                )
            mine += [id] * has_it
            # One that has changed hands twice is failing everywhere, and only its back-off is left to wait for.
            scene.pending |= not has_it and chore.takeovers < 2 and len(mine) < MAX_CHORES_PER_HOST
        chores[id] = chore
    return replace(records, chores=chores), tuple(mine)


def _can_do(card: Card, chore: Chore) -> bool:
    return _can_admit(card) if chore.kind == "admit" else card.notifies and not card.stopped


def _is_open(scene: Scene, id: str, chore: Chore) -> bool:
    if not chore.host or lapse.has_left(scene, chore.host, chore.incarnation):
        return True
    return scene.waited(f"chore {id} {chore.takeovers}", backoff_s(scene.me.lease_s, chore.takeovers))
