"""A check's services: further containers of its pod, whose names lead to its own address."""

import time
from shlex import quote

from sluice_core.policy.model import Check, Service
from sluiced.places.kubernetes import job, states
from sluiced.places.kubernetes.api import ApiError
from sluiced.places.kubernetes.pod import Pod
from sluiced.places.kubernetes.session import LOOK_S
from sluiced.places.sandbox import Deadline, Overdue, Sink
from sluiced.places.services import SHOWN_LINES, BaseServices


class Services(BaseServices):
    def __init__(self, pod: Pod, check: Check, sink: Sink) -> None:
        super().__init__(check, sink)
        self._pod = pod
        self._containers = {service: container for container, service in job.services(check).items()}

    def wait(self, deadline: Deadline) -> None:
        for name in (service.name for service in self._check.services if not job.is_host_name(service.name)):
            self._pod.shell(f"name the service {name}", f"echo 127.0.0.1 {name} >> /etc/hosts", deadline)
        super().wait(deadline)

    def _is_ready(self, service: Service, said: Sink, deadline: Deadline) -> bool:
        """Kubernetes knows nothing of an image's own health check."""
        if not service.ready:
            return self._exit_code(service) is None
        try:
            script = f"sh -ec -- {quote(service.ready)} </dev/null 2>&1"
            if not self._pod.attempt(script, said, deadline, container=self._containers[service]):
                return True
        except (ApiError, Overdue):
            pass
        time.sleep(LOOK_S)  # Each try is a request to the cluster.
        return False

    def _exit_code(self, service: Service) -> int | None:
        ended = states.ended(self._pod.state, self._containers[service])
        return int(ended["exitCode"]) if ended else None

    def _output(self, service: Service) -> bytes:
        return self._pod.output_of(self._containers[service], SHOWN_LINES)
