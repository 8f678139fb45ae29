"""An image for one test alone, whose containers can be told from all others and whose checks are heard."""

import subprocess
import threading
import uuid
from contextlib import contextmanager, suppress

import docker

from tests.support.witness import CONTAINER_HEARD, CONTAINER_LOG, CONTAINER_SAID, shell_wait

_FETCH = f"{shell_wait(CONTAINER_SAID)}; cat {CONTAINER_LOG}; touch {CONTAINER_HEARD}"


class WatchedImage:
    def __init__(self):
        mark = uuid.uuid4().hex
        self.tag, self.label = f"sluice-test-watched:{mark}", f"sluice-test-watched={mark}"
        self.heard = set()

    def containers(self):
        """Those that exist now, running or not. Each inherits the image's label."""
        return _docker("ps", "--all", "--quiet", "--filter", f"label={self.label}").decode().split()


@contextmanager
def watched_image(base, witness):
    """A copy of the image `base`. What its checks say goes to `witness`, and it is removed afterwards."""
    image, done = WatchedImage(), threading.Event()
    source = _docker("create", base).decode().strip()
    try:
        changes = ["-c", f"LABEL {image.label}", "-c", "ENV PATH=/usr/bin:/bin"]
        _docker("import", *changes, "-", image.tag, input=_docker("export", source))
    finally:
        _docker("rm", source)
    watcher = threading.Thread(target=_watch, args=(image, witness, done))
    watcher.start()
    try:
        yield image
    finally:
        done.set()
        watcher.join()
        if left := image.containers():
            _docker("rm", "--force", *left, check=False)
        _docker("rmi", "--force", image.tag, check=False)


def _watch(image, witness, done):
    with docker.from_env().api as engine:
        while not done.wait(0.2):
            for id in {
                container["Id"] for container in engine.containers(filters={"label": image.label})
            } - image.heard:
                image.heard.add(id)
                threading.Thread(target=_listen, args=(id, witness), daemon=True).start()


def _listen(id, witness):
    with suppress(docker.errors.APIError), docker.from_env(timeout=150).api as engine:  # It may be cancelled.
        witness.hear(engine.exec_start(engine.exec_create(id, ["sh", "-c", _FETCH], stderr=False)))


def _docker(*args, input=None, check=True):
    return subprocess.run(["docker", *args], input=input, capture_output=True, check=check).stdout
