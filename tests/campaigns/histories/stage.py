"""A remote on a path, a user's clone and one peer. The peer's round and the commands run in this process."""

import io
import json
import os
import subprocess
import tempfile
import time
from contextlib import ExitStack, redirect_stderr, redirect_stdout
from pathlib import Path
from unittest import mock

import structlog

from sluice_core.model.cards import Finished
from sluice_core.model.runs import Attempt
from sluiced.client.session import Session
from sluiced.ctl import main
from sluiced.ctl.commands.status import status
from sluiced.git.pace import Pace
from sluiced.git.remote import GitRemote
from sluiced.host.backup import DiskBackup
from sluiced.peer.ports import Ports, WorkerState
from sluiced.peer.round import Round
from sluiced.records.opening import open_store
from tests.support.cards import card_of
from tests.support.world import World

_HOST = "host"
_MOST_ROUNDS = 200
_GIT_CONFIG = """
[user]
name = user
email = user@example.invalid
[init]
defaultBranch = main
templateDir =
[core]
editor = true
fsync = none
[maintenance]
auto = false
[receive]
autogc = false
"""


class Stage(ExitStack):
    """`passes` says at once whether the check passes on a commit."""

    def __init__(self, files, passes, slots):
        super().__init__()
        self.root = Path(self.enter_context(tempfile.TemporaryDirectory(prefix="sluice-history-")))
        self.origin, self.clone = self.root / "origin.git", self.root / "clone"
        self.enter_context(mock.patch.dict(os.environ, World(self.root).env(), clear=True))
        (Path.home() / ".gitconfig").write_text(_GIT_CONFIG)
        self.clone.mkdir()
        for name, text in files.items():
            (self.clone / name).write_text(text)
        self.git("init", "--bare", self.origin)
        self.shell("git init && git add . && git commit -m Start").check_returncode()
        self.git("remote", "add", "origin", self.origin)
        self.git("push", "origin", "main")
        self.git("remote", "set-head", "origin", "main")
        self._reader = Session(self.clone)
        self._workers = _Crew(passes, slots)
        remote = GitRemote(str(self.origin), self.root / "peer/git")
        card = card_of(_HOST, slots)
        self._round = Round(
            Ports(
                remote=remote,
                store=open_store(remote, _HOST, "refs"),
                workers=self._workers,
                backup=DiskBackup(self.root / "peer/records"),
                clock=time,
                log=structlog.wrap_logger(structlog.ReturnLogger()),
                pace=lambda: Pace(poll_s=1.0, idle_poll_s=1.0, lease_s=3600.0),
                describe=lambda: card,
                jitter=lambda: 0.0,
            )
        )

    def git(self, *args, check=True):
        done = subprocess.run(["git", *args], cwd=self.clone, capture_output=True, text=True)
        assert not (check and done.returncode), done
        return done.stdout.strip()

    def shell(self, line):
        return subprocess.run(line, shell=True, cwd=self.clone, capture_output=True, text=True)

    def ctl(self, *args):
        """What `sluicectl --json` prints."""
        with redirect_stdout(io.StringIO()) as out, redirect_stderr(io.StringIO()):
            code = main.run(["-C", str(self.clone), *args, "--json"])
        assert code in (0, 3, 6), f"sluicectl {' '.join(args)} exits {code}: {out.getvalue()}"
        return json.loads(out.getvalue())

    def reports(self):
        """Every submission as `status` gives it. The finished come in the order of their outcomes."""
        branches = status(self._reader, branch="main", everything=True, refresh=True)["branches"]
        return branches[0]["submissions"][::-1]

    def look(self):
        """The peer does all that it can while its runs are going."""
        for _ in range(_MOST_ROUNDS):
            rest = self._round.run()
            assert not rest.error, rest.error
            if rest.wait_s > 0:
                return
        raise AssertionError("the peer never rests")

    def finish_runs(self):
        """Says whether any were going."""
        return self._workers.finish()


class _Crew:
    def __init__(self, passes, slots):
        self._passes, self._slots = passes, slots
        self._running, self._finished = {}, {}

    def finish(self):
        jobs, self._running = self._running.values(), {}
        for job in jobs:
            verdict = "passed" if self._passes(job.commit) else "failed"
            attempt = Attempt(run=job.run, host=_HOST, verdict=verdict, claimed_in=job.claimed_in)
            self._finished[job.run] = Finished(check=job.check.name, key=job.key, attempt=attempt, duration_s=1.0)
        return bool(jobs)

    def state(self, branch):
        free = self._slots - len(self._running)
        return WorkerState(free_slots=free, running=dict(self._running), finished=tuple(self._finished.values()))

    def start(self, job):
        self._running[job.run] = job

    def end(self, run):
        self._running.pop(run, None)

    def forget(self, run):
        self._finished.pop(run, None)

    def set_hungry(self, branch, hungry):
        """With one branch there is nobody to share the slots with."""

    def set_callbacks(self, records, ids):
        """This host has no admit or notify command."""

    def log_so_far(self, run):
        return b""

    def take_logs(self):
        return []
