"""A run's own network, which reaches neither the host nor the world, and the engine's word that it has no other."""

from collections.abc import Sequence
from ipaddress import ip_network
from typing import Any

from sluiced.places.docker.engine import Engine
from sluiced.places.sandbox import CannotJudge

OUTSIDE, NONE = "bridge", "none"

_NO_GATEWAY = {"com.docker.network.bridge.inhibit_ipv4": "true"}
_NO_ADDRESS = ("", "<nil>")  # The second is Podman's.


def create(engine: Engine, name: str, services: Sequence[str]) -> dict[str, str]:
    """The address that each service must be given, if the network resolves no names."""
    api = engine.api
    if not any("Podman" in part["Name"] for part in api.version().get("Components") or ()):
        api.create_network(name, "bridge", _NO_GATEWAY, internal=True, labels=engine.labels)
        return {}
    # Podman gives the host an address on any network that resolves names, and only its own API makes one that does not.
    wanted = {"name": name, "internal": True, "dns_enabled": False, "labels": engine.labels}
    made = api.post(f"{api.base_url}/v4.0.0/libpod/networks/create", json=wanted, timeout=api.timeout)
    if not made.ok:
        raise CannotJudge(f"Podman could not make a network for the services: {made.text}")
    subnet = ip_network(made.json()["subnets"][0]["subnet"])
    return {service: str(subnet[number]) for number, service in enumerate(services, 2)}


def cut_off(engine: Engine, container: str, own: str) -> None:
    """Engines have their own names for the network that leads outside, so all but the run's own are taken away."""
    api = engine.api
    found = api.inspect_container(container)
    if others := _networks(found) - {own}:
        for network in others:
            api.disconnect_container_from_network(container, network)
        found = api.inspect_container(container)
    # In any other mode, such as `host` or `pasta`, it has a network that is not listed.
    unlisted = {found["HostConfig"]["NetworkMode"]} - {own, OUTSIDE, NONE}
    if left := unlisted | (_networks(found) - {own}):
        raise CannotJudge(f"the engine would not take the network {', '.join(sorted(left))} away")
    if own in _networks(found) and not _is_closed(api.inspect_network(own)):
        raise CannotJudge("the engine would not close the services' network to its host and the world")


def _networks(container: Any) -> set[str]:
    return set(container["NetworkSettings"]["Networks"] or ()) - {NONE}


def _is_closed(network: Any) -> bool:
    has_gateway = any(subnet.get("Gateway", "") not in _NO_ADDRESS for subnet in network["IPAM"]["Config"] or ())
    return bool(network["Internal"]) and (not has_gateway or _NO_GATEWAY.items() <= (network["Options"] or {}).items())
