"""What a check's services have alike in every place. One that does not come up, or that stops, blames nobody."""

import shlex
import time
from abc import ABC, abstractmethod

from sluice_core.base.limits import KIB
from sluice_core.policy.model import Check, Service
from sluiced.places.sandbox import CannotJudge, Deadline, Sink

MAX_SERVICE_START_S = 120

SHOWN_LINES = 40

_PROBE_S = 10.0
_SHOWN_BYTES = 8 * KIB


class BaseServices(ABC):
    def __init__(self, check: Check, sink: Sink) -> None:
        self._check, self._sink = check, sink

    @abstractmethod
    def _is_ready(self, service: Service, said: Sink, deadline: Deadline) -> bool: ...

    @abstractmethod
    def _exit_code(self, service: Service) -> int | None:
        """None while it runs."""

    @abstractmethod
    def _output(self, service: Service) -> bytes: ...

    def wait(self, deadline: Deadline) -> None:
        allowed_s = min(MAX_SERVICE_START_S, self._check.timeout_s)
        end, said = time.monotonic() + allowed_s, bytearray()

        def note(data: bytes) -> None:
            said[:] = (said + data)[-_SHOWN_BYTES:]

        for service in self._check.services:
            said.clear()
            while not self._is_ready(service, note, deadline.within(min(_PROBE_S, allowed_s))):
                self.require_running()
                if time.monotonic() >= end:
                    self._show(service, bytes(said))
                    raise CannotJudge(f"service {service.name} was not ready after {allowed_s:g}s")
                said.clear()
                deadline.pause()

    def require_running(self) -> None:
        for service in self._check.services:
            if (code := self._exit_code(service)) is not None:
                self._show(service)
                raise CannotJudge(f"service {service.name} stopped, with exit code {code}")

    def _show(self, service: Service, said: bytes = b"") -> None:
        heading = f"\n[sluice: the last output of service {service.name}]\n"
        self._sink(heading.encode() + self._output(service)[-_SHOWN_BYTES:] + said)


def arguments(service: Service) -> list[str] | None:
    try:
        return shlex.split(service.command) if service.command else None
    except ValueError as error:
        raise CannotJudge(f"the command of service {service.name} cannot be read: {error}") from None
