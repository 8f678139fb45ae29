"""Cards as the daemon makes them, for a host that runs checks with no image."""

from msgspec.structs import replace

from sluice_core.model.cards import Abilities, new_card


def card_of(host, slots, **changes):
    return with_changes(new_card(host, "nonce", "1", slots, Abilities(host_checks=True)), **changes)


def with_changes(card, **changes):
    """Each is a field of the card or of its abilities."""
    abilities = {name: changes.pop(name) for name in Abilities.__struct_fields__ if name in changes}
    return replace(card, abilities=replace(card.abilities, **abilities), **changes)
