"""Which hosts are there, and what each can run."""

from collections.abc import Iterable, Mapping, Sequence
from typing import Any

from msgspec.structs import replace

from sluice_core.model.cards import Card, Published
from sluice_core.model.records import HostState, Records
from sluice_core.model.runs import Run
from sluice_core.policy.model import Check
from sluice_core.queue import secret_scope

MAX_CONTRADICTIONS = 3

_NOTHING = Published()


def host_state(records: Records, card: Card) -> HostState:
    """What the branch knows of this host. A host that has restarted is a new incarnation, and starts afresh."""
    found = records.hosts.get(card.host)
    return found if found and found.incarnation == card.incarnation else HostState(incarnation=card.incarnation)


def with_host_state(records: Records, card: Card, **changes: Any) -> Records:
    return replace(records, hosts={**records.hosts, card.host: replace(host_state(records, card), **changes)})


def is_doubted(records: Records, card: Card) -> bool:
    """Whether other hosts keep passing what this one fails."""
    return host_state(records, card).contradicted >= MAX_CONTRADICTIONS


def said(records: Records, card: Card) -> Published:
    """What the host has published about this branch."""
    return card.published.get(records.branch, _NOTHING)


def present(records: Records, cards: Mapping[str, Card]) -> list[Card]:
    """The hosts that have not stopped or been found silent. An idle host that died still counts."""
    return [
        card
        for _, card in sorted(cards.items())
        if not card.stopped and host_state(records, card).silent_at_renewal != card.renewal
    ]


def capacity(cards: Iterable[Card], checks: Sequence[Check]) -> int:
    """How many runs of these checks can be going at once, on those hosts' slots and on the forge's CI."""
    on_ci = sum(check.concurrency for check in checks if check.statuses)
    if checks and all(check.statuses for check in checks):
        return on_ci
    return on_ci + sum(card.slots for card in cards if not card.trouble)


def free_slots(card: Card, runs: Iterable[Run]) -> int:
    """Beside these runs, and as far as this branch can tell: the host may be busy with others."""
    return card.slots - sum(run.takes_a_slot_of(card.host) for run in runs)


def lacks(card: Card, check: Check, branch: str) -> str:
    """What keeps a host from running a check for this branch, or "" if nothing does."""
    if check.statuses:
        return lacks_ci(card)
    return card.trouble or cannot_run(card, check, branch)


def cannot_run(card: Card, check: Check, branch: str) -> str:
    """Why a host could not run a check in a slot, even if it were in good health; or ""."""
    if card.slots < 1:
        return "it has no slots"
    if (check.image or check.services) and not card.abilities.containers:
        return "it has no Docker engine"
    if check.image and card.abilities.always_networked and not check.network:
        return 'its cluster has network_policy = "none", so it takes only checks with network = true'
    if not check.image and not card.abilities.host_checks:
        return "the check has no image, and the peer was started without --allow-host-checks"
    if labels := [label for label in check.needs if label not in card.abilities.labels]:
        return f"it lacks the label {', '.join(labels)}"
    if secrets := [name for name in check.secrets if name not in card.abilities.secrets]:
        return f"its config lacks the secret {', '.join(secrets)}"
    return secret_scope.why_withheld(card.abilities.secret_scope, branch) if check.secrets else ""


def lacks_ci(card: Card) -> str:
    """What keeps a host from starting and watching runs on the forge's CI, or ""."""
    if not card.forge:
        return "it has no token for the forge; add forge = { ... } to its [[repo]]"
    return card.trouble or (card.forge.problem and f"the forge cannot be asked: {card.forge.problem}")
