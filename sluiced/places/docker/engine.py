"""One run's dealings with the Docker engine.

All that a run makes is labelled, and is removed by its label: an answer that was lost leaves nothing behind.
"""

import os
import selectors
import struct
import threading
from collections.abc import Iterator, Mapping
from concurrent.futures import Future, wait
from contextlib import closing, suppress
from typing import Any

import docker
from docker.errors import APIError, DockerException, ImageNotFound, NotFound
from docker.utils import kwargs_from_env

from sluice_core.base.limits import MAX_PROCESSES
from sluiced.places.docker import ping
from sluiced.places.sandbox import TICK_S, CannotJudge, Deadline, Sink, Warn

_API_S = 60
_STDERR = 2

# The SDK loses output that arrives along with the response's headers, so the command waits for a line first.
# Its only write to stderr shows that the shell did start.
_WRAPPER = 'read -r _; echo >&2; exec sh -ec -- "$1" </dev/null 2>&1'


def _client() -> docker.APIClient:
    return docker.APIClient(**kwargs_from_env({**os.environ, "DOCKER_HOST": ping.address()}), timeout=_API_S)


def words(error: Exception) -> str:
    return str(error.explanation if isinstance(error, APIError) and error.explanation else error)


class Engine:
    def __init__(self, labels: Mapping[str, str], warn: Warn) -> None:
        self.api: Any = _client()
        self.labels, self._warn = dict(labels), warn

    def image(self, name: str, deadline: Deadline) -> Any:
        """The image's description, after pulling it if need be."""
        try:
            return self.api.inspect_image(name)
        except ImageNotFound:
            pulled: Future[str] = Future()
        # A pull that outlasts this run goes on, for the next one.
        threading.Thread(target=_pull, args=(name, pulled), daemon=True).start()
        while not wait([pulled], TICK_S).done:
            deadline.check()
        if problem := pulled.result():
            raise CannotJudge(f"image {name} could not be pulled: {problem}")
        return self.api.inspect_image(name)

    def create(self, image: str, host: Mapping[str, Any], **config: Any) -> str:
        """Make a container with the confinement that all of them share."""
        confined = {
            "init": True,
            "pids_limit": MAX_PROCESSES,
            "security_opt": ["no-new-privileges"],
            "cap_drop": ["NET_RAW", "MKNOD"],
            "log_config": {"type": "none"},
        }
        host_config = self.api.create_host_config(**{**confined, **host})
        made = self.api.create_container(
            image, host_config=host_config, labels=self.labels, use_config_proxy=False, **config
        )
        return str(made["Id"])

    def state(self, container: str) -> Any:
        return self.api.inspect_container(container)["State"]

    def execute(
        self,
        container: str,
        script: str,
        env: Mapping[str, str],
        sink: Sink,
        deadline: Deadline,
        user: str = "",
    ) -> int:
        """Run a script in a running container. Only the engine's word, not a stream's end, gives the code."""
        command = ["sh", "-c", _WRAPPER, "sh", script]
        made = self.api.exec_create(container, command, stdin=True, environment=dict(env), user=user)
        stream = self.api.exec_start(made, socket=True)
        connection = getattr(stream, "_sock", stream)
        started = False
        with closing(stream), closing(connection), closing(stream._response):
            connection.sendall(b"\n")
            for kind, data in _frames(connection, deadline):
                if started or kind != _STDERR:
                    sink(data)
                started = started or kind == _STDERR
        while (found := self.api.exec_inspect(made))["Running"]:
            deadline.pause()
        if not started or found["ExitCode"] is None:
            raise CannotJudge("`sh` could not be started in the image" + (f", as the user {user}" if user else ""))
        return int(found["ExitCode"])

    def clear(self) -> bool:
        """Remove all that has these labels, and say whether it went. The rest is left for the next start."""
        filters = {"label": [f"{name}={value}" for name, value in self.labels.items()]}
        try:
            containers = self.api.containers(all=True, quiet=True, filters=filters)
            gone = [self._remove(self.api.remove_container, container, force=True, v=True) for container in containers]
            gone += [self._remove(self.api.remove_network, network) for network in self.api.networks(filters=filters)]
        except (DockerException, OSError) as error:
            self._warn(f"could not look for containers to remove: {words(error)}")
            return False
        return all(gone)

    def close(self) -> None:
        self.api.close()

    def _remove(self, remove: Any, thing: Any, **options: bool) -> bool:
        try:
            with suppress(NotFound):
                remove(thing["Id"], **options)
        except (DockerException, OSError) as error:
            self._warn(f"could not remove {thing['Id'][:12]} from the Docker engine: {words(error)}")
            return False
        return True


def _pull(name: str, done: Future[str]) -> None:
    try:
        with _client() as client:
            errors = [step["error"] for step in client.pull(name, stream=True, decode=True) if "error" in step]
        done.set_result("; ".join(errors))
    except Exception as error:  # Whatever it is, the run that waits must hear of it.
        done.set_result(words(error) or repr(error))


def _frames(connection: Any, deadline: Deadline) -> Iterator[tuple[int, bytes]]:
    """The engine's multiplexed stream, as the number of a stream and some of its bytes."""
    buffer = bytearray()
    with selectors.DefaultSelector() as selector:
        selector.register(connection, selectors.EVENT_READ)
        while True:
            deadline.check()
            if not selector.select(TICK_S):
                continue
            if not (data := connection.recv(262144)):
                return
            buffer += data
            while len(buffer) >= 8:
                kind, size = struct.unpack_from(">BxxxL", buffer)
                if len(buffer) < 8 + size:
                    break
                yield kind, bytes(buffer[8 : 8 + size])
                del buffer[: 8 + size]
