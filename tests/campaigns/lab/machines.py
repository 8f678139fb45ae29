"""Containers that stand for machines, on a network that leads nowhere else.

Everything that a lab makes carries its label, and is removed by that label when the lab closes.
"""

import subprocess
import uuid
from contextlib import contextmanager

from tests.campaigns.lab import image
from tests.support.waiting import PATIENCE_S
from tests.support.world import Result


def docker(*args, input=b"", code=0):
    """Run the Docker client. It must exit with `code`, unless that is None."""
    done = subprocess.run(["docker", *map(str, args)], input=input, capture_output=True, timeout=PATIENCE_S)
    result = Result(done.args, done.returncode, *(each.decode(errors="replace") for each in (done.stdout, done.stderr)))
    assert code in (None, result.returncode), str(result)
    return result


class Lab:
    def __init__(self):
        self.name = f"sluice-lab-{uuid.uuid4().hex[:12]}"  # Of the image and of the network.
        self.label = f"sluice-lab={self.name}"

    def __enter__(self):
        try:
            changes = [f"LABEL {self.label}", *(f"ENV {name}={value}" for name, value in image.ENVIRONMENT.items())]
            docker(
                "import", *(f"--change={change}" for change in changes), "-", self.name, input=image.root_filesystem()
            )
            docker("network", "create", "--internal", "--label", self.label, self.name)
        except BaseException:
            self.__exit__()
            raise
        return self

    def __exit__(self, *_):
        for kind in ("container", "network", "image"):
            if made := self.made(kind):
                docker(kind, "rm", *([] if kind == "network" else ["--force"]), *made, code=None)

    def made(self, kind):
        """The ids of this lab's containers, networks or images."""
        stopped_too = ["--all"] if kind == "container" else []
        return docker(kind, "ls", *stopped_too, "--quiet", "--filter", f"label={self.label}").stdout.split()


class Machine:
    """One container, which the others reach as `name`. `disks` are its writable mounts, as `{inside: outside}`."""

    def __init__(self, lab, name, command, disks, options=()):
        self.name, self.container = name, f"{lab.name}-{name}"
        mounts = [f"--mount=type=bind,src={src},dst={dst},readonly" for dst, src in image.mounts().items()]
        mounts += [f"--mount=type=bind,src={src},dst={dst}" for dst, src in disks.items()]
        names = [f"--name={self.container}", f"--hostname={name}", f"--network={lab.name}", f"--network-alias={name}"]
        docker("create", *names, *mounts, *options, lab.name, *command)

    def start(self):
        docker("start", self.container)

    def exec(self, *command, user=None, cwd=None, input="", code=0):
        options = [f"--{name}={value}" for name, value in {"user": user, "workdir": cwd}.items() if value]
        return docker("exec", "--interactive", *options, self.container, *command, input=input.encode(), code=code)

    def stop(self):
        """Ask it to stop, and give its exit code."""
        docker("stop", self.container)
        return int(self._inspect(".State.ExitCode"))

    def kill(self):
        """End every process at once. The disks stay."""
        docker("kill", self.container)
        docker("wait", self.container)

    def restart(self):
        if self.is_running:
            self.kill()
        self.start()

    @contextmanager
    def frozen(self):
        """Suspend every process. Connections stay open, and get no answer."""
        docker("pause", self.container)
        try:
            yield
        finally:
            docker("unpause", self.container)

    @property
    def is_running(self):
        return self._inspect(".State.Running") == "true"

    @property
    def address(self):
        """Its IP address, which a restart may change."""
        return self._inspect("range .NetworkSettings.Networks}}{{.IPAddress}}{{end")

    @property
    def log(self):
        logs = docker("logs", self.container)
        return logs.stdout + logs.stderr

    def _inspect(self, template):
        return docker("inspect", "--format", "{{" + template + "}}", self.container).stdout.strip()
