"""A check's services: containers beside a check, on a network that reaches neither the host nor the world.

A service that does not come up, or that stops, is the environment's fault and blames nobody.
"""

import shlex
import time
from contextlib import suppress

from docker.errors import APIError

from sluice_core.base.limits import DEFAULT_MEMORY_BYTES, KIB
from sluice_core.policy.model import Check, Service
from sluiced.places.docker.engine import Engine
from sluiced.places.sandbox import CannotJudge, Deadline, Overdue, Sink

MAX_SERVICE_START_S = 120

_PROBE_S = 10.0
_SHOWN_LINES = 40
_SHOWN_BYTES = 8 * KIB
_LOG = {"type": "json-file", "config": {"max-size": "1m", "max-file": "2"}}


class Services:
    def __init__(self, engine: Engine, check: Check, sink: Sink) -> None:
        self._engine, self._check, self._sink = engine, check, sink
        self._containers: dict[Service, str] = {}

    def start(self, network: str, deadline: Deadline) -> None:
        """Make the network and start every service on it, without waiting for any."""
        api = self._engine.api
        images = [self._engine.image(service.image, deadline)["Id"] for service in self._check.services]
        no_gateway = {"com.docker.network.bridge.inhibit_ipv4": "true"}
        api.create_network(network, "bridge", no_gateway, internal=True, labels=self._engine.labels)
        for service, image in zip(self._check.services, images, strict=True):
            deadline.check()
            endpoint = api.create_endpoint_config(aliases=[service.name])
            self._containers[service] = self._engine.create(
                image,
                {"network_mode": network, "log_config": _LOG, "mem_limit": DEFAULT_MEMORY_BYTES},
                command=_arguments(service),
                environment=dict(service.env),
                networking_config=api.create_networking_config({network: endpoint}),
            )
            api.start(self._containers[service])

    def wait(self, deadline: Deadline) -> None:
        allowed_s = min(MAX_SERVICE_START_S, self._check.timeout_s)
        end = time.monotonic() + allowed_s
        for service in self._containers:
            said = bytearray()
            while not self._is_ready(service, said, deadline.within(min(_PROBE_S, allowed_s))):
                self.require_running()
                if time.monotonic() >= end:
                    self._show(service, bytes(said))
                    raise CannotJudge(f"service {service.name} was not ready after {allowed_s:g}s")
                deadline.pause()

    def require_running(self) -> None:
        for service, container in self._containers.items():
            if not (state := self._engine.state(container))["Running"]:
                self._show(service)
                raise CannotJudge(f"service {service.name} stopped, with exit code {state['ExitCode']}")

    def _is_ready(self, service: Service, said: bytearray, deadline: Deadline) -> bool:
        """By `ready`, else by the image's own health check, else as soon as it runs."""
        container = self._containers[service]
        if not service.ready:
            state = self._engine.state(container)
            return bool(state["Running"] and state.get("Health", {}).get("Status", "healthy") == "healthy")

        def note(data: bytes) -> None:
            said[:] = (said + data)[-_SHOWN_BYTES:]

        said.clear()
        try:
            return self._engine.execute(container, service.ready, {}, note, deadline) == 0
        except (APIError, Overdue, ConnectionError):
            return False
        except CannotJudge:
            self.require_running()
            raise

    def _show(self, service: Service, said: bytes = b"") -> None:
        with suppress(APIError):
            log = self._engine.api.logs(self._containers[service], tail=_SHOWN_LINES)[-_SHOWN_BYTES:]
            self._sink(f"\n[sluice: the last output of service {service.name}]\n".encode() + log + said)


def _arguments(service: Service) -> list[str] | None:
    try:
        return shlex.split(service.command) if service.command else None
    except ValueError as error:
        raise CannotJudge(f"the command of service {service.name} cannot be read: {error}") from None
