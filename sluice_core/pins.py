"""The submission refs, which pin the heads: deleted after the outcome, and pushed again if they go too soon."""

from itertools import islice

from sluice_core import ids, lookup
from sluice_core.admit import names_submitter
from sluice_core.envelope import Arrival
from sluice_core.limits import MAX_DELETED_PER_PUSH
from sluice_core.outcomes import conclude
from sluice_core.records import Records
from sluice_core.scene import Scene


def spent(records: Records, scene: Scene) -> dict[str, str]:
    """The refs to delete: of submissions that have their outcome, and of those that another ref pins."""
    there = {arrival.ref for arrival in scene.view.arrivals}

    def is_spent(arrival: Arrival) -> bool:
        id = ids.identify(records, arrival, scene.id_chars).envelope.id
        if (state := lookup.state_of(records, id)) is None or names_submitter(records, arrival):
            return False
        if state != "queued":
            return True
        own = records.submissions[id].ref
        return own != arrival.ref and (not own or own in there)

    found = ((arrival.ref, arrival.pin) for arrival in scene.view.arrivals if is_spent(arrival))
    return dict(islice(found, MAX_DELETED_PER_PUSH))


def to_push_again(records: Records, scene: Scene) -> dict[str, str]:
    there = {arrival.ref for arrival in scene.view.arrivals}
    landing = records.intent.members if records.intent and not records.intent.refusal else ()
    gone = {
        each.ref: each.pin
        for each in lookup.waiting(records)
        if each.ref and each.ref not in there and each.id not in scene.view.missing and each.id not in landing
    }
    return dict(islice(gone.items(), MAX_DELETED_PER_PUSH)) if gone and scene.settled() else {}


def refuse_lost_heads(records: Records, scene: Scene) -> Records:
    """A head that this peer lacks is given two leases to be pushed again by a peer that has it."""
    landing = records.intent.members if records.intent else ()
    for id in sorted(scene.view.missing):
        each = records.submissions.get(id)
        if each and each.waiting and id not in landing:
            scene.pending = True
            if scene.waited(f"head {id}", 2 * scene.me.lease_s):
                why = "its ref was deleted from the remote and its head is gone; submit it again"
                records = conclude(records, each, "refused", why, scene.now)
    return records
