"""Finding the merges of a repository that had conflicts, and the files that each should land with."""

import os
import subprocess
import tempfile
from random import Random
from typing import NamedTuple


class Merge(NamedTuple):
    commit: str
    target: str
    head: str
    conflicts: list[str]
    tree: str  # Git's merge, with the author's version of each conflicted path.


class History:
    """Reads `source`, and writes only to `repository`, which borrows its objects."""

    def __init__(self, source, repository):
        self._source, self._repository, self._env = source.resolve(), repository.path, repository.world.env()
        self.objects = self._read("rev-parse", "--path-format=absolute", "--git-path", "objects")[0]
        (self._repository / "objects/info/alternates").write_text(f"{self.objects}\n")

    def drawn(self, seed, given=None):
        """Those with conflicts, in an order that the seed decides. So the first few are a fair sample."""
        commits = sorted(set(given or self._read("rev-list", "--min-parents=2", "--max-parents=2", "--all")))
        Random(seed).shuffle(commits)
        return filter(None, map(self._merge, commits))

    def _merge(self, commit):
        """The first parent is the submission, as when an author merges the target into their branch."""
        head, target = self.git("rev-parse", f"{commit}^1", f"{commit}^2").split()
        if not self.git("merge-base", target, head, codes=(0, 1)):
            return None
        merged = self.git(
            "merge-tree", "--write-tree", "-z", "--name-only", "--no-messages", target, head, codes=(0, 1)
        )
        tree, *conflicts = merged.rstrip("\0").split("\0")
        if not conflicts:
            return None
        gone = "".join(f"0 {'0' * len(tree)}\t{path}\0" for path in conflicts)
        resolved = self.git("--literal-pathspecs", "ls-tree", "-rz", commit, "--", *conflicts)
        return Merge(commit, target, head, conflicts, self.edited(tree, gone + resolved))

    def edited(self, tree, entries):
        """That tree with these entries, in the form that `git update-index -z --index-info` takes."""
        with tempfile.TemporaryDirectory() as scratch:
            env = {"GIT_INDEX_FILE": f"{scratch}/index"}
            self.git("read-tree", tree, env=env)
            self.git("update-index", "-z", "--index-info", stdin=entries, env=env)
            return self.git("write-tree", env=env)

    def git(self, *args, stdin="", env=None, codes=(0,)):
        command, env = ["git", "-C", self._repository, *args], self._env | (env or {})
        done = subprocess.run(command, input=os.fsencode(stdin), env=env, capture_output=True)
        assert done.returncode in codes, done
        return os.fsdecode(done.stdout).removesuffix("\n")

    def _read(self, *args):
        return subprocess.check_output(["git", "-C", self._source, *args], text=True).splitlines()
