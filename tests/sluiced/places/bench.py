"""A repository and a runner to run checks on it."""

import os
import subprocess
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager, suppress
from pathlib import Path

from sluice_core.model.step_io import Job
from sluice_core.policy.model import Check
from sluiced.places.protocol import Source
from sluiced.places.runner import CheckRunner


class Project:
    """A clone, and the bare repository that it pushes each commit to."""

    def __init__(self, directory, name):
        self.clone, self.remote = directory / "clones" / name, directory / "remotes" / f"{name}.git"
        self.clone.mkdir(parents=True)
        self.git("init", "-qb", "main")
        self.git("init", "-qb", "main", "--bare", str(self.remote))
        self.git("remote", "add", "origin", str(self.remote))
        self.first = self.commit({"README": f"{name}\n"})

    def git(self, *args, **options):
        identity = ["-c", "user.name=agent-1", "-c", "user.email=agent-1@example.com"]
        env = {"PATH": os.environ["PATH"], "GIT_CONFIG_GLOBAL": os.devnull, "GIT_CONFIG_NOSYSTEM": "1"}
        command = ["git", *identity, *args]
        return subprocess.check_output(command, cwd=self.clone, env=env, text=True, **options).strip()

    def commit(self, files):
        for name, text in files.items():
            path = self.clone / name
            path.parent.mkdir(parents=True, exist_ok=True)
            path.unlink() if text is None else path.write_text(text)
            self.git("add", "-f", "--", name)
        self.git("commit", "-qm", "A change", "--allow-empty")
        self.git("push", "-q", "--tags", "origin", "main")
        self.head = self.git("rev-parse", "HEAD")
        return self.head

    def link(self, path, url, commit):
        """Commit a submodule."""
        self.git("config", "-f", ".gitmodules", f"submodule.{path}.path", path)
        self.git("config", "-f", ".gitmodules", "--", f"submodule.{path}.url", url)
        self.git("update-index", "--add", "--cacheinfo", f"160000,{commit},{path}")
        self.git("add", ".gitmodules")
        return self.commit({})


class Bench:
    def __init__(self, directory, image=None, cluster=None):
        self.directory, self.image = directory, image
        self.project = Project(directory, "app")
        self.private = directory / "private.git"
        self.project.git("init", "-q", "--bare", str(self.private))
        self.url, self.secrets, self.tip = str(self.project.remote), {}, self.project.first
        self.warnings, self.echoed = [], bytearray()
        self.state = directory / "workshop"
        self.tree = self.state / "app/slot-0/tree"
        self.runner = CheckRunner(self.state, "host-1", warn=self.warnings.append, echo=self._echo, cluster=cluster)

    def fetch(self):
        self.project.git("--git-dir", str(self.private), "fetch", "-q", str(self.project.remote), "+refs/*:refs/*")

    def job(self, script, commit=None, files=(), **fields):
        self.fetch()
        check = Check(name="tests", run=script, **{"image": self.image, "timeout_s": 60, **fields})
        commit, base = commit or self.project.head, self.tip
        what = {"branch": "main", "base": base, "submissions": ("a", "b"), "files": tuple(files)}
        return Job(run="r", key="k", check=check, commit=commit, **what)

    def source(self):
        return Source("app", self.private, self.url, self.secrets)

    def run(self, script, slot=0, cancel=None, **fields):
        return self.runner.run(self.job(script, **fields), self.source(), slot, cancel or threading.Event())

    def passes(self, script, **fields):
        ended = self.run(script, **fields)
        assert ended.verdict == "passed", ended
        return ended.log.decode()

    @contextmanager
    def running(self, script, **fields):
        """A run that has printed "started", and the event that cancels it."""
        cancel = threading.Event()
        with ThreadPoolExecutor() as pool:
            future = pool.submit(self.run, script, cancel=cancel, **fields)
            try:
                until(lambda: b"started" in self.echoed or future.done())
                yield future, cancel
            finally:
                cancel.set()

    def _echo(self, data):
        self.echoed[:] = (self.echoed + data)[-10_000:]


def until(condition, timeout_s=60):
    end = time.monotonic() + timeout_s
    while not condition():
        assert time.monotonic() < end, "the condition never held"
        time.sleep(0.01)


def sleepers(seconds):
    """The live processes, in containers too, that are `sleep SECONDS`."""
    found = []
    for process in Path("/proc").glob("[0-9]*"):
        with suppress(OSError):
            if (process / "cmdline").read_bytes() == f"sleep\0{seconds}\0".encode():
                found.append(int(process.name))
    return found


def left_in_engine(runner):
    label = f"--filter=label=sluice.owner={runner.owner}"
    commands = (["docker", "ps", "-aq", label], ["docker", "network", "ls", "-q", label])
    return [id for command in commands for id in subprocess.check_output(command, text=True).split()]
