"""The run of a repair, on a merge that git itself has made."""

import subprocess
import threading

from msgspec.structs import replace

from sluice_core.model.facts import Merge, Stage
from sluice_core.model.step_io import RepairJob
from sluice_core.policy.model import Repair
from sluice_core.policy.parse import read_policy

FILES = {"src/log": "0\n", "src/old": "old\n", "src/tool": "true\n", "src/d/f": "f\n", ".gitignore": "built/\n*.bak\n"}


def repair(bench, script, paths=("src/**",), **fields):
    """`src/log` is in conflict, and so is `src/old`, which the submission has deleted."""
    project = bench.project
    base = project.commit(FILES)
    onto = project.commit({"src/log": "ours\n", "src/old": "changed\n"})
    project.git("checkout", "-qb", "theirs", base)
    head = project.commit({"src/log": "theirs\n", "src/old": None})
    try:
        said = project.git("merge-tree", "--write-tree", "--no-messages", onto, head)
    except subprocess.CalledProcessError as conflicted:
        said = conflicted.output
    tree, *lines = said.splitlines()
    stages = tuple(Stage(path, int(number), mode, oid) for mode, oid, number, path in map(str.split, lines))
    merge = Merge(
        project.git("commit-tree", "-m", "Merge", "-p", onto, "-p", head, tree), ("src/log", "src/old"), stages
    )
    project.git("push", "-q", "origin", f"{merge.commit}:refs/heads/merge")
    job = bench.job(script, merge.commit, **fields)
    work = RepairJob(
        repair=Repair(name="mend", on=("conflict",), command=job.check, paths=paths),
        on="conflict",
        policy=read_policy(b'[checks.tests]\nrun = "true"\n', "main"),
        onto=onto,
        head=head,
        merge=merge,
        files=frozenset(merge.conflicts),
        brief="Mend it",
    )
    return bench.runner.run(replace(job, repair=work), bench.source(), 0, threading.Event())


def taken(bench, ended):
    """The mode and the text of each file of its commit."""
    assert ended.verdict == "passed", ended

    def git(*args):
        return bench.project.git("--git-dir", str(bench.private), *args)

    entries = (line.split(maxsplit=3) for line in git("ls-tree", "-rz", ended.repaired.commit).split("\0")[:-1])
    return {path: (mode, git("cat-file", "blob", oid)) for mode, _, oid, path in entries if path != ".gitignore"}
