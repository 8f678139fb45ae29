"""Sending one merge through the queue in each merge method, and comparing what lands."""

import json
import shlex
import shutil
from typing import NamedTuple

from tests.campaigns.conflicts.merges import History
from tests.support.repos import WAITING

METHODS = ("merge", "squash", "rebase")
EXACT = "landed exactly"
PATIENCE = "10m"

_STAND_IN = """\
export GIT_ALTERNATE_OBJECT_DIRECTORIES={objects} GIT_LITERAL_PATHSPECS=1
git diff -z --name-only --diff-filter=U > .git/conflicts
xargs -0 git rm -qf -- < .git/conflicts
xargs -0 git ls-tree -rz --name-only {commit} -- < .git/conflicts | xargs -0r git checkout -q {commit} --
"""
_POLICY = """\
merge = "{method}"
[checks.tests]
run = "true"
[repairs.author]
on = "conflict"
run = {run}
"""
_IDENTITY = ("-c", "user.name=owner", "-c", "user.email=owner@example.invalid")


class Replayed(NamedTuple):
    method: str
    verdict: str


class Queue:
    """One remote and one daemon, with a new branch for each merge and method."""

    def __init__(self, world, source):
        self._world, self._remote = world, world.remote('[checks.tests]\nrun = "true"\n')
        self.history = History(source, self._remote)
        self._reader = self._clone()
        self._daemon = world.daemon(self._remote, poll="1s", lease="10m")

    def replay(self, merge, methods=METHODS):
        branches = {method: f"{method}-{merge.commit[:12]}" for method in methods}
        policies = {method: self._start(branch, merge, method) for method, branch in branches.items()}
        with self._daemon.frozen():  # So it sees nothing until the submitter's clone has gone.
            clone = self._clone()
            ids = {method: clone.submit(merge.head, "--to", branch) for method, branch in branches.items()}
            shutil.rmtree(clone.path)
        verdicts = [
            Replayed(method, self._judge(ids[method], branch, self.history.edited(merge.tree, policies[method])))
            for method, branch in branches.items()
        ]
        for branch in branches.values():
            self._remote.git("update-ref", "-d", f"refs/heads/{branch}")
        return verdicts

    def _start(self, branch, merge, method):
        """Make the branch: the merge's target, and a policy. Gives the policy's entry in a tree."""
        git = self.history.git
        run = _STAND_IN.format(objects=shlex.quote(self.history.objects), commit=merge.commit)
        blob = git("hash-object", "-w", "--stdin", stdin=_POLICY.format(method=method, run=json.dumps(run)))
        entry = f"100644 {blob}\t.sluice.toml\0"
        tree = self.history.edited(merge.target, entry)
        tip = git(*_IDENTITY, "commit-tree", "-m", "Add the policy", "-p", merge.target, tree)
        git("update-ref", f"refs/heads/{branch}", tip)
        return entry

    def _clone(self):
        """It borrows the remote's objects, which spares a copy of the history."""
        clone = self._remote.clone()
        (clone.path / ".git/objects/info/alternates").write_text(f"{self._remote.path}/objects\n")
        return clone

    def _judge(self, id, branch, expected):
        command = f"exec sluicectl wait {id} --json --timeout {PATIENCE} 2>/dev/null"
        waiting = self._world.start("sh", "-c", command, cwd=self._reader.path)
        waiting.wait(timeout_s=None)
        report = json.loads(waiting.log)
        assert self._daemon.is_running, self._daemon.log
        if report["state"] in WAITING:
            self._reader.ctl("withdraw", id)
        if report["state"] != "landed":
            return f"{report['state']}: {report['reason']}"
        if differing := self.history.git("diff-tree", "-r", "--name-only", expected, f"refs/heads/{branch}"):
            return f"landed with other files: {', '.join(differing.splitlines()[:5])}"
        return EXACT if report["repairs"] else "landed with no repair"
