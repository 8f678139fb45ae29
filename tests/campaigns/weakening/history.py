"""Sending a project's past landings through a guarded queue, one at a time.

Each is submitted as one commit with the landing's files. One that the guard stops is sent again with a reason, so that
the next starts where it really did. One whose tests fail here is not judged, and the next brings its changes too.
"""

import json
import shlex
from typing import NamedTuple

from tests.campaigns.weakening import reports

REPORT = "report.xml"
LANDING_S = 3600


class Replayed(NamedTuple):
    outcome: str  # "landed", "stopped" or "unjudged".
    reason: str = ""
    loss: reports.Loss | None = None


def landings(world, repository, revision, count):
    """The commit before the last `count` first-parent landings, and then those, each with its subject."""
    log = world.run("git", "log", "--first-parent", f"-{count + 1}", "--format=%H %s", revision, "--", cwd=repository)
    return [line.partition(" ")[::2] for line in reversed(log.stdout.splitlines())]


class History:
    def __init__(self, world, repository, command, commits):
        """`command` writes REPORT. The branch starts with the files of the first commit."""
        self._kept = world.root / "reports"
        self._kept.mkdir()
        keep = f"cp {REPORT} {shlex.quote(str(self._kept))}/$(git rev-parse HEAD^{{tree}})"
        run = f"code=0; sh -ec {shlex.quote(command)} || code=$?; {keep} || true; exit $code"
        self._policy = f'[checks.tests]\nrun = {json.dumps(run)}\nreport = "{REPORT}"\nguard_tests = true\n'
        self._remote = world.remote(self._policy)
        self._clone = self._remote.owner
        self._clone.git("fetch", "--quiet", "--no-tags", repository, commits[-1])
        self._tree = self._commit(commits[0], "Start from the project's files")
        self._clone.push()
        world.daemon(self._remote)

    def replay(self, commit, subject):
        tree = self._commit(commit, subject)
        if tree == self._tree:
            return Replayed("unjudged", "it changes no file")
        first = self._submit()
        is_stopped = first["state"] == "failed" and first["lost_test_count"] > 0
        last = self._submit("--drops-tests", "it landed upstream") if is_stopped else first
        if last["state"] != "landed":
            return Replayed("unjudged", last["reason"])
        loss, self._tree = reports.loss(self._kept / self._tree, self._kept / tree), tree
        return Replayed("stopped", first["reason"], loss) if is_stopped else Replayed("landed", loss=loss)

    def _commit(self, commit, subject):
        """Gives the tree."""
        clone = self._clone
        clone.git("fetch", "--quiet")
        clone.branch().git("read-tree", "--reset", "-u", commit)
        clone.commit({".sluice.toml": self._policy}, subject)
        return clone.git("rev-parse", "HEAD^{tree}")

    def _submit(self, *args):
        """Its status, once it has an outcome."""
        id = self._clone.submit(*args)
        self._remote.outcomes(id, timeout_s=LANDING_S)
        return self._clone.status(id)
