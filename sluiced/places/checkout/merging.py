"""A checkout as a merge in progress, and taking a repair's work out of it.

The repair may have done anything to the `.git` that it saw. Of that, only a copy of the index is read, to see what was
staged. Nothing is written to the private repository until it is known to hold no secret.
"""

import os
import shutil
import stat
from collections.abc import Collection, Iterable, Mapping, Sequence
from contextlib import suppress
from functools import cached_property, partial
from pathlib import Path

from sluice_core.base.limits import MAX_CONFLICT_PATHS, MIB
from sluice_core.base.text import some
from sluice_core.merge.examine import shown_paths
from sluice_core.model.facts import Stage, original_path
from sluice_core.model.messages import CANDIDATE_MESSAGE, COMMITTER_EMAIL, COMMITTER_NAME, of_repair
from sluice_core.model.runs import RepairResult
from sluice_core.model.step_io import RepairJob
from sluice_core.repairs import taking
from sluiced.places.checkout.gitdir import GitDir
from sluiced.places.masking import Masker
from sluiced.places.sandbox import CannotJudge

MAX_REPAIR_BYTES = 64 * MIB

BRIEF = "SLUICE_BRIEF.md"
TOO_LARGE = f"it changed more than {MAX_REPAIR_BYTES // MIB} MiB of files"

_IDENTITY = {"user.name": COMMITTER_NAME, "user.email": COMMITTER_EMAIL}


class ThrownAway(Exception):
    """Why nothing of a repair's work is taken."""


def index_info(stages: Iterable[Stage]) -> bytes:
    """For `git update-index -z --index-info`: each conflicted path gets its stages in place of the merged file."""
    lines = {f"0 {'0' * len(stage.oid)}\t{stage.path}\0": None for stage in stages}
    return os.fsencode("".join([*lines, *(f"{one.mode} {one.oid} {one.number}\t{one.path}\0" for one in stages)]))


def begin(git: GitDir, tree: Path, job: RepairJob) -> None:
    """The tree is already that of the merge, with its markers."""
    theirs = tree / ".git"
    env = {"GIT_WORK_TREE": str(tree), "GIT_INDEX_FILE": str(theirs / "index")}
    git.run("update-index", "-z", "--index-info", stdin=index_info(job.merge.stages), env=env)
    identity = f"[user]\n\tname = {COMMITTER_NAME}\n\temail = {COMMITTER_EMAIL}\n"
    config = (theirs / "config").read_text() + identity
    files = {"HEAD": job.onto, "ORIG_HEAD": job.onto, "MERGE_HEAD": job.head, "MERGE_MSG": CANDIDATE_MESSAGE}
    mode = (theirs / "HEAD").stat().st_mode
    for name, text in {**files, "config": config, BRIEF: job.brief}.items():
        (theirs / name).write_text(text.rstrip("\n") + "\n", encoding="utf-8")
        (theirs / name).chmod(mode)
    (theirs / "index").chmod(mode)


class Harvest:
    """`git` is any directory that only sluice writes, and that can read the merge's objects."""

    def __init__(self, git: GitDir, tree: Path, job: RepairJob, index: Path) -> None:
        """`index` is a file to work in. It may be a copy of one that knows the times of the merge's files."""
        self._git, self._tree, self._job, self._index = git, tree, job, index
        self._env = {"GIT_WORK_TREE": str(tree), "GIT_INDEX_FILE": str(index)}

    def take(self, objects: Path, secrets: Collection[str]) -> tuple[RepairResult, bytes]:
        """Write its commit among `objects`. Also gives its diff."""
        job = self._job
        if self._tree.is_symlink():
            raise ThrownAway("it replaced its checkout")
        try:
            if large := self._in_lfs(job.merge.conflicts):
                raise ThrownAway(f"no repair can mend a conflict in Git LFS, as in {some(sorted(large))}")
            changed = self._changed()
            self._refuse_secrets(changed, secrets)
            if why := taking.half_move(job, self._observe(changed)):
                raise ThrownAway(why)
            self._env["GIT_OBJECT_DIRECTORY"] = str(objects)
            self._run("update-index", "--force-remove", "-z", "--stdin", paths=filter(self._is_behind_a_link, changed))
            in_reach = (path for path in changed if not self._is_behind_a_link(path))
            self._run("update-index", "--add", "--remove", "--replace", "-z", "--stdin", paths=in_reach)
            tree = self._run("write-tree")[0].strip()
        except CannotJudge as error:
            self._git.run("version")  # Raises if the run was cancelled.
            raise ThrownAway(f"its working tree cannot be read: {error}") from None
        changed = self._run("diff-tree", "-r", "-z", "--name-only", "--no-renames", job.merge.commit, tree)
        if beyond := [path for path in changed if not taking.may_take(job, path)]:
            raise ThrownAway(f"its work would remove {some(beyond)}, which it may not change")
        left = self._still_in_conflict(changed)
        settled = [path for path in job.merge.conflicts if path not in left]
        if not changed and not settled and job.on != "overlap":
            named = some(job.merge.conflict_paths)
            raise ThrownAway(f"it left {named} in conflict" if left else "it changed nothing that it may change")
        if not left and not self._run("diff-tree", "-r", "-z", "--name-only", job.onto, tree):
            raise ThrownAway("it left nothing of the submission")
        message = of_repair(job.repair.name, job.on)
        parents = ("-p", job.onto, "-p", job.head)
        commit = self._run("commit-tree", "--no-gpg-sign", "-m", message, *parents, tree)[0].strip()
        paths = shown_paths(sorted({*map(original_path, (*changed, *settled))})[:MAX_CONFLICT_PATHS])
        diff = self._git.run("diff-tree", "-p", "-M", job.merge.commit, tree, env=self._env)
        return RepairResult(commit=commit, paths=paths, conflicts=left), diff

    def _changed(self) -> list[str]:
        """Less submodules, and files that LFS keeps, whose content could not be sent."""
        paths = [path for path in self._listed if self._tracked.get(path) != "160000" and not path.endswith("/")]
        large = self._in_lfs(paths := [path for path in paths if taking.may_take(self._job, path)])
        return [path for path in paths if path not in large]

    def _in_lfs(self, paths: Iterable[str]) -> set[str]:
        filters = self._run("check-attr", "-z", "--stdin", "filter", paths=paths)
        return {path for path, name in zip(filters[::3], filters[2::3], strict=True) if name == "lfs"}

    @cached_property
    def _tracked(self) -> dict[str, str]:
        """The mode of each of the merge's files."""
        return {entry.partition("\t")[2]: entry[:6] for entry in self._run("ls-files", "-z", "--stage")}

    @cached_property
    def _listed(self) -> list[str]:
        """All that it has changed, less what git ignores and it has not staged. Its index may name anything."""
        listed = self._run("ls-files", "-z", "--modified", "--others", "--exclude-standard")
        staged = {*(self._in_its_index() or ())}.difference(self._tracked, listed)
        listed += (path for path in (self._run("ls-files", "-z", "--others") if staged else ()) if path in staged)
        return list(dict.fromkeys(listed))

    def _observe(self, taken: Sequence[str]) -> taking.Work:
        merge, changed = self._job.merge, {path for path in self._listed if not path.endswith("/")}
        ignored = self._run("ls-files", "-z", "--others", "--exclude-standard", "--ignored", "--directory")
        return taking.Work(
            taken=taken,
            changed=changed,
            ignored={path for path in ignored if not path.endswith("/")},
            tracked={*self._tracked},
            missing={path for path in changed if not os.path.lexists(self._tree / path)},
            indexed={*(self._in_its_index() or ())},
            left=self._content,
            merged=lambda path: self._blob(merge.commit, path) if path in self._tracked else b"",
            ours=partial(self._blob, self._job.onto),
            sides=lambda: (self._git.run("cat-file", "blob", one.oid) for one in merge.stages if one.mode != "160000"),
        )

    def _refuse_secrets(self, paths: Sequence[str], secrets: Collection[str]) -> None:
        """What a file held before does not count, since a short secret may be a common word."""

        def times_in(data: bytes, masker: Masker) -> int:
            text = data.decode(errors="replace")
            return 0 if (masked := masker.in_text(text)) == text else max(masked.count("***") - text.count("***"), 1)

        room, maskers, commit = MAX_REPAIR_BYTES, [Masker([secret]) for secret in secrets], self._job.merge.commit
        for path in paths:
            if (room := room - len(content := self._content(path, room + 1))) < 0:
                raise ThrownAway(TOO_LARGE)
            name = os.fsencode(path) + b"\n"
            for masker in maskers:
                found = times_in(name + content, masker)
                if found and (path not in self._tracked or found > times_in(name + self._blob(commit, path), masker)):
                    raise ThrownAway("its work contains a secret")

    def _blob(self, commit: str, path: str) -> bytes:
        with suppress(CannotJudge):
            return self._git.run("cat-file", "blob", f"{commit}:{path}")
        return b""

    def _content(self, path: str, limit: int = MAX_REPAIR_BYTES) -> bytes:
        """What git would store. Nothing, for a file that is gone or lies behind a link."""
        file = self._tree / path
        with suppress(OSError):
            if not self._is_behind_a_link(path):
                if file.is_symlink():
                    return os.fsencode(file.readlink())
                if stat.S_ISREG(file.lstat().st_mode):
                    with file.open("rb") as opened:
                        return opened.read(limit)
        return b""

    def _is_behind_a_link(self, path: str) -> bool:
        return any((self._tree / parent).is_symlink() for parent in Path(path).parents)

    def _still_in_conflict(self, changed: Sequence[str]) -> tuple[str, ...]:
        merge = self._job.merge
        touched = {*changed, *self._staged()} if merge.conflicts else set()

        def is_settled(path: str) -> bool:
            if path != original_path(path) and os.path.lexists(self._tree / path):
                return False  # It would land under a name that git made up.
            blobs = (stage.oid for stage in merge.stages if stage.path == path and stage.mode != "160000")
            sides = (self._git.run("cat-file", "blob", oid) for oid in blobs)
            is_its_own = path in touched and taking.may_take(self._job, path)
            return is_its_own and not taking.has_marker(self._content(path), sides)

        return tuple(path for path in merge.conflicts if not is_settled(path))

    def _staged(self) -> set[str]:
        """The conflicted files that its own index no longer has as such."""
        if (lines := self._in_its_index("--unmerged")) is None:
            return set()
        stages, unmerged = self._job.merge.stages, {line.partition("\t")[2] for line in lines}
        return {stage.path for stage in stages} - unmerged - {stage.path for stage in stages if stage.mode == "160000"}

    def _in_its_index(self, *options: str) -> list[str] | None:
        """What `git ls-files` lists there. None, if that cannot be read."""
        theirs, copy = self._tree / ".git/index", self._index.with_suffix(".theirs")
        if theirs.resolve() == self._tree.resolve() / ".git/index" and theirs.is_file():
            with suppress(CannotJudge, OSError):
                shutil.copyfile(theirs, copy)
                return self._run("ls-files", "-z", *options, env={"GIT_INDEX_FILE": str(copy)})
        return None

    def _run(self, *args: str, paths: Iterable[str] = (), env: Mapping[str, str] = {}) -> list[str]:
        listed = b"".join(os.fsencode(path) + b"\0" for path in paths)
        said = self._git.run(*args, config=_IDENTITY, env={**self._env, **env}, stdin=listed)
        return os.fsdecode(said).removesuffix("\0").split("\0") if said else []
