"""A merge in progress in the user's worktree: beginning one, and reading the one that is there."""

import os
from typing import Literal, NamedTuple

from sluice_core.model.facts import Merge, Stage
from sluiced.git.clone import Clone
from sluiced.places.checkout.merging import index_info
from sluiced.system.errors import BadInput

Kind = Literal["merge", "cherry-pick"]  # The commit that ends a cherry-pick has one parent.


class Sides(NamedTuple):
    onto: str
    head: str
    stages: tuple[Stage, ...]

    def swapped(self) -> "Sides":
        numbers = {1: 1, 2: 3, 3: 2}
        stages = tuple(Stage(one.path, numbers[one.number], one.mode, one.oid) for one in self.stages)
        return Sides(self.head, self.onto, stages)


def begin(clone: Clone, onto: str, head: str, merge: Merge, message: str, kind: Kind) -> None:
    """HEAD is detached at the commit of `merge`, whose files have the markers."""
    top = ("-C", str(clone.worktree))
    for ran in (
        clone.git.run(*top, "update-ref", "--no-deref", "-m", "sluicectl checkout", "HEAD", onto),
        clone.git.run(*top, "update-index", "-z", "--index-info", stdin=index_info(merge.stages)),
    ):
        if not ran.ok:
            raise BadInput("io", f"cannot begin the merge: {ran.words}", "mend that, git reset --hard, and try again")
    notes = {"MERGE_MODE": "no-ff", "MERGE_HEAD": f"{head}\n"} if kind == "merge" else {"CHERRY_PICK_HEAD": f"{head}\n"}
    for name, text in {"MERGE_MSG": message, **notes}.items():
        (clone.git_dir / name).write_text(text, encoding="utf-8")


def read(clone: Clone) -> Sides | None:
    """A rebase or a cherry-pick that has stopped at a conflict counts too."""
    listed = os.fsdecode(clone.git.run("-C", str(clone.worktree), "ls-files", "-z", "--unmerged").out)
    entries = (entry.partition("\t") for entry in listed.split("\0")[:-1])
    stages = tuple(Stage(path, int(n), mode, oid) for about, _, path in entries for mode, oid, n in [about.split()])
    for name in ("MERGE_HEAD", *(("CHERRY_PICK_HEAD", "REBASE_HEAD", "HEAD") if stages else ())):
        if head := clone.git.run("rev-parse", "--verify", "--quiet", name).text:
            return Sides(clone.git.run("rev-parse", "HEAD").text, head, stages)
    return None
