"""A check's services: containers beside a check, on a network that reaches neither the host nor the world."""

from contextlib import suppress
from pathlib import Path
from typing import Any

from docker.errors import APIError

from sluice_core.base.limits import DEFAULT_MEMORY_BYTES
from sluice_core.policy.model import Check, Service
from sluiced.places.docker import networks
from sluiced.places.docker.engine import Engine
from sluiced.places.sandbox import CannotJudge, Deadline, Overdue, Sink
from sluiced.places.services import SHOWN_LINES, BaseServices, arguments

_LOG = {"type": "json-file", "config": {"max-size": "1m", "max-file": "2"}}
# Under Podman, the host has a link-local address on their network, which is each container's first.
_NO_IPV6 = {"net.ipv6.conf.eth0.disable_ipv6": "1"} if Path("/proc/sys/net/ipv6").exists() else {}


class Services(BaseServices):
    def __init__(self, engine: Engine, check: Check, sink: Sink) -> None:
        super().__init__(check, sink)
        self._engine = engine
        self._containers: dict[Service, str] = {}
        self.settings: dict[str, Any] = {}  # For each container on their network.

    def start(self, network: str, deadline: Deadline) -> None:
        """Make the network and start every service on it, without waiting for any."""
        api = self._engine.api
        images = [self._engine.image(service.image, deadline)["Id"] for service in self._check.services]
        if addresses := networks.create(self._engine, network, [service.name for service in self._check.services]):
            self.settings = {"extra_hosts": addresses, "sysctls": _NO_IPV6}
        for service, image in zip(self._check.services, images, strict=True):
            deadline.check()
            endpoint = api.create_endpoint_config(aliases=[service.name], ipv4_address=addresses.get(service.name))
            self._containers[service] = self._engine.create(
                image,
                {"network_mode": network, "log_config": _LOG, "mem_limit": DEFAULT_MEMORY_BYTES, **self.settings},
                command=arguments(service),
                environment=dict(service.env),
                networking_config=api.create_networking_config({network: endpoint}),
            )
            api.start(self._containers[service])

    def _is_ready(self, service: Service, said: Sink, deadline: Deadline) -> bool:
        """By `ready`, else by the image's own health check, else as soon as it runs."""
        container = self._containers[service]
        if not service.ready:
            state = self._engine.state(container)
            return bool(state["Running"] and state.get("Health", {}).get("Status", "healthy") == "healthy")
        try:
            return self._engine.execute(container, service.ready, {}, said, deadline) == 0
        except (APIError, Overdue, ConnectionError):
            return False
        except CannotJudge:
            self.require_running()
            raise

    def _exit_code(self, service: Service) -> int | None:
        state = self._engine.state(self._containers[service])
        return None if state["Running"] else int(state["ExitCode"])

    def _output(self, service: Service) -> bytes:
        with suppress(APIError):
            return bytes(self._engine.api.logs(self._containers[service], tail=SHOWN_LINES))
        return b""
